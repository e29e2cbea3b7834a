"""A renamed column is refused, and an absent JSON key has one meaning."""

import json

import pytest

UPSERT = ("--mode", "upsert", "--key", "id")


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("mode", ["append", "replace"])
def test_a_renamed_header_fails_and_both_names_are_given(feed, mode):
    feed.load("id,email\n1,a@b.se\n", "--mode", mode)
    error = feed.load("id,mail\n2,c@d.se\n", "--mode", mode)["error"]
    assert "no longer has email, and now has mail" in error
    assert feed.db.values("t") == [("1", "a@b.se")]


def test_each_way_out_of_a_renamed_header_works(feed):
    feed.declared("id,email,town\n1,a,x\n", {})
    assert feed.declared("id,mail,town\n2,b,x\n", {"email": {"from": "mail"}}).exit == 0
    assert feed.declared("id,mail,land\n3,c,y\n", {"email": {"from": "mail"}}).exit == 1
    feed.db.run("alter table t add land text")
    feed.declared("id,mail,land\n3,c,y\n", {"email": {"from": "mail"}})
    assert feed.db.values("t") == [("1", "a", "x", None), ("2", "b", "x", None), ("3", "c", None, "y")]


def test_a_column_may_go_and_another_come_later_or_change_its_case(feed):
    for text in ("id,Unit Price,a\n1,2,x\n", "id,UNITPRICE\n2,3\n", "id,unitPrice,b\n3,4,y\n"):
        assert feed.load(text).exit == 0
    assert feed.db.values("t")[2] == ("3", "4", None, "y")


def test_a_header_renamed_between_two_files_of_a_batch_fails(feed):
    files = [feed.write("a.csv", "id,email\n1,a\n"), feed.write("b.csv", "id,mail\n2,b\n")]
    pipeline = {"sources": {"s": {}}, "destinations": [{"table": "t", "mode": "append"}]}
    result = feed.run(pipeline, *(word for file in files for word in ("--input", f"s={file}")))
    assert "b.csv no longer has email" in result["error"]


def test_a_rename_is_noticed_in_a_table_older_than_the_memory(feed):
    feed.load("id,email\n1,a\n")
    feed.db.run("delete from tablefeed.columns")
    assert "no longer has email" in feed.load("id,mail\n2,b\n")["error"]


def test_a_json_key_that_every_record_had_is_renamed_but_optional_ones_come_and_go(feed):
    feed.load(lines({"id": 1, "email": "a", "coupon": "x"}, {"id": 2, "email": "b"}), name="a.jsonl")
    assert feed.load(lines({"id": 3, "email": "c", "refund": 5}), name="a.jsonl").exit == 0
    assert (
        "no longer has email"
        in feed.load(lines({"id": 4, "mail": "d", "refund": 5}), name="a.jsonl")["error"]
    )


def test_an_optional_json_key_that_gives_way_to_a_like_one_is_renamed(feed):
    feed.load(lines({"id": 1, "email": "a"}, {"id": 2}), name="a.jsonl")
    assert (
        "no longer has email" in feed.load(lines({"id": 1, "mail": "a"}, {"id": 2}), name="a.jsonl")["error"]
    )


@pytest.mark.parametrize("others", [[], [{"id": 2, "note": "b"}]], ids=["from all", "from one"])
@pytest.mark.parametrize("sql", [None, "select id, note from s"])
def test_an_absent_json_key_is_null_whatever_the_other_records_have(feed, others, sql):
    destination = {"table": "t", "mode": "upsert", "key": "id", **({"sql": sql} if sql else {})}
    pipeline = {"sources": {"s": {}}, "destinations": [destination]}
    feed.run(pipeline, s=("a.jsonl", lines({"id": 1, "note": "a"})))
    feed.db.run("alter table t add checked_by text; update t set checked_by = 'kim'")
    feed.run(pipeline, s=("a.jsonl", lines({"id": 1}, *others)))
    assert feed.db.values("t", "id")[0] == ("1", None, "kim")


def test_a_declared_json_key_may_be_absent_but_not_misspelt(feed):
    records = lines({"id": 1, "email": "a"})
    assert (
        "from: email" in feed.declared(records, {"id": "integer", "emial": "text"}, name="a.jsonl")["error"]
    )
    result = feed.declared(records, {"id": "integer", "coupon": "text"}, name="a.jsonl")
    assert feed.db.values("t") == [("1", None)]
    assert "no record has coupon" in result.notes
