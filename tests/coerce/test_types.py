import pytest

NO = object()  # the value is rejected


def column_file(values, delimiter=","):
    quoted = ('"' + value.replace('"', '""') + '"' for value in values)
    return f"n{delimiter}v\n" + "".join(f"{n}{delimiter}{value}\n" for n, value in enumerate(quoted))


DECLARED = [
    ("smallint", {"32767": "32767", "32768": NO, "-7": "-7", "+7": "7", "007": "7", "": None}),
    ("integer", {"12.0": "12", "1.5": NO, "0x10": NO, "1_000": NO, "1e3": "1000", "1.25e1": NO, "１２": NO}),
    ("integer", {"1,204": "1204", "35": "35", "1 000 000": "1000000", "12,34,567": "1234567", "−4": "-4"}),
    ("bigint", {"9223372036854775807": "9223372036854775807", "9223372036854775808": NO, "-": NO, ".": NO}),
    ("numeric(6,2)", {"1.230": "1.23", "1.239": NO, "9999.99": "9999.99", "10000": NO, ".5": "0.50", "4%": NO}),
    ("numeric(6,2)", {"1.5e2": "150.00", "1e-2": "0.01", "1e-3": NO, "1e999": NO, "NaN": NO, "1'200.5": "1200.50"}),
    ("numeric", {"1." + "3" * 50: "1." + "3" * 50, "9" * 45: "9" * 45, "1e40": "1" + "0" * 40, "x": NO}),
    ("numeric(50,2)", {"9" * 48: "9" * 48 + ".00", "9" * 49: NO, "0.125": NO}),
    ("numeric", {"1.234,5": "1234.5", "12": "12.0", "1\u00a0000,5": "1000.5", "1.000": "1000.0"}),
    ("numeric(8,2)", {"(7.40)": "-7.40", "7.40-": "-7.40", "(1,100.00)": "-1100.00", "(-1)": NO, "-1-": NO, "(1": NO}),
    ("numeric(8,2)", {"$4": "4.00", "-$2.50": "-2.50", "$-3": "-3.00", "($1.25)": "-1.25", "$(9)": "-9.00", "5": "5.00"}
        | {"€4": NO, "A$4": NO, "$4$": NO, "$": NO, "4$5": NO}),
    ("numeric(8,2)", {"£1": NO, "1.204,50 €": "1204.50", "7,25- €": "-7.25", "3\u00a0€-": "-3.00"}),
    ("double precision", {"0.1": "0.1", "0.10000000000000001": "0.1", "9007199254740993": NO, "1e400": NO}),
    ("double precision", {"1e-400": NO, "NaN": "NaN", "-inf": "-Infinity", "0e5": "0", "2.5E-7": "2.5e-07"}),
    ("real", {"0.1": "0.1", "16777217": NO, "1e39": NO, "3.1415927": "3.1415927"}),
    ("boolean", {"TRUE": "true", "no": "false", "Y": "true", "0": "false", "2": NO, "maybe": NO}),
    ("varchar(3)", {"åäö": "åäö", "four": NO, "ab  ": NO, "": ""}),
    ("char(2)", {"SE": "SE", "SWE": NO}),
    ("date", {"2024-02-29": "2024-02-29", "2023-02-29": NO, "24-01-02": NO, "0000-01-01": NO, "infinity": NO}),
    ("date", {"2024-01-02 00:00:00": "2024-01-02", "2024-01-02 09:30": NO, "2024/1/3": "2024-01-03", "45000": NO}),
    ("date", {"3/14/2024": "2024-03-14", "03/04/2024": "2024-03-04", "2/30/2024": NO}),
    ("date", {"14.3.2024": "2024-03-14", "03.04.2024": "2024-04-03"}),
    ("date", {"14/03/2024": "2024-03-14", "15/03/2024": "2024-03-15", "03/16/2024": NO, "03/04/2024": "2024-04-03"}),
    ("date", {"14/03/2024": "2024-03-14", "03/16/2024": NO, "03/04/2024": NO}),
    ("date", {"5 Sept 2024": "2024-09-05", "1-JAN-2024": "2024-01-01", "2nd May 2024": "2024-05-02", "5-Jan-24": NO}),
    ("date", {"March 7, 2024": "2024-03-07", "Tue, Jan. 2 2024": "2024-01-02"}),
    ("date", {"20240307": "2024-03-07", "20241307": NO}),
    ("timestamp", {"2024-01-02T03:04:05.678": "2024-01-02 03:04:05.678", "2024-01-02": "2024-01-02 00:00:00"}),
    ("timestamp", {"2024-01-02 03:04:05+02": NO, "2024-01-02 03:04:05.1234567": NO, "2024-01-02 23:59:60": NO}),
    ("timestamp", {"1/13/2024 12:05 AM": "2024-01-13 00:05:00", "1/2/2024 1:05:09 pm": "2024-01-02 13:05:09"}),
    ("timestamp(0)", {"2024-01-02 03:04:05.000": "2024-01-02 03:04:05", "2024-01-02 03:04:05.5": NO}),
    ("timestamptz", {"2024-01-02T03:04Z": "2024-01-02 03:04:00+00", "2024-01-02 03:04": NO} | {
        "2024-01-02 03:04:05 +0530": "2024-01-01 21:34:05+00", "2024-01-02 03:04:05 UTC": "2024-01-02 03:04:05+00"}),
    ("time", {"9:05": "09:05:00", "12:00 pm": "12:00:00", "23:59:59.5": "23:59:59.5", "25:00": NO, "13:00 pm": NO}),
    ("timetz", {"09:05:00+02": "09:05:00+02", "09:05:00": NO}),
    ("interval", {"2 days 03:00:00": "2 days 03:00:00", "PT90M": "01:30:00", "1.5 months": NO, "soon": NO}),
    ("uuid", {"{0E984725-C51C-4BF4-9960-E1C80E27ABA0}": "0e984725-c51c-4bf4-9960-e1c80e27aba0", "0e98": NO}),
    ("jsonb", {'{"a": [0.12345678901234567890, null]}': '{"a": [0.12345678901234567890, null]}', "[1,]": NO}),
    ("jsonb", {"NaN": NO, '"\\u0000"': NO, '"\\\\u0000"': '"\\\\u0000"', "{": NO, '"\\ud800"': NO, "7": "7"}),
    ("jsonb", {'{"a":1,"a":2}': NO, '[{"b":{"a":1,"a":2}}]': NO, '{"a":{"a":1}}': '{"a": {"a": 1}}'}),
    ("json", {'{"b":1,  "a":2}': '{"b":1,  "a":2}', "text": NO}),
    ("bytea", {"\\x00ff": "\\x00ff", "\\x0": NO}),
    ("inet", {"10.0.0.1": "10.0.0.1/32", "fe80::1/64": "fe80::1/64", "10.0.0.256": NO, "1::2::3": NO}),
    ("macaddr", {"08-00-2B-01-02-03": "08:00:2b:01:02:03", "08:00": NO}),
    ("integer[]", {"[1, null, 3]": "{1,NULL,3}", "{4,5}": "{4,5}", "[]": "{}", "[1.5]": NO, "7": NO}),
    ("text[]", {'["a,b", "q\\"", "null", "\\u00e9"]': '{"a,b","q\\"","null",é}', '{x y,"\\\\"}': '{"x y","\\\\"}'}),
    ("numeric(4,1)[]", {"[1.5, 2]": "{1.5,2.0}", "[1.55]": NO}),
    ("date[]", {'["2024-01-02"]': "{2024-01-02}", '["2024-02-30"]': NO}),
]  # fmt: skip


