"""The two JSON Lines readers must agree on cells, on keys that records lack, and on counts."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tablefeed.cells.context import ReadContext
from tablefeed.cells.model import bare
from tablefeed.duck import open_engine
from tablefeed.formats.detect import read_parts
from tablefeed.formats.file import File
from tablefeed.formats.json import flat_lines
from tablefeed.formats.json.records import JsonRecords
from tablefeed.pipeline.model import Read
from tablefeed.pipeline.settings import Amount
from tablefeed.rejects import Rejects


@pytest.fixture(params=["small", "large"])
def read(request, tmp_path, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(flat_lines, "WORTHWHILE_BYTES", 0)
    with open_engine() as engine:

        def read(text, paths=()):
            path = tmp_path / "a.jsonl"
            path.write_bytes(text.encode())
            rejects = Rejects(engine.new_path(), Amount(0))
            (cells,) = read_parts(
                [(path.name, path)], None, ReadContext(engine, "a", Read(), rejects, [], paths=paths)
            )
            assert engine.value(f"select count(*) from {cells.relation}") == cells.rows
            assert rejects.count == cells.faulty_rows
            return cells

        yield read


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def sparse(cells):
    assert cells.has_optional_keys
    return [field.header for field in cells.fields if field.is_sparse]


@pytest.mark.parametrize("place", [0, 5, 1500])
def test_a_key_is_sparse_when_any_record_lacks_it_but_not_when_it_is_null(read, place):
    records = [{"id": n, "a": None, "b": "x", "c": 1} for n in range(1501)]
    assert sparse(read(lines(*records))) == []
    del records[place]["b"]
    assert sparse(read(lines(*records))) == ["b"]


def test_a_key_that_comes_late_is_sparse(read):
    assert sparse(read(lines(*[{"id": 1, "a": 1}] * 1500, {"id": 1, "a": 1, "b": 2}))) == ["b"]


def test_two_spellings_of_a_key_count_together(read):
    assert sparse(read(lines({"userId": 1}, {"user_id": 2}))) == []


def test_a_path_is_sparse_when_absent_but_not_under_a_null(read):
    text = lines({"a": {"x": 1, "y": 1}, "b": {"x": 1}}, {"a": {"x": 2}, "b": None})
    assert sparse(read(text, ["a.x", "a.y", "b.x"])) == ["a.y"]


@pytest.mark.parametrize(
    "odd", ["{}", "[1]", "null", "{", '{"n": 1} {"n": 2}', '{"n": 1, "n": 2}', "\x02", "\x0c"]
)
def test_every_line_that_is_not_blank_is_a_row_or_a_reject(read, odd):
    cells = read(lines(*[{"n": 1}] * 1100) + f"{odd}\n" + '{"n": 2}')
    assert cells.rows + cells.faulty_rows == 1102


def test_a_very_long_last_line_is_counted(read):
    assert read(lines(*[{"s": "a"}] * 1100, {"s": "x" * 2_097_200})).rows == 1101


VALUES = {
    "userId": st.integers(-(10**19), 10**19).map(str),
    "x": st.from_regex(r"-?(0|[1-9][0-9]{0,16})\.0{0,8}[0-9]{1,12}", fullmatch=True),
    "user_id": st.sampled_from(["true", "false"]),
    "é, s": st.sampled_from(["NA", " a ", "", ',"x": 5', "2024-01-02"]).map(json.dumps),
    "never": st.nothing(),
}
RECORDS = st.fixed_dictionaries({key: values | st.just("null") for key, values in VALUES.items()})


@given(st.lists(RECORDS, max_size=3), st.sampled_from(["\n", "\r\n"]))
def test_both_readers_give_the_same_cells(tmp_path_factory, records, line_end):
    first = {"userId": "-9", "é, s": '"a"'}
    full = dict(zip(VALUES, ["1", "0.5", "true", '"a"', "null"], strict=True))
    records = [full | record for record in records]
    members = (
        ", ".join(f'"{k}": {v}' for k, v in record.items()) for record in [first, full, *records, full]
    )
    file = File("a.jsonl", tmp_path_factory.mktemp("lines") / "a")
    file.path.write_bytes("".join(f"{{{text}}}{line_end}" for text in members).encode())

    def values(field, cells):
        return engine.run(f"select {field.text}, {bare(field)}, {field.json} from {cells.relation}")

    def described(cells):
        return [
            (f.name, f.own_type, f.infers, f.plain_numbers, f.is_sparse, values(f, cells))
            for f in cells.fields
        ]

    with open_engine() as engine, pytest.MonkeyPatch.context() as patch:
        patch.setattr(flat_lines, "WORTHWHILE_BYTES", 0)
        reader = ReadContext(engine, "a", Read(nulls=["NA", "-9"]), Rejects(engine.new_path(), Amount(0)), [])
        slow = JsonRecords(file.name, reader)
        slow.add_lines(file)
        assert described(flat_lines.read_flat_json_lines(file, reader)) == described(slow.cells())
