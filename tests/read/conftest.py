import pytest

from tablefeed.read import flat_json_lines, grammar, plain
from tablefeed.transform import flow


@pytest.fixture
def as_if_large(monkeypatch):
    """Sends a small file down every path that is otherwise kept for large ones."""
    monkeypatch.setattr(flow, "STREAMED_FROM_ROWS", 0)
    monkeypatch.setattr(flat_json_lines, "WORTHWHILE_BYTES", 0)
    monkeypatch.setattr(grammar, "_WORTH_A_QUERY", 0)
    monkeypatch.setattr(plain, "BLOCK_BYTES", 256)
    monkeypatch.setattr(plain, "SMALL_BLOCK_BYTES", 64)
    monkeypatch.setattr(plain, "SAMPLE_ROWS", 4)
