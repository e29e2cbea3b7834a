"""S3 events in, inside SQS messages or bare; rows in Postgres and a receipt out."""

from pathlib import Path

from aws_lambda_powertools.utilities.typing import LambdaContext

from tablefeed.aws.events import Event, messages
from tablefeed.aws.invocation import deadline, scratch_space
from tablefeed.aws.loading import load_message
from tablefeed.aws.telemetry import logger
from tablefeed.errors import PassingError

SECONDS_TO_ROLL_BACK = 30


@logger.inject_lambda_context
def handler(event: Event, context: LambdaContext) -> Event:
    pipelines = Path(__file__).with_name("pipelines")
    stop_at = deadline(context, reserve=SECONDS_TO_ROLL_BACK)
    with scratch_space():
        again = [id_ for id_, message in messages(event) if not load_message(message, pipelines, stop_at)]
    if None in again:  # with no queue in front, only an error brings the event back
        raise PassingError("The load did not finish, and the log says why. Send the event again.")
    return {"batchItemFailures": [{"itemIdentifier": id_} for id_ in again]}
