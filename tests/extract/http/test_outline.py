import io
import json
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from tablefeed.decode import json_text
from tablefeed.extract.http import outline

VALUES = st.recursive(
    st.none() | st.integers() | st.text('a,"]}[{\\', max_size=40),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=6,
)


@given(st.lists(VALUES, max_size=4), st.integers(0, 120), st.integers(1, 500), st.sampled_from([None, 1]))
def test_an_outline_has_the_length_of_the_array_and_all_around_it(items, times, read_size, indent):
    records = items * times
    text = json.dumps({"before": 12345, "records": records, "after": [items]}, indent=indent)
    with patch.object(json_text, "_READ_CHARACTERS", read_size):
        found = outline.outline(io.StringIO(text))
    assert (found["before"], outline.length(found["records"]), found["after"]) == (
        12345,
        len(records),
        [items],
    )
    assert found["records"][: outline.ITEMS_KEPT] == records[: outline.ITEMS_KEPT]
