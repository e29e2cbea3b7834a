"""A deployed stack, as an operator's laptop reaches it."""

import json
from dataclasses import dataclass
from typing import Any

from tablefeed.aws.bucket import Bucket
from tablefeed.aws.clients import calling, client
from tablefeed.aws.events import Trigger
from tablefeed.errors import RunError, UsageError


@dataclass(frozen=True)
class Stack:
    bucket: Bucket
    extract_function: str
    dead_letter_queue: str

    @classmethod
    def named(cls, name: str) -> "Stack":
        with calling(f"find the stack {name}"):
            described = client("cloudformation").describe_stacks(StackName=name)["Stacks"][0]
        outputs = {output["OutputKey"]: output["OutputValue"] for output in described.get("Outputs", [])}
        try:
            bucket = Bucket(outputs["BucketName"])
            return cls(bucket, outputs["ExtractFunctionName"], outputs["DeadLetterQueueUrl"])
        except KeyError as missing:
            problem = f"The stack {name} has no output {missing}."
            raise UsageError(f"{problem} Name a deployed tablefeed stack.") from None

    def extract(self, trigger: Trigger) -> dict[str, Any]:
        """Runs the extract function to its end, and gives its answer."""
        reply, payload = self._invoke(trigger)
        answer: dict[str, Any] = json.loads(payload)
        if "FunctionError" in reply:
            raise RunError(answer["errorMessage"])
        return answer

    def start_extract(self, trigger: Trigger) -> None:
        """Queues the call as a schedule does, so Lambda retries it."""
        self._invoke(trigger, InvocationType="Event")

    def _invoke(self, trigger: Trigger, **options: str) -> tuple[dict[str, Any], bytes]:
        function, event = self.extract_function, json.dumps(trigger.to_event())
        with calling(f"call the function {function}"):
            reply = client("lambda").invoke(FunctionName=function, Payload=event, **options)
            return reply, reply["Payload"].read()

    def dead_letters(self) -> int:
        """How many events load has given up on."""
        queue, count = self.dead_letter_queue, "ApproximateNumberOfMessages"
        with calling("read the dead-letter queue"):
            reply = client("sqs").get_queue_attributes(QueueUrl=queue, AttributeNames=[count])
        return int(reply["Attributes"][count])
