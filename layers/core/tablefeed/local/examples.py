"""The example pipelines on the local stack, with a sample server for each of their sources."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tablefeed.aws.clients import client
from tablefeed.aws.receipts import recent_receipts
from tablefeed.errors import PassingError, RunError
from tablefeed.local.cloud import EXAMPLES, LocalCloud, local_cloud
from tablefeed.local.sample_api import sample_api
from tablefeed.local.sftp_server import sftp_server
from tablefeed.pipeline.model import Pipeline
from tablefeed.report import Report

SAMPLES = EXAMPLES / "samples"


@contextmanager
def example_cloud(database_url: str, samples: Path = SAMPLES) -> Iterator[LocalCloud]:
    with sample_api(samples) as api, sftp_server(samples) as account:
        environment = {
            "BATCH_API_URL": f"{api}/courses",
            "COURSES_BASE64_URL": f"{api}/courses-base64",
            "POLICIES_URL": f"{api}/policies",
            "POLICY_HOLDERS_URL": f"{api}/holders",
            "ALBUMS_API_URL": api,
            "MEMBERS_HOST": account.host,
            "MEMBERS_PORT": str(account.port),
            "MEMBERS_HOST_KEY": account.host_key,
            "MEMBERS_USER": account.user,
        }
        with local_cloud(database_url, environment=environment) as cloud:
            secrets = client("secretsmanager")
            secret = secrets.create_secret(Name="members-password", SecretString=account.password)
            try:
                yield cloud
            finally:  # moto's state outlives its server
                secrets.delete_secret(SecretId=secret["ARN"], ForceDeleteWithoutRecovery=True)


def run_example(cloud: LocalCloud, pipeline: Pipeline, samples: Path = SAMPLES) -> Report:
    """Starts a batch as AWS would, gives its S3 event to load, and reads the receipt."""
    if pipeline.inbox_sources:
        sample = samples / f"{pipeline.name}.csv"
        cloud.drop(pipeline.name, sample.name, sample.read_bytes())
    else:
        with suppress(PassingError):  # extract has saved the error in the bucket, and load will log it
            cloud.extract(pipeline.name)
    cloud.pump()
    receipts = recent_receipts(cloud.bucket, pipeline.name, limit=1)
    if not receipts:
        raise RunError(f"The load function stopped on {pipeline.name} and left no receipt.")
    return receipts[0]
