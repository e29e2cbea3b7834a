import os
import shutil

import pytest

from tablefeed.local.cloud import EXAMPLES
from tablefeed.local.examples import SAMPLES, example_cloud, run_example
from tablefeed.pipeline.file import read_pipeline


@pytest.fixture
def samples(tmp_path):
    """A copy that a test may change. The files are old, so that SFTP need not wait for them to settle."""
    folder = shutil.copytree(SAMPLES, tmp_path / "samples")
    for file in folder.iterdir():
        os.utime(file, (0, 0))
    return folder


@pytest.fixture
def cloud(db, samples):
    with example_cloud(db.url, samples) as cloud:
        yield cloud


@pytest.fixture
def run(cloud, samples):
    """Takes one batch through both handlers, and gives its receipt."""
    return lambda name: run_example(cloud, read_pipeline(EXAMPLES / f"{name}.yaml"), samples)


def change(file, old, new):
    assert old.encode() in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))