def check(feed, column, cases, **read):
    result = feed.declared(column_file(cases), {"n": "integer", "v": column}, max_rejects="100%", **read)
    assert result.exit == 0, result["error"]
    loaded = dict(feed.db.values("t"))
    assert {given: loaded.get(str(n), NO) for n, given in enumerate(cases)} == cases
    assert [(r["value"], r["column"]) for r in result["rejects"]] == [
        (v, "v") for v in cases if cases[v] is NO
    ]


@pytest.mark.parametrize(("column", "cases"), DECLARED, ids=[column for column, _ in DECLARED])
def test_a_value_loads_exactly_or_is_rejected(feed, column, cases):
    check(feed, column, cases)


@pytest.mark.parametrize(
    ("column", "cases"),
    [
        ({"type": "date", "format": "%d/%m/%Y"}, {"03/04/2024": "2024-04-03", "3/4/24": NO, "epoch": NO}),
        ({"type": "date", "format": "%m-%d-%y"}, {"03-04-24": "2024-03-04", "2024-03-04": NO}),
        ({"format": "%Y%m%d %H%M"}, {"20240304 0915": "2024-03-04 09:15:00"}),
        (
            {"type": "date", "format": "%d.%m.%Y %H:%M"},
            {"03.04.2024 00:00": "2024-04-03", "03.04.2024 10:00": NO},
        ),
        (
            {"type": "timestamptz", "format": "%d/%m/%Y %H:%M %z"},
            {"03/04/2024 10:00 +0200": "2024-04-03 08:00:00+00"},
        ),
        ({"type": "timestamptz", "format": "epoch"}, {"1700000000.5": "2023-11-14 22:13:20.5+00", "x": NO}),
        ({"type": "timestamptz", "format": "epoch_ms"}, {"1700000000123": "2023-11-14 22:13:20.123+00"}),
        ({"type": "time", "format": "%H%M"}, {"0130": "01:30:00", "130": NO}),
        (
            {"format": "%d/%m/%Y %H %Z"},
            {"03/07/2024 10 UTC": "2024-07-03 10:00:00+00", "03/07/2024 10 BST": NO},
        ),
        (
            {"type": "date", "format": "%d/%m/%Y %H%z"},
            {"03/07/2024 00+0200": "2024-07-03", "03/07/2024 02+0200": NO},
        ),
        ({"type": "time", "format": "%Hh%M"}, {"9h30": "09:30:00"}),
    ],
)
def test_formats(feed, column, cases):
    check(feed, column, cases)


