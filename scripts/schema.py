"""Writes docs/pipeline.schema.json, the JSON Schema that editors check pipeline files against."""

import json
from pathlib import Path

from pydantic.json_schema import GenerateJsonSchema

from tablefeed.pipeline.model import Pipeline

SCHEMA_FILE = Path("docs/pipeline.schema.json")


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False  # it would only repeat the key


def schema_text() -> str:
    schema = Pipeline.model_json_schema(schema_generator=_ForEditors)
    heading = {"$schema": _ForEditors.schema_dialect, "title": "tablefeed pipeline"}
    return json.dumps(heading | schema | heading, indent=1, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    SCHEMA_FILE.write_text(schema_text(), encoding="utf-8")
