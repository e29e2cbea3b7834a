"""Tries one source with the run's own code, and asks it for as little as shows that it works."""

from collections.abc import Callable
from pathlib import Path

from tablefeed.batch import Batch
from tablefeed.extract.connector import Probe
from tablefeed.extract.run import perform, plan_jobs
from tablefeed.pipeline.model import Pipeline

__all__ = ["Probe", "probe"]


def probe(pipeline: Pipeline, source_name: str, folder: Path, secrets: Callable[[str, str], str]) -> Probe:
    """Lands an API's first page in `folder`, or lists a server's files. It fails as a first run would."""
    source = pipeline.sources[source_name]
    assert source.remote
    once = {str(source.kind): source.remote.model_copy(update={"retries": 0})}
    sources = pipeline.sources | {source_name: source.model_copy(update=once)}
    trial = pipeline.model_copy(update={"sources": sources})
    jobs = plan_jobs(trial, Batch(pipeline.name, "check", None), [source_name], folder, secrets)
    return perform(jobs, lambda connector: connector.probe())[0]
