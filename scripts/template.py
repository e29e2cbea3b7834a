"""Writes the parts of template.yaml that follow from pipelines/*.yaml."""

import json
import math
import re
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from scripts.needs import Needs, read_needs
from tablefeed.errors import UsageError
from tablefeed.pipeline.model import Pipeline

_PART = re.compile(r"^( *)# begin ([a-z ]+)\n.*?^ *# end \2\n", re.MULTILINE | re.DOTALL)

_PARAMETER = """\
{id}:
  Type: String
  Default: ""
  Description: The value of {name}. While it is empty, there is no schedule for {pipelines}.
"""
_SCHEDULE = """\
{id}Schedule:
  # checkov:skip=CKV_AWS_297:Its input is only a name and a time.
  Type: AWS::Scheduler::Schedule
  Condition: {id}IsOn
  Properties:
    Description: Starts the pipeline {name}.
    ScheduleExpression: "{schedule}"
    ScheduleExpressionTimezone: {timezone}
    FlexibleTimeWindow: {{Mode: "OFF"}}
    Target:
      Arn: !GetAtt ExtractFunction.Arn
      RoleArn: !GetAtt SchedulerRole.Arn
      DeadLetterConfig: {{Arn: !GetAtt FailedTriggerQueue.Arn}}
      Input: '{input}'
"""
_ALARM = """\
{id}LateAlarm:
  Type: AWS::CloudWatch::Alarm
  Condition: {id}IsOn
  Properties:
    AlarmDescription: The pipeline {name} has loaded nothing new within its expect_every. See `tablefeed status`.
    Namespace: tablefeed
    MetricName: Loads
    Dimensions: [{{Name: service, Value: !Ref AWS::StackName}}, {{Name: pipeline, Value: "{name}"}}]
    Statistic: Sum
    Period: {period}
    EvaluationPeriods: {periods}
    ComparisonOperator: LessThanThreshold
    Threshold: 1
    TreatMissingData: breaching
    AlarmActions: [!Ref AlarmTopic]
"""


def updated(template: str, pipelines: Path) -> str:
    parts = _parts(read_needs(pipelines))

    def fill(match: re.Match[str]) -> str:
        body = "".join(parts[match[2]])
        return textwrap.indent(f"# begin {match[2]}\n{body}# end {match[2]}\n", match[1])

    result = _PART.sub(fill, template)
    for section in re.findall(
        r"^(?:Parameters|Conditions|Resources):\n(?:(?: .*)?\n)+", result, re.MULTILINE
    ):
        for name, times in Counter(re.findall(r"^  (\w+):", section, re.MULTILINE)).items():
            if times > 1:
                raise UsageError(
                    f"Two names become {name} in the template. Rename a pipeline or an ${{env:}}."
                )
    return result


def _parts(needs: Needs) -> dict[str, Iterable[str]]:
    env = sorted({name for _, references in needs for name in references.env})
    load_env = sorted({name for _, references in needs for name in references.load_env})
    return {
        "parameters": [
            _PARAMETER.format(
                id=_id(name), name=name, pipelines=", ".join(p.name for p, used in needs if name in used.env)
            )
            for name in env
        ],
        "conditions": _conditions(needs, env),
        "extract environment": map(_variable, env),
        "load environment": map(_variable, load_env),
        "secrets": _secret_statements(needs),
        "resources": [resource for pipeline, _ in needs for resource in _resources(pipeline)],
    }


def _id(name: str) -> str:
    """BATCH_API_URL becomes BatchApiUrl: CloudFormation's names have letters and digits only."""
    return "".join(word.capitalize() for word in re.split(r"[_-]", name))


def _variable(name: str) -> str:
    # Left out when empty, so that a pipeline which needs it fails, and does not run with empty text.
    return f'"{name}": !If [{_id(name)}IsGiven, !Ref {_id(name)}, !Ref AWS::NoValue]\n'


def _conditions(needs: Needs, env: list[str]) -> Iterator[str]:
    for name in env:
        yield f'{_id(name)}IsGiven: !Not [!Equals [!Ref {_id(name)}, ""]]\n'
    for pipeline, references in needs:
        if pipeline.schedule or pipeline.expect_every:
            given = [f"!Condition {_id(name)}IsGiven" for name in sorted(references.env)]
            yield f"{_id(pipeline.name)}IsOn: {_all_of(['!Equals [!Ref Schedules, enabled]', *given])}\n"


def _all_of(conditions: list[str]) -> str:
    if len(conditions) > 10:  # the most that one !And takes
        conditions = [*conditions[:9], _all_of(conditions[9:])]
    return f"!And [{', '.join(conditions)}]" if conditions[1:] else conditions[0]


def _secret_statements(needs: Needs) -> Iterator[str]:
    def arn(service: str, name: str, resource: str) -> str:
        here = f"arn:${{AWS::Partition}}:{service}:${{AWS::Region}}:${{AWS::AccountId}}"
        return name if name.startswith("arn:") else f"!Sub {here}:{resource}"

    # Secrets Manager ends each ARN with six characters of its own. A parameter may be named with a :version.
    secrets = {
        arn("secretsmanager", name, f"secret:{name}-??????") for _, used in needs for name in used.secret
    }
    parameters = {
        arn("ssm", name, f"parameter/{name.lstrip('/').partition(':')[0]}")
        for _, used in needs
        for name in used.ssm
    }
    for action, resources in (("secretsmanager:GetSecretValue", secrets), ("ssm:GetParameter", parameters)):
        if resources:
            yield f"- Effect: Allow\n  Action: {action}\n  Resource:\n"
            yield from (f"    - {resource}\n" for resource in sorted(resources))


def _resources(pipeline: Pipeline) -> Iterator[str]:
    names = {"id": _id(pipeline.name), "name": pipeline.name}
    if pipeline.schedule:
        # Unlike the execution id, the scheduled time stays the same when Scheduler retries.
        event = json.dumps({"pipeline": pipeline.name, "scheduled_time": "<aws.scheduler.scheduled-time>"})
        schedule = " ".join(pipeline.schedule.split())
        yield _SCHEDULE.format(**names, schedule=schedule, timezone=pipeline.timezone or "UTC", input=event)
    if pipeline.expect_every:
        seconds = pipeline.expect_every.total_seconds()
        # An alarm looks back over a day only with periods of an hour or more.
        period = 60 if seconds <= 3600 else 300 if seconds <= 86400 else 3600
        yield _ALARM.format(**names, period=period, periods=math.ceil(seconds / period))


def main() -> None:
    template = Path("template.yaml")
    try:
        template.write_text(updated(template.read_text(), Path("pipelines")))
    except UsageError as error:
        sys.exit(f"{error}\ntemplate.yaml was not changed.")


if __name__ == "__main__":
    main()
