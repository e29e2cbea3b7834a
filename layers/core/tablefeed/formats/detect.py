"""Unwraps each of a source's files, finds its format, and has that format read it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from pkgutil import resolve_name

from tablefeed.cells.context import ReadContext
from tablefeed.cells.model import Cells
from tablefeed.errors import RunError
from tablefeed.formats.base import Format
from tablefeed.formats.file import File, adopt, as_utf8, decode_base64, decompress
from tablefeed.messages import shown
from tablefeed.pipeline.registry import FORMATS

_MARKUP = re.compile(rb"<(?:!doctype|!--|\?xml|(?:html|head|body|h1|title|div|p|pre|table|error)[\s>])", re.I)

_Formats = dict[str, Format]  # by `module:name`, since two names in the registry may share a class


def read_parts(files: Sequence[tuple[str, Path]], select: str | None, context: ReadContext) -> list[Cells]:
    """Gives the cells of each file in order, and then those of any format that gathers its files in one table."""
    names = [name for name, _ in files]
    formats: _Formats = {code: resolve_name(code)(context, names) for code in FORMATS.values()}
    pieces: list[Cells] = []
    for name, path in files:
        file = decompress(adopt(name, path, context.engine), context.engine)
        if select:
            pieces += _read_selected(file, select, formats, context)
        else:
            pieces += _read(file, context.settings.encoding, formats, context)
    for form in formats.values():
        pieces += form.finish(bool(pieces))
    return pieces


def _read_selected(file: File, select: str, formats: _Formats, context: ReadContext) -> Iterator[Cells]:
    # With base64, `read.encoding` describes the decoded bytes. Without it, it describes the outer file.
    encoding, engine = context.settings.encoding, context.engine
    outer, inner = ("utf-8", encoding) if context.settings.base64 else (encoding, "utf-8")
    file = as_utf8(file, outer, engine)
    for text in _text_format(file, formats).select(file, select):
        selected = File(file.name, engine.new_path(), is_inner=True)
        selected.path.write_text(text, encoding="utf-8", errors="surrogatepass", newline="")
        yield from _read(decompress(selected, engine), inner, formats, context)


def _read(file: File, encoding: str, formats: _Formats, context: ReadContext) -> Iterator[Cells]:
    settings, engine = context.settings, context.engine
    if settings.base64:
        file = decompress(decode_base64(file, engine), engine)
    form = formats[FORMATS[settings.format]] if settings.format else _binary_format(file, formats)
    if form is None or form.is_text:
        file = as_utf8(file, encoding, engine)
    yield from (form or _text_format(file, formats)).read(file)


def _binary_format(file: File, formats: _Formats) -> Format | None:
    head = file.head()
    for form in formats.values():
        if not form.is_text and form.sniff(head, file.format_hint):
            return form
    if head.startswith((b"\xd0\xcf\x11\xe0", b"%PDF-")):
        kind = "a PDF" if head.startswith(b"%") else "an old .xls workbook, or one with a password"
        raise RunError(f"{file.name} is {kind}. Save the table as a plain .xlsx or CSV file.")
    return None


def _text_format(file: File, formats: _Formats) -> Format:
    head = file.text_head()
    if _MARKUP.match(head):
        words = " ".join(re.sub(r"<[^>]*>", " ", head.decode(errors="replace")).split())
        raise RunError(
            f"{file.name} is an HTML or XML page (<html>), not data. It says {shown(words, 200)}. "
            "If it is data after all, set read.format."
        )
    candidates = (form for form in formats.values() if form.is_text)
    return max(candidates, key=lambda form: form.sniff(head, file.format_hint))
