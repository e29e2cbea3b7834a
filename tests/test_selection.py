"""JMESPath on exact numbers."""

import json
import subprocess
import sys
from decimal import Decimal

import pytest

from tablefeed.errors import RunError
from tablefeed.selection import search

DATA = json.loads(
    '{"d": [{"x": 0.3, "s": "0.10"}, {"x": 0.1}, {"x": 2}, {"x": 0.30000000000000000001}],'
    ' "long": [1234567890123456789012345678901234.5, 0.25], "thirds": [1, 0, 0], "nan": [{"x": NaN}]}',
    parse_float=Decimal,
    parse_constant=Decimal,
)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("d[?x <= `0.3`].x", ["0.3", "0.1"]),
        ("d[?x == ` 0.3`].x", ["0.3"]),
        ("d[?x > `0.1` && x != `2.0`].x", ["0.3", "0.30000000000000000001"]),
        ("d[?x == `0.30000000000000000001`].x", ["0.30000000000000000001"]),
        ("d[?contains(`[0.1, 2]`, x)].x", ["0.1", "2"]),
        ("d[?x == `0.1`].[x, 'a', `1.50`][]", ["0.1", "a", "1.50"]),
        ("d[:2].not_null(y, `0.7`)", ["0.7", "0.7"]),
        ("sort_by(d, &x)[].x", ["0.1", "0.3", "0.30000000000000000001", "2"]),
        ("[max_by(d, &x).x, min(d[].x), sort(d[].x)[1]]", ["2", "0.1", "0.3"]),
        ("[sum(long), abs(long[0])]", [f"1234567890123456789012345678901234.{end}" for end in (75, 5)]),
        ("[avg(d[:2].x), avg(`[1, 2]`), ceil(d[0].x), floor(d[0].x)]", ["0.2", "1.5", "1", "0"]),
        ("[to_number(d[0].s), to_number(d[0].x), to_number('a')]", ["0.10", "0.3", "None"]),
        ("[to_string(d[0].x), to_string(d[1]), type(d[0].x)]", ["0.3", '{"x":0.1}', "number"]),
    ],
)
def test_numbers_stay_exact(expression, expected):
    found = search(expression, DATA)
    assert list(map(str, found)) == expected
    assert not any(isinstance(value, float) for value in found)


@pytest.mark.parametrize(
    ("expression", "problem"),
    [
        ("avg(thirds)", "no exact decimal form"),
        ("abs(d)", "invalid type"),
        ("d[?s > `1`]", "not supported between"),
        ("nan[?x > `1`]", "not a number"),
        ("nothing(d)", "Unknown function"),
    ],
)
def test_what_has_no_exact_answer_is_refused(expression, problem):
    with pytest.raises(RunError, match=problem):
        search(expression, DATA)


def test_the_library_is_imported_only_for_a_search():
    code = "import sys, tablefeed.selection; print({'jmespath', 'duckdb'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
