"""Refuses a batch that holds only some of a source's rows, where the rest would be deleted or never joined."""

from collections import Counter
from collections.abc import Collection

from tablefeed.batch import Batch
from tablefeed.errors import RunError
from tablefeed.names import match_key
from tablefeed.pipeline.model import Destination, Pipeline
from tablefeed.transform.wiring import Wiring


def refuse_partial(
    pipeline: Pipeline, wiring: Wiring, destination: Destination, partial: Collection[str]
) -> None:
    """`partial` names the sources that bring less than all their rows."""
    for name in sorted(wiring.sources_of(destination) & set(partial)) if destination.deletes else []:
        problem = f"The source {name} brought only some of its rows"
        if incremental := pipeline.sources[name].incremental:
            if not _holds_whole_scopes(pipeline, wiring, destination, name):
                rest = f"earlier rows with the same {', '.join(destination.scope)} from"
                raise RunError(
                    f"{problem}, those that are new by {incremental.field}, so {destination.mode} would delete the "
                    f"{rest if destination.scope else 'rest of'} {destination.name}. "
                    "Use mode upsert, or remove incremental."
                )
        elif not destination.scope:
            raise RunError(
                f"{problem}, those of its new files, so {destination.mode} would delete the rest of "
                f"{destination.name}. Set  take: all,  or use mode upsert. If each file holds all the rows of, "
                "say, one day, give that column as the scope."
            )
    for joined in wiring.joins(destination):
        _refuse_incremental_join(pipeline, destination, joined, partial)


def _holds_whole_scopes(pipeline: Pipeline, wiring: Wiring, destination: Destination, name: str) -> bool:
    """Whether the cursor's column is in the scope, so that a run brings all of a scope's rows or none.

    That does not hold for several cursors, as with `each`, because they move separately.
    """
    remote, column = pipeline.sources[name].remote, wiring.cursor_column(destination, name, proved=True)
    in_scope = column and match_key(column) in map(match_key, destination.scope)
    return bool(in_scope and remote and not remote.has_several_cursors)


def _refuse_incremental_join(
    pipeline: Pipeline, destination: Destination, joined: set[str], partial: Collection[str]
) -> None:
    incremental = sorted(name for name in joined if name in partial and pipeline.sources[name].incremental)
    others = sorted(name for name in joined if name in partial and name not in incremental[:1])
    if incremental and others:
        raise RunError(
            f"{destination.name} combines {incremental[0]} with {others[0]}, and each brings only what is new, so "
            "rows that come in different runs would never meet. Fetch the source that is looked up in full, "
            "with no incremental or with  take: all,  or load each into its own table and join them there."
        )


def refuse_uneven_join(pipeline: Pipeline, wiring: Wiring, destination: Destination, batch: Batch) -> None:
    """A file is taken once, so one that comes a run before its partner would never be joined with it."""
    files = Counter(part.source for part in batch.parts)
    for joined in wiring.joins(destination):
        once = {name for name in joined if pipeline.sources[name].keeps_cursor}
        paired = {files[name] for name in once if pipeline.sources[name].takes_new_files_of_a_pattern}
        lacking = {name for name in joined & set(batch.partial) if not files[name] or name not in once}
        is_uneven = lacking or (len(paired) > 1 and once & set(batch.partial))
        if is_uneven and any(files[name] for name in once):
            brought = " and ".join(f"{name} {files[name] or 'none'}" for name in sorted(joined))
            raise RunError(
                f"{destination.name} combines sources whose files do not pair up in this run: {brought}. A file "
                "is taken once, so rows whose partners come in another run would be lost. Set  take: all  on all "
                "of them, with mode upsert or sync, or load each into its own table and join them there."
                + " Or run again when the other files have come."
                * (batch.location is None)
            )
