"""tablefeed reload"""

from functools import partial

from tablefeed.cli import waiting

EXAMPLE = "tablefeed reload courses.20270101T060000Z --config-env prod"

configure = waiting.add_request
main = partial(waiting.request, "reload")
