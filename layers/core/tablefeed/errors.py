"""The kinds of failure, sorted by what should happen next."""


class TablefeedError(Exception):
    """A failure whose message is written for the user."""


class UsageError(TablefeedError):
    """A wrong call or pipeline file."""


class RunError(TablefeedError):
    """The run failed, and would fail the same way again."""


class PassingError(TablefeedError):
    """The run failed for a reason that may pass, so it is worth another try."""
