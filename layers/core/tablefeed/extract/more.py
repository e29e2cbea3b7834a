"""Notices that a reply is only the first page, so that a source without `paging` is no short success."""

from tablefeed.extract.page import Page
from tablefeed.extract.paging import next_link

ADVICE = "To take them all, set  paging: "

_LARGEST_PAGE_BYTES = 32 * 2**20
_HOLDERS = ("", "meta", "links", "paging", "pagination", "response_metadata", "page_info")
_NEXT_KEYS = ("next", "nexturl", "nextlink", "nextpage", "nextcursor", "nextpagetoken", "odatanextlink")


def paging_for(page: Page) -> str | None:
    """The setting that would fetch the rest, as YAML, or None if the reply points to no more."""
    if next_link(page.reply.links):
        return "link_header"
    with page.reply.path.open("rb") as file:
        is_object = file.read(100).lstrip().startswith(b"{")
    wrapper = page.document if is_object and page.reply.path.stat().st_size < _LARGEST_PAGE_BYTES else None
    if not isinstance(wrapper, dict) or not _holds_records(wrapper):
        return None
    signs = {
        "".join(filter(str.isalnum, key.lower())): (f'{holder}."{key}"' if holder else f'"{key}"', value)
        for holder in _HOLDERS
        if isinstance(inner := wrapper.get(holder) if holder else wrapper, dict)
        for key, value in inner.items()
        if key.replace("@", "").replace(".", "").replace("-", "").isidentifier()
    }
    _, has_more = signs.get("hasmore", ("", None))
    for path, value in (signs[key] for key in _NEXT_KEYS if key in signs and has_more is not False):
        if isinstance(value, str) and value:
            return (
                f"{{by: {'next_url' if value.startswith(('http', '/', '?')) else 'cursor'}, next: '{path}'}}"
            )
        if type(value) is int and value > 1:
            return "page_number"
    return "page_number" if has_more is True else None


def _holds_records(wrapper: dict[str, object]) -> bool:
    inner = [value for held in wrapper.values() if isinstance(held, dict) for value in held.values()]
    return any(isinstance(value, list) and value for value in (*wrapper.values(), *inner))
