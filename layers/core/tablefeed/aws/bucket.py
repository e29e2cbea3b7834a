"""Reading and writing the stack's bucket."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qsl, quote, unquote, urlencode

from tablefeed.aws.clients import PARALLEL_TRANSFERS, calling, s3

# Above this size, a transfer in parallel ranges is faster despite its extra calls.
LARGE_BYTES = 32 * 2**20

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Address:
    """One version of one object. As text, it is a batch's location."""

    bucket: str
    key: str
    version: str | None = None
    sequence: str = ""  # the order of writes to the key; only the S3 event has it, so the location keeps it

    def __str__(self) -> str:
        details = {"version": self.version, "sequence": self.sequence}
        query = urlencode({name: value for name, value in details.items() if value})
        return f"s3://{self.bucket}/{quote(self.key)}{query and '?'}{query}"

    @classmethod
    def parse(cls, location: str) -> "Address":
        path, _, query = location.removeprefix("s3://").partition("?")
        bucket, _, key = path.partition("/")
        details = dict(parse_qsl(query))
        return cls(bucket, unquote(key), details.get("version"), details.get("sequence", ""))


@dataclass(frozen=True)
class Head:
    version: str | None
    etag: str
    time: datetime


@dataclass(frozen=True)
class Bucket:
    name: str

    def url(self, key: str) -> str:
        return f"s3://{self.name}/{key}"

    def key_in(self, url: str) -> str:
        return url.removeprefix(self.url(""))

    def head(self, key: str, version: str | None = None) -> Head:
        with calling(f"read {self.url(key)}"):
            return _head(s3().head_object(Bucket=self.name, Key=key, **_at(version)))

    def read(self, key: str, version: str | None = None) -> tuple[bytes, Head]:
        with calling(f"read {self.url(key)}"):
            reply = s3().get_object(Bucket=self.name, Key=key, **_at(version))
            return reply["Body"].read(), _head(reply)

    def write(self, key: str, content: bytes, **condition: Any) -> str:
        """Gives the new ETag. `condition` is IfMatch or IfNoneMatch."""
        with calling(f"write {self.url(key)}"):
            return s3().put_object(Bucket=self.name, Key=key, Body=content, **condition)["ETag"]

    def copy(self, source: str, key: str) -> None:
        with calling(f"copy {self.url(source)} to {self.url(key)}"):
            s3().copy_object(Bucket=self.name, Key=key, CopySource={"Bucket": self.name, "Key": source})

    def download(self, key: str, version: str | None, file: Path) -> Path:
        with calling(f"read {self.url(key)}"):
            reply = s3().get_object(Bucket=self.name, Key=key, **_at(version))
            with closing(reply["Body"]) as body:
                if reply["ContentLength"] <= LARGE_BYTES:
                    with file.open("wb") as local:
                        shutil.copyfileobj(body, local, 2**20)
                    return file
            from boto3.s3.transfer import TransferConfig

            # One range a connection: more would only add calls.
            ranges = TransferConfig(multipart_chunksize=reply["ContentLength"] // PARALLEL_TRANSFERS + 1)
            s3().download_file(self.name, key, str(file), _at(reply.get("VersionId")), Config=ranges)
            return file

    def upload(self, file: Path, key: str) -> str | None:
        """Gives the new version."""
        with calling(f"write {self.url(key)}"):
            if file.stat().st_size > LARGE_BYTES:
                s3().upload_file(str(file), self.name, key)
                return self.head(key).version
            with file.open("rb") as content:
                return s3().put_object(Bucket=self.name, Key=key, Body=content).get("VersionId")

    def keys(self, prefix: str, limit: int | None = None) -> Iterator[str]:
        """In ascending order, fetched as they are needed."""
        paging: Any = {"MaxItems": limit, "PageSize": limit and min(limit, 1000)}
        for page in self._pages(prefix, PaginationConfig=paging):
            yield from (entry["Key"] for entry in page.get("Contents", []))

    def folders(self, prefix: str) -> Iterator[str]:
        for page in self._pages(prefix, Delimiter="/"):
            yield from (entry["Prefix"][len(prefix) : -1] for entry in page.get("CommonPrefixes", []))

    def _pages(self, prefix: str, **options: Any) -> Iterator[Mapping[str, Any]]:
        with calling(f"list {self.url(prefix)}"):
            paginator = s3().get_paginator("list_objects_v2")
            yield from paginator.paginate(Bucket=self.name, Prefix=prefix, **options)


def in_parallel(transfer: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    s3()  # making a client is not thread-safe; using one is
    with ThreadPoolExecutor(PARALLEL_TRANSFERS) as pool:
        return list(pool.map(transfer, items))


def _at(version: str | None) -> dict[str, Any]:
    return {"VersionId": version} if version else {}


def _head(reply: Mapping[str, Any]) -> Head:
    return Head(reply.get("VersionId"), reply["ETag"], reply["LastModified"])
