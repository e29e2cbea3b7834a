"""Builds the layer or one function for `sam build`, from Linux wheels and with no Docker."""

import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import urllib.request
from collections.abc import Sequence
from pathlib import Path

from scripts.template import updated
from tablefeed.errors import UsageError

LAMBDA_LIMIT_BYTES = 250 * 2**20  # a function and its layers, unzipped
RDS_CERTIFICATES = "https://truststore.pki.rds.amazonaws.com/global/global-bundle.pem"
AWS_SERVICES = ("s3", "rds", "secretsmanager", "ssm", "sts")

_FOR_LAMBDA = ("--python-version=3.13", "--python-platform=x86_64-manylinux_2_28", "--only-binary=:all:")
_NOT_SHIPPED = ("__pycache__", ".*")


def build_layer(artifact: Path) -> None:
    template = Path("template.yaml").read_text()
    if updated(template, Path("pipelines")) != template:
        raise UsageError(
            "template.yaml is behind pipelines/, so its schedules may be wrong. Run  make template"
        )
    _add_certificates(artifact / "database-ca.pem")
    packages = artifact / "python"
    _install(_pins_of("layer"), packages)
    _keep_used_services(packages / "botocore" / "data")
    ignored = shutil.ignore_patterns(*_NOT_SHIPPED, "cli", "local")
    shutil.copytree("layers/core/tablefeed", packages / "tablefeed", ignore=ignored)
    _compile(packages, "/opt/python")


def _keep_used_services(data: Path) -> None:
    """The others' models take room, and their endpoints are parsed at every cold start."""
    for service in data.iterdir():
        if service.is_dir() and service.name not in AWS_SERVICES:
            shutil.rmtree(service)
    endpoints = json.loads((data / "endpoints.json").read_bytes())
    for partition in endpoints["partitions"]:
        partition["services"] = {k: v for k, v in partition["services"].items() if k in AWS_SERVICES}
    (data / "endpoints.json").write_text(json.dumps(endpoints))


def build_function(name: str, artifact: Path) -> None:
    shutil.copy(f"functions/{name}/app.py", artifact)
    if name != "setup":
        layer = _pins_of("layer")
        # pgpq declares pyarrow, which is 160 MB, and works without it.
        own = _pins_of(name, "--no-emit-package=pyarrow")
        if name == "load":
            own |= _transform_pins(layer | own)
        _install(own - layer, artifact)
        shutil.copytree("pipelines", artifact / "pipelines", ignore=shutil.ignore_patterns(*_NOT_SHIPPED))
    _compile(artifact, "/var/task")
    # SAM builds a function's layers first, in a folder beside it.
    check_size(artifact, artifact.with_name("CoreLayer"))


def check_size(function: Path, layer: Path) -> None:
    sizes = {entry.name: _size(entry) for entry in function.iterdir()}
    total = sum(sizes.values()) + _size(layer)
    if total > LAMBDA_LIMIT_BYTES:
        largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:5]
        raise UsageError(
            f"{function.name} is {total / 2**20:.0f} MB with its layer, and Lambda allows "
            f"{LAMBDA_LIMIT_BYTES // 2**20}. Its largest parts: "
            f"{', '.join(f'{name} {sizes[name] / 2**20:.0f} MB' for name in largest)}. "
            "Remove a package from pipelines/requirements.txt, or a file from pipelines/."
        )


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def _pins_of(group: str, *options: str) -> set[str]:
    return _resolve(f"--group={group}", "--constraints=constraints.txt", *options)


def _transform_pins(shipped: set[str]) -> set[str]:
    """The user's packages may have any version that agrees with what tablefeed ships."""
    requirements = Path("pipelines/requirements.txt")
    return _resolve(str(requirements), "--constraints=-", stdin=shipped) if requirements.exists() else set()


def _resolve(*arguments: str, stdin: set[str] | None = None) -> set[str]:
    return set(_uv(["compile", "--no-header", "--no-annotate", *arguments], stdin or set()).splitlines())


def _install(pins: set[str], folder: Path) -> None:
    _uv(["install", "--no-deps", "--link-mode=copy", f"--target={folder}", "--requirements=-"], pins)
    # Packages' own tests are a fifth of the limit once pandas is in.
    for unused in [folder / "bin", *folder.glob("*/**/tests")]:
        shutil.rmtree(unused, ignore_errors=True)


def _uv(arguments: Sequence[str], stdin: set[str]) -> str:
    command = [sys.executable, "-m", "uv", "pip", *arguments, *_FOR_LAMBDA, f"--python={_python()}"]
    done = subprocess.run(command, input="\n".join(sorted(stdin)), capture_output=True, text=True)
    if done.returncode:
        raise UsageError(f"Packages for Lambda could not be installed:\n{done.stderr}")
    return done.stdout


def _compile(folder: Path, deployed_at: str) -> None:
    """Lambda cannot cache bytecode, and SAM resets file times, so it is shipped and never checked."""
    options = ["-q", "-f", "-j0", "--invalidation-mode=unchecked-hash", "-s", str(folder), "-p", deployed_at]
    done = subprocess.run(
        [_python(), "-m", "compileall", *options, str(folder)], capture_output=True, text=True
    )
    # A package may hold files that are never imported and do not compile. A pipeline's transform may not.
    if re.search(rf"Error compiling '{re.escape(str(folder))}/(pipelines|tablefeed)/", done.stdout):
        raise UsageError(done.stdout)


def _python() -> str:
    return os.environ["LAMBDA_PYTHON"]


def _add_certificates(bundle: Path) -> None:
    given = os.environ.get("DATABASE_CA_BUNDLE")
    try:
        if given:
            shutil.copyfile(given, bundle)
        else:
            with urllib.request.urlopen(RDS_CERTIFICATES, timeout=30) as reply:
                bundle.write_bytes(reply.read())
        ssl.create_default_context(cafile=bundle)
    except OSError as error:
        raise UsageError(
            f"The database's root certificates could not be read from {given or RDS_CERTIFICATES} ({error}). "
            "Set DATABASE_CA_BUNDLE to a PEM file that holds them."
        ) from error


def main(resource: str, artifact: Path) -> None:
    try:
        if resource == "CoreLayer":
            build_layer(artifact)
        else:
            build_function(resource.removesuffix("Function").lower(), artifact)
    except UsageError as error:
        sys.exit(f"\n{error}\nThe build stopped.")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).resolve())
