import pytest
from hypothesis import given
from hypothesis import strategies as st

from tablefeed.names import column_names


@pytest.mark.parametrize(
    ("header", "name"),
    [
        (" Time Spent", "time_spent"),
        ("thumbnailUrl", "thumbnail_url"),
        ("CustomerID", "customer_id"),
        ("HTTPStatus", "http_status"),
        ("userIDs", "user_ids"),
        ("Energy (kWh)", "energy_kwh"),
        ("address2Line", "address2_line"),
        ("Owner's e-mail", "owners_e_mail"),
        ("Größe", "größe"),
        ("Cafe\u0301", "café"),
        ("Имя клиента", "имя_клиента"),
        ("顧客名", "顧客名"),
        ("मूल्य", "मूल्य"),
        ("#", "number"),
        ("", "column_1"),
        ("_id", "_id"),
        ("xmin", "xmin_"),
        ("_line", "_line_"),
    ],
)
def test_names(header, name):
    assert column_names([header]) == [name]


def test_names_that_collide_do_not_depend_on_their_order():
    headers = ["Tax $", "Tax %", "tax", "TAX", "w" * 70 + "1", "w" * 70 + "2"]
    assert column_names(headers)[:3] == ["tax_dollar", "tax_percent", "tax"]
    assert column_names(headers[::-1]) == column_names(headers)[::-1]


def test_repeated_headers_are_numbered_around_existing_names():
    assert column_names(["a", "a", "a_2", "a"]) == ["a", "a_3", "a_2", "a_4"]


@given(
    st.lists(st.text(max_size=80) | st.sampled_from(["a", "A", "a_2", "", "column_2", "é" * 40]), max_size=8)
)
def test_names_are_distinct_and_fit_postgres(headers):
    names = column_names(headers)
    assert len(set(names)) == len(headers)
    assert all(0 < len(name.encode()) <= 63 for name in names)


def test_a_table_is_matched_whatever_the_letter_case(feed):
    feed.db.run('create table t ("CustomerID" integer, full_name text)')
    feed.load("FULLNAME,customer id\nAda,7\n")
    assert feed.db.values("t") == [("7", "Ada")]


def test_headers_and_values_stay_data(feed):
    feed.load('"a""); drop table x; --",rowid,c0,v0,$x\n\'); select 1; --,:name,{},$1,\\N\n')
    assert feed.db.values("t") == [("'); select 1; --", ":name", "{}", "$1", "\\N")]
