import pytest

from tablefeed.errors import UsageError
from tablefeed.pipeline.file import read_pipeline


def read(tmp_path, text):
    (tmp_path / "feed.yaml").write_text(text, encoding="utf-8")
    return read_pipeline(tmp_path / "feed.yaml")


def test_all_mistakes_come_together_with_their_lines(tmp_path):
    text = (
        "max_reject: 1\nsources:\n  a:\n    http: {url: 'https://example.com', heders: {}}\n"
        "    read: {encoding: ansi-ish}\n    columns:\n      x: intger\n      y: {requird: true}\n      y: text\n"
        "destinations:\n  - table: a\n    mode: upsert\n  - table: b\n    mode: merge\n    from: c\n"
    )
    with pytest.raises(UsageError) as raised:
        read(tmp_path, text)
    expected = [
        (1, "did you mean max_rejects?"),
        (4, "did you mean headers?"),
        (5, "not an encoding"),
        (7, "did you mean integer?"),
        (9, "given twice"),
        (12, "upsert needs a key"),
        (14, "'replace', 'append', 'upsert' or 'sync'"),
        (15, "there is no source c"),
    ]
    for mistake, (line, words) in zip(str(raised.value).splitlines(), expected, strict=True):
        assert f"feed.yaml, line {line}," in mistake
        assert words in mistake


def test_values_mean_what_they_say(tmp_path):
    pipeline = read(
        tmp_path,
        "\ufeffvariables: {land: NO, code: 010, n: 3, quoted: '3'}\r\nsources:\r\n  a:\r\n"
        "    read: {nulls: [NULL, no], sheet: 2024, header: no}\r\n    columns: {on: date, 2024: 'Numeric(8, 2)'}\r\n"
        "destinations: [{table: a, mode: upsert, key: on}]\r\n",
    )
    source = pipeline.sources["a"]
    assert pipeline.variables == {"land": "NO", "code": "010", "n": 3, "quoted": "3"}
    assert (source.read.nulls, source.read.sheet, source.read.header) == (["NULL", "no"], "2024", False)
    assert {name: str(column.type) for name, column in source.columns.items()} == {
        "on": "date",
        "2024": "numeric(8,2)",
    }


def test_a_type_with_a_comma_needs_no_quotes_in_braces(tmp_path):
    text = "sources: {a: {columns: {x: numeric(8,2), y: {type: numeric(9, 3), required: true}}}}\n"
    columns = read(tmp_path, text + "destinations: [{file: a.csv}]").sources["a"].columns
    assert [str(column.type) for column in columns.values()] == ["numeric(8,2)", "numeric(9,3)"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "sources and destinations"),
        ("sources:\n\ta: 1", "line 2: this is not valid YAML"),
        ("sources: {a: }\ndestinations: [{table: a}]", "mode is missing"),
        ("sources: {a: }\ndestinations: [{file: ../a.csv}]", "inside the output folder"),
        ("sources: {a: }\ndestinations: [{table: " + "a" * 64 + ", mode: append}]", "63 bytes"),
        ("sources: {a: }\ndestinations:\n- {file: a.csv, sql: \"select '${secret:x}'\"}", "only under http"),
        ("sources: {a: , b: }\ndestinations: [{file: a.csv}]", "say which rows"),
        ("a: &a [*a]", "levels"),
        ("[" * 100_000, "depth|levels"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes(tmp_path, text, cause):
    with pytest.raises(UsageError, match=cause):
        read(tmp_path, text)
