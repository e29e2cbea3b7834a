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
            return cls(
                Bucket(outputs["BucketName"]), outputs["ExtractFunctionName"], outputs["DeadLetterQueueUrl"]
            )
        except KeyError as missing:
            raise UsageError(
                f"The stack {name} has no output {missing}. Name a deployed tablefeed stack."
            ) from None

    def extract(self, trigger: Trigger) -> dict[str, Any]:
        """Runs the extract function to its end, and gives its answer."""
        with calling(f"call the function {self.extract_function}"):
            reply = client("lambda").invoke(
                FunctionName=self.extract_function, Payload=json.dumps(trigger.to_event())
            )
            answer: dict[str, Any] = json.load(reply["Payload"])
        if "FunctionError" in reply:
            raise RunError(answer["errorMessage"])
        return answer

    def start_extract(self, trigger: Trigger) -> None:
        """Queues the call as a schedule does, so Lambda retries it."""
        with calling(f"call the function {self.extract_function}"):
            client("lambda").invoke(
                FunctionName=self.extract_function,
                InvocationType="Event",
                Payload=json.dumps(trigger.to_event()),
            )

    def dead_letters(self) -> int:
        """How many events load has given up on."""
        count = "ApproximateNumberOfMessages"
        with calling("read the dead-letter queue"):
            reply = client("sqs").get_queue_attributes(
                QueueUrl=self.dead_letter_queue, AttributeNames=[count]
            )
        return int(reply["Attributes"][count])
