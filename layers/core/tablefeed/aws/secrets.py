"""Values from Secrets Manager and from Systems Manager's Parameter Store."""

from tablefeed.aws.clients import calling, client


def read_secret(kind: str, name: str) -> str:
    """`kind` is secret or ssm. Nothing is cached, so a rotated value takes effect on the next run."""
    from aws_lambda_powertools.utilities import parameters

    with calling(f"read the {'parameter' if kind == 'ssm' else 'secret'} {name}"):
        try:
            if kind == "ssm":
                value = parameters.SSMProvider(boto3_client=client("ssm")).get(name, decrypt=True)
            else:
                value = parameters.SecretsProvider(boto3_client=client("secretsmanager")).get(name)
        except parameters.GetParameterError as error:
            # Powertools keeps only the text of AWS's error, and `calling` needs its code.
            raise error.__context__ or error from None
    return value.decode() if isinstance(value, bytes) else str(value)
