"""tablefeed skip"""

from functools import partial

from tablefeed.cli import waiting

EXAMPLE = "tablefeed skip courses.20270101T060000Z --config-env prod"

configure = waiting.add_request
main = partial(waiting.request, "skip")
