"""Joins several files' cells by column name, as text, so that a column is typed once for all of them."""

from tablefeed.cells.context import ReadContext
from tablefeed.cells.model import ANY_FAMILY, Cells, Field, bare, doubtful_delimiter, markless
from tablefeed.limits import check_columns


def merge(pieces: list[Cells], context: ReadContext) -> Cells:
    if len(pieces) == 1:
        return pieces[0]
    engine, table = context.engine, context.engine.new_name()
    by_name: dict[str, list[Field]] = {}
    for field in (field for piece in pieces for field in piece.fields):
        by_name.setdefault(field.name, []).append(field)
    check_columns(len(by_name), context.source)
    fields = {
        name: _merged_field(namesakes, number) for number, (name, namesakes) in enumerate(by_name.items())
    }
    columns = [column for field in fields.values() for column in _contents(field, field)]
    engine.make_room(len(columns))
    engine.run(
        f"create table {table} ({', '.join(['is_filler boolean', *(f'{c} varchar' for c in columns)])})"
    )
    merged = Cells(context.source, list(fields.values()), table, None, filler="is_filler")
    merged.delimiter = doubtful_delimiter({piece.delimiter for piece in pieces})
    rows = 0
    for piece in pieces:
        values = [f"{piece.filler or 'false'} as is_filler"]
        values += [
            f"{sql} as {c}"
            for field in piece.fields
            for c, sql in _contents(fields[field.name], field).items()
        ]
        places = piece.places
        for ordinal, origin, line in zip(places.ordinals, places.origins, places.lines, strict=True):
            if ordinal < (piece.rows or 0):
                merged.places.mark(rows + ordinal, origin, line)
        added = engine.value(f"insert into {table} by name select {', '.join(values)} from {piece.relation}")
        piece.require_rows(added)
        rows += added
        merged.faulty_rows += piece.faulty_rows
    merged.rows = rows
    return merged


def _merged_field(fields: list[Field], number: int) -> Field:
    first = fields[0]
    is_uniform = len({(field.own_type, field.infers) for field in fields}) == 1
    is_numeric = all(field.plain_numbers for field in fields)
    is_mixed = not is_numeric and any(field.plain_numbers or field.mixed_numbers for field in fields)
    has_flaws = any(field.flaw for field in fields)
    return Field(
        first.name,
        first.header,
        f"text{number}",
        bare=f"bare{number}" if is_mixed else None,
        flaw=f"flaw{number}" if has_flaws else None,
        shown=f"shown{number}" if has_flaws else "null",
        own_type=first.own_type if is_uniform else None,
        infers=first.infers if is_uniform else ANY_FAMILY,
        plain_numbers=is_numeric,
        mixed_numbers=is_mixed,
        real_dates=any(field.real_dates for field in fields),
    )


def _contents(merged: Field, field: Field) -> dict[str, str]:
    """The merged field's columns, each with the SQL that fills it from one file's field."""
    contents = {merged.text: field.text}
    if merged.bare:
        contents[merged.bare] = markless(bare(field)) if field.plain_numbers else bare(field)
    if merged.flaw:
        contents[merged.flaw] = field.flaw or "null"
        contents[merged.shown] = f"case when {field.flaw or 'null'} is not null then {field.shown} end"
    return contents
