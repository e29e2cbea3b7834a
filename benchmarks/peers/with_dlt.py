"""dlt as its performance guide advises: Arrow batches, the parquet loader over ADBC, and no compression.

Arguments: database URL, file, mode, transform. For the file `courses`, the last is a count of runs to time.
"""

import csv
import io
import json
import os
import sys
import time

STARTED = time.perf_counter()
os.environ.update(
    RUNTIME__DLTHUB_TELEMETRY="false",
    RUNTIME__LOG_LEVEL="ERROR",
    DATA_WRITER__DISABLE_COMPRESSION="true",
    DATA_WRITER__BUFFER_MAX_ITEMS="100000",
    DATA_WRITER__FILE_MAX_ITEMS="250000",  # several files, so that they load in parallel
    NORMALIZE__WORKERS="2" if sys.argv[-1] == "rows" else "1",  # Arrow leaves it nothing to do
    LOAD__DELETE_COMPLETED_JOBS="true",
)

import dlt  # noqa: E402

from benchmarks.transforms import tidy  # noqa: E402


def batches(file, transform):
    import pyarrow as pa
    import pyarrow.compute as pc

    types = {
        "age": pa.int32(),
        "balance": pa.decimal128(12, 2),
        "joined": pa.date32(),
        "seen_at": pa.timestamp("us"),
    }
    if file.endswith(".parquet"):
        import pyarrow.parquet

        found = pyarrow.parquet.ParquetFile(file).iter_batches(250_000)
    elif file.endswith(".jsonl"):
        import pyarrow.json

        exact = pyarrow.json.ParseOptions(pa.schema(types | {"joined": pa.string()}))
        found = pyarrow.json.open_json(file, pyarrow.json.ReadOptions(block_size=2**25), exact)
    else:
        import pyarrow.csv

        converting = pyarrow.csv.ConvertOptions(column_types=types, strings_can_be_null=True)
        found = pyarrow.csv.open_csv(
            file, pyarrow.csv.ReadOptions(block_size=2**24), convert_options=converting
        )
    changes = {"joined": lambda column: column.cast(pa.date32())}
    if transform == "sql":
        changes |= {"first_name": pc.utf8_upper, "last_name": pc.utf8_upper, "email": pc.utf8_lower}
    for batch in found:
        for name, change in changes.items():
            batch = batch.set_column(batch.schema.get_field_index(name), name, change(batch[name]))
        if transform == "rows":
            yield batch.to_pylist()
            continue
        if transform == "arrow rows":  # by hand, since dlt normalises plain dicts far more slowly
            batch = pa.RecordBatch.from_pylist(list(map(tidy, batch.to_pylist())), batch.schema)
        yield batch


def courses(reply):
    yield from csv.DictReader(io.StringIO(json.loads(reply)["message"]), skipinitialspace=True)


def main(url, file, mode, transform):
    pipeline = dlt.pipeline(
        "bench", "dlt-state", destination=dlt.destinations.postgres(url), dataset_name="dlt"
    )
    if mode == "courses":
        kinds = {
            "total_enrolled": "bigint",
            "total_completed": "bigint",
            "completion_rate": "decimal",
            "time_spent": "bigint",
        }
        columns = {name: {"data_type": kind} for name, kind in kinds.items()}
        started = STARTED  # the first run includes the imports, as the handler's first call does
        for _ in range(int(transform)):
            with open(file) as reply:  # noqa: PTH123
                pipeline.run(
                    courses(reply.read()),
                    table_name="etl_table",
                    write_disposition="replace",
                    columns=columns,
                )
            print(time.perf_counter() - started)
            started = time.perf_counter()
        return
    resource = dlt.resource(batches(file, transform), name="loaded")
    pipeline.run(
        resource.add_map(tidy) if transform == "rows" else resource,
        table_name="loaded",
        write_disposition="merge" if mode == "upsert" else "replace",
        primary_key="id" if mode == "upsert" else None,
        columns={
            "seen_at": {"data_type": "timestamp", "timezone": False},
            "balance": {"data_type": "decimal", "precision": 12, "scale": 2},
        },
        loader_file_format="csv" if transform == "rows" else "parquet",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
