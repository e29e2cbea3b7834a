import pytest
from pydantic import TypeAdapter, ValidationError

from tablefeed.pipeline.schedule import Schedule

validate = TypeAdapter(Schedule).validate_python


@pytest.mark.parametrize(
    "expression",
    [
        "rate(1 hour)",
        "rate(15 minutes)",
        "cron(0 6 * * ? *)",
        "cron(0/15 8-17 ? * MON-FRI *)",
        "cron(*/5 22-2 1,15 jan,JUL ? 2027-2030)",
        "cron(15 10 ? * 6L *)",
        "cron(0 0 ? * TUE#2 *)",
        "cron(0 0 L * ? *)",
        "cron(0 0 3W * ? *)",
        "at(2027-03-01T06:00:00)",
    ],
)
def test_valid(expression):
    assert validate(expression) == expression


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("hourly", "write rate"),
        ("rate(0 hours)", "whole number"),
        ("rate(30 seconds)", "whole number"),
        ("cron(0 6 * * *)", "six fields"),
        ("cron(0 6 * * * *)", "for either"),
        ("cron(0 6 ? * ? *)", "for either"),
        ("cron(60 6 * * ? *)", "minute takes 0 to 59"),
        ("cron(0/0 6 * * ? *)", "minute takes"),
        ("cron(0 ? * * ? *)", "hour takes"),
        ("cron(0 6 ? * 0 *)", "day of the week takes 1 to 7 or SUN to SAT"),
        ("cron(0 6 ? * 3#1,6#3 *)", "day of the week"),
        ("cron(0 6 1 MON ? *)", "month takes"),
        ("at(2027-02-30T06:00:00)", "real date"),
        ("at(2027-03-01T06:00:00Z)", "no zone"),
    ],
)
def test_invalid(expression, message):
    with pytest.raises(ValidationError, match=message):
        validate(expression)