def test_a_zone_places_local_times_but_not_those_that_a_clock_change_skips_or_repeats(feed):
    cases = {
        "2024-07-01 12:00": "2024-07-01 10:00:00+00",
        "2024-03-31 02:30": NO,
        "2024-10-27 02:30": NO,
        "2024-10-27 03:00": "2024-10-27 02:00:00+00",
        "2024-10-27 02:30+01:00": "2024-10-27 01:30:00+00",
    }
    check(feed, "timestamptz", cases, timezone="Europe/Berlin")


def test_the_decimal_setting_settles_a_column(feed):
    check(feed, "numeric", {"1,234": "1.234", "1.234": "1234.000", "1.5": NO}, decimal=",")


def test_a_column_with_both_decimal_marks_loads_no_value_that_depends_on_which(feed):
    check(feed, "numeric", {"1.5": "1.5", "2.5": "2.5", "3,5": NO, "4,5": NO, "1.234": NO, "7": "7.0"})


@pytest.mark.parametrize(
    ("column", "values", "delimiter", "setting"),
    [
        ("numeric", ["7", "1,234"], ",", "read.decimal"),
        ("numeric", ["7", "1.234"], ";", "read.decimal"),
        ("numeric", ["7", "1.234"], "\t", "read.decimal"),
        ("integer", ["7", "1.000"], ",", "read.decimal"),
        ("date", ["05/05/2024", "03/04/2024"], ",", 'format: "%d/%m/%Y"'),
        ("timestamptz", ["", "2024-01-02 03:04"], ",", "read.timezone"),
    ],
)
def test_two_readings_fail_a_declared_column_with_the_setting_that_decides(
    feed, column, values, delimiter, setting
):
    result = feed.declared(column_file(values, delimiter), {"v": column}, max_rejects="100%")
    assert result.exit == 1
    assert "data.csv, line 3, column v" in result["error"]
    assert setting in result["error"]


def test_another_column_shows_the_decimal_mark(feed):
    feed.load("weight;price\n1.234;2,5\n1,234;3\n")
    assert feed.db.values("t") == [("1234.000", "2.5"), ("1.234", "3.0")]


