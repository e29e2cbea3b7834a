"""Keeps Postgres and a stand-in for AWS running at the addresses in events/env.json, for sam local invoke."""

import asyncio
import json
import signal
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from tablefeed.aws.clients import s3
from tablefeed.local.cloud import local_cloud
from tablefeed.local.postgres import private_postgres
from tablefeed.postgres.session import Database


async def _pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while block := await reader.read(2**16):
            writer.write(block)
            await writer.drain()
    writer.close()


async def _relay(port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    server_reader, server_writer = await asyncio.open_connection("127.0.0.1", port)
    await asyncio.gather(_pipe(reader, server_writer), _pipe(server_reader, writer))


async def _serve(address: str, ports: dict[int, int], ready: str) -> None:
    """The servers take free ports on loopback. A container needs fixed ones, at an address it can reach."""
    for fixed, actual in ports.items():
        try:
            await asyncio.start_server(partial(_relay, actual), address, fixed)
        except OSError as error:
            sys.exit(
                f"{address}, port {fixed}: {error.strerror}. Free the port, or change it in events/env.json."
            )
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    print(ready, flush=True)
    await stopped.wait()


def main(address: str = "127.0.0.1") -> None:
    env = json.loads(Path("events/env.json").read_text())["Parameters"]
    wanted, bucket = Database.from_url(env["TABLEFEED_DATABASE_URL"]), env["TABLEFEED_BUCKET"]
    with private_postgres() as postgres, local_cloud(postgres.url, name=bucket) as cloud:
        with Database.from_url(postgres.url).connect() as connection:
            connection.run(f"create role {wanted.user} login password '{wanted.password}'")
            connection.run(f"create database {wanted.name} owner {wanted.user}")
        # A public object plays the course API.
        reply = Path("events/courses-reply.json").read_bytes()
        s3().put_object(Bucket=bucket, Key="samples/courses.json", Body=reply, ACL="public-read")
        ports = {wanted.port: postgres.port, _port(env["AWS_ENDPOINT_URL"]): _port(cloud.endpoint)}
        url = f"postgresql://{wanted.user}:{wanted.password}@{address}:{wanted.port}/{wanted.name}"
        ready = (
            "Ready. Ctrl-C stops it and discards its data. After  make build , run:\n"
            "  sam local invoke ExtractFunction --event events/schedule.json\n"
            "  sam local invoke LoadFunction --event events/sqs.json\n"
            f"  psql {url} -c 'table etl_table'"
        )
        asyncio.run(_serve(address, ports, ready))


def _port(url: str) -> int:
    return urlsplit(url).port or 80


if __name__ == "__main__":
    main(*sys.argv[1:])
