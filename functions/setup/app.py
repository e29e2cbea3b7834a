"""CloudFormation calls this once the database exists, to create its roles."""

from aws_lambda_powertools.utilities.typing import LambdaContext

from tablefeed.aws.events import Event
from tablefeed.aws.roles import answer_cloudformation, create_roles
from tablefeed.aws.telemetry import logger


@logger.inject_lambda_context
def handler(event: Event, context: LambdaContext) -> None:
    failure = None
    try:
        if event["RequestType"] != "Delete":  # the database outlives the stack, and so do its roles
            create_roles()
    except Exception as error:  # without an answer, the deploy would wait for its timeout
        logger.exception("The roles were not created")
        failure = f"The database roles were not created: {error}"
    answer_cloudformation(event, failure)