@pytest.mark.parametrize(
    ("values", "inferred", "loaded"),
    [
        (["1", "-20", ""], "bigint", ["1", "-20", None]),
        (["1.234", "5"], "numeric", ["1.234", "5.000"]),
        (["1.5e3", "2"], "numeric", ["1500", "2"]),
        (["1,234,567", "12"], "bigint", ["1234567", "12"]),
        (["1,234.50", "12"], "numeric", ["1234.50", "12.00"]),
        (["True", "FALSE"], "boolean", ["true", "false"]),
        (["25/03/2024", "01/02/2024"], "date", ["2024-03-25", "2024-02-01"]),
        (["2024-03-25", "2024-03-25 10:00"], "timestamp without time zone",
         ["2024-03-25 00:00:00", "2024-03-25 10:00:00"]),
        (["2024-03-25T10:00:00+02:00"], "timestamp with time zone", ["2024-03-25 08:00:00+00"]),
        (["09:30:00"], "time without time zone", ["09:30:00"]),
    ],
)  # fmt: skip
def test_inference(feed, values, inferred, loaded):
    feed.load(column_file(values))
    assert feed.db.types("t")["v"] == inferred
    assert [value for _, value in feed.db.values("t")] == loaded


@pytest.mark.parametrize(
    ("values", "noted"),
    [
        (["007", "12"], True),
        (["+4670123456", "12"], True),
        (["1" * 25, "12"], True),
        (["01.5", "2.5"], True),
        (["12", "13", "n/a"], True),
        (["1,234", "12"], True),
        (["03/04/2024", "05/06/2024"], True),
        (["03/04/24", "25/06/24"], True),
        (["2024-02-30", "2024-02-01"], True),
        (["2024-01-02 03:04:05.123456789"], True),
        (["2024-01-02 03:04Z", "2024-01-02 03:04"], True),
        (["12E3", "45E1"], True),
        (["1.1", "1.10"], True),
        (["555 123 456"], True),
        (["192.168.100.200"], True),
        (["4711-1-2"], True),
        (["1.2.3", "10.0.1"], True),
        (["yes", "no"], False),
        (["", ""], False),
    ],
)
def test_what_a_type_would_alter_stays_text(feed, values, noted):
    result = feed.load(column_file(values))
    assert feed.db.types("t")["v"] == "text"
    assert [value for _, value in feed.db.values("t")] == values
    assert ("column v stays text" in result.notes) == noted


@pytest.mark.parametrize(
    ("usual", "late", "inferred", "first"),
    [
        ("5", "5.25", "numeric", "5.00"),
        ("5", "007", "text", "5"),
        ("5.5", "0.123456789012345678901", "numeric", "5.500000000000000000000"),
        ("", "5", "bigint", None),
        ("03/04/2024", "03/25/2024", "date", "2024-03-04"),
        ("01/01/2024", "25/01/2024", "date", "2024-01-01"),
        ("2024-03-04", "2024-03-04 10:00", "timestamp without time zone", "2024-03-04 00:00:00"),
        ("1.234", '"2,5"', "text", "1.234"),
        ("1.1", "1.10", "text", "1.1"),
        ("1.10", "1.1", "text", "1.10"),
        ("1.10", "2.5", "numeric", "1.10"),
        ("2024-03-04", "2024-03-04 00:00", "timestamp without time zone", "2024-03-04 00:00:00"),
        ("09:30:00", "09:30", "text", "09:30:00"),
    ],
)
def test_one_value_far_down_settles_the_whole_column(feed, usual, late, inferred, first):
    rows = [f"{n},{late if n == 2500 else usual}\n" for n in range(3000)]
    assert feed.load("n,v\n" + "".join(rows))["rows_read"] == 3000
    assert feed.db.types("t")["v"] == inferred
    assert feed.db.values("t")[0][1] == first


def test_text_keeps_every_column_as_written(feed):
    feed.load("n,day\n1.50,25/03/2024\n", "--text")
    assert feed.db.values("t") == [("1.50", "25/03/2024")]


def test_another_column_does_not_make_fractions_of_what_looks_like_thousands(feed):
    feed.load("day;sales\n15.01;1.250\n16.01;987\n")
    assert [sales for _, sales in feed.db.values("t")] == ["1.250", "987"]
    assert feed.db.types("t")["sales"] == "text"


def test_the_order_of_day_and_month_can_be_set_for_the_file(feed):
    feed.load("day\n03/04/2024\n", "--day-first")
    feed.load("day\n03/04/2024\n", "--month-first")
    assert feed.db.values("t") == [("2024-04-03",), ("2024-03-04",)]
