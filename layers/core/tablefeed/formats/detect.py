"""Reads all of a source's files into one set of cells."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import tablefeed.formats.file as unwrap
from tablefeed.cells.context import ReadContext
from tablefeed.cells.model import Cells
from tablefeed.errors import RunError
from tablefeed.formats.csv.reader import read_delimited
from tablefeed.formats.file import File
from tablefeed.formats.json.records import JsonRecords
from tablefeed.formats.parquet.reader import read_parquet
from tablefeed.messages import shown


def read_parts(files: Sequence[tuple[str, Path]], select: str | None, context: ReadContext) -> list[Cells]:
    """Gives the cells of each file, but one set for all the JSON among them."""
    name = files[0][0] if len(files) == 1 else context.source
    records = JsonRecords(name, context)
    pieces = [
        cells
        for file_name, path in files
        for cells in _read(
            unwrap.adopt(file_name, path, context.engine), select, context, records, len(files) == 1
        )
    ]
    from_json = records.cells() if records.has_rows or not pieces else None
    return [*pieces, from_json] if from_json else pieces


def _read(
    file: File, select: str | None, context: ReadContext, records: JsonRecords, alone: bool
) -> Iterator[Cells]:
    settings, engine = context.settings, context.engine
    file = unwrap.decompress(file, engine)
    if select:
        file = unwrap.as_utf8(file, "utf-8" if settings.base64 else settings.encoding, engine)
        unwrap.refuse_empty(file)
        if unwrap.text_format(file) == "csv":
            start = shown(file.head().decode(errors="replace"), 200)
            raise RunError(f"{file.name} is not JSON, which select needs. It holds {start}.")
        inner = (
            context
            if settings.base64
            else replace(context, settings=settings.model_copy(update={"encoding": "utf-8"}))
        )
        for text in records.add_document(file, select):
            selected = File(file.name, engine.new_path(), is_inner=True)
            selected.path.write_text(text, encoding="utf-8", errors="surrogatepass", newline="")
            yield from _read(selected, None, inner, records, alone)
        return
    if settings.base64:
        file = unwrap.decompress(unwrap.decode_base64(file, engine), engine)
    form = settings.format or unwrap.binary_format(file)
    if form == "parquet":
        yield read_parquet(file, context)
    elif form == "xlsx":
        from tablefeed.formats.xlsx.reader import read_workbook

        yield read_workbook(file, context)
    else:
        file = unwrap.as_utf8(file, settings.encoding, engine)
        unwrap.refuse_empty(file)
        yield from _read_text(file, form or unwrap.text_format(file), context, records, alone)


def _read_text(
    file: File, form: str, context: ReadContext, records: JsonRecords, alone: bool
) -> Iterator[Cells]:
    if form == "csv":
        yield read_delimited(file, context)
    elif form == "json":
        list(records.add_document(file, None))
    else:
        from tablefeed.formats.json.flat_lines import read_flat_json_lines

        if alone and (flat := read_flat_json_lines(file, context)):
            yield flat
        else:
            records.add_lines(file)
