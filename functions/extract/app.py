"""A schedule's event in; a batch in the bucket out."""

import os
from pathlib import Path

from aws_lambda_powertools.utilities.typing import LambdaContext

from tablefeed.aws.bucket import Bucket
from tablefeed.aws.events import Event, Trigger
from tablefeed.aws.extraction import Answer, Extraction
from tablefeed.aws.invocation import deadline, scratch_space, seconds_left
from tablefeed.aws.telemetry import logger

SECONDS_TO_UPLOAD = 120


@logger.inject_lambda_context
def handler(event: Event, context: LambdaContext) -> Answer:
    extraction = Extraction(
        Trigger.from_event(event),
        Bucket(os.environ["TABLEFEED_BUCKET"]),
        pipelines=Path(__file__).with_name("pipelines"),
        deadline=deadline(context, reserve=SECONDS_TO_UPLOAD),
        seconds_to_live=seconds_left(context),
    )
    with scratch_space():
        return extraction.run()
