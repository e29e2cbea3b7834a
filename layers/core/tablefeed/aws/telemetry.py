"""Structured logs, and the metrics behind the template's alarms and dashboard."""

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics

from tablefeed.extract.freshness import is_fresh
from tablefeed.report import UNSETTLED, Report

NAMESPACE = "tablefeed"

logger = Logger()


def count(pipeline: str | None = None, **values: float) -> None:
    """Without a pipeline, the metric is the whole stack's, so that one alarm covers every pipeline."""
    metrics = EphemeralMetrics(namespace=NAMESPACE)
    if pipeline:
        metrics.add_dimension("pipeline", pipeline)
    for name, value in values.items():
        metrics.add_metric(name, "Seconds" if name == "Duration" else "Count", value)
    metrics.flush_metrics()


def record_run(report: Report, extract_failed: bool) -> None:
    # Rejected rows stay out of the log: they are data, and more people can read logs than tables.
    shown = ("run", "pipeline", "batch", "status", "repeat", "seconds", "rows_read", "rows_rejected", "error")
    log = logger.error if report.error else logger.info
    log("Run ended", extra={name: getattr(report, name) for name in shown})
    if report.repeat or report.status in UNSETTLED:
        return
    count(
        report.pipeline,
        Runs=1,
        Loads=is_fresh(report),  # what the alarm for expect_every watches
        RowsRead=report.rows_read,
        RowsRejected=report.rows_rejected,
        Duration=report.seconds,
    )
    if report.status == "failed" and not extract_failed:  # extract counts its own
        count(FailedRuns=1)
