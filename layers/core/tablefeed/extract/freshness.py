"""Which runs count for `expect_every`. A report holds no parts or cursors, so extract says it in a note."""

from tablefeed.report import Report

NOTHING_NEW = "Nothing new came, so this run does not count as fresh."


def is_fresh(report: Report) -> bool:
    # A load that had nothing to write lists no destination.
    return report.status == "loaded" and bool(report.destinations) and NOTHING_NEW not in report.notes
