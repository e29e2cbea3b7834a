"""A failure of extract names the source that it began in."""

import pytest

from tablefeed.batch import Batch
from tablefeed.errors import RunError
from tablefeed.extract.run import extract
from tablefeed.pipeline.file import read_pipeline
from tests.extract.api_server import Answer

TWO_SOURCES = """\
sources:
  left: {http: {url: "%(url)s/left", timeout: 1 hour}}
  right: {http: {url: "%(url)s/right", timeout: 1 hour}}
destinations: [{table: t, mode: append, from: left}, {table: u, mode: append, from: right}]
"""


@pytest.mark.parametrize("broken", ["left", "right"])
def test_the_source_that_failed_is_named_and_not_the_one_that_it_stopped(serve, tmp_path, broken):
    api = serve(lambda seen: Answer(status=404) if broken in seen.path else Answer([1, 2], fault="stall"))
    (file := tmp_path / "two.yaml").write_text(TWO_SOURCES % {"url": api.url})
    with pytest.raises(RunError, match=rf"^Source {broken}: .* 404"):
        extract(read_pipeline(file), Batch("two", "1", None), tmp_path, lambda kind, name: "")
