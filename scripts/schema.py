"""Writes docs/pipeline.schema.json, the JSON Schema that editors check pipeline files against."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import ModelSchema

from tablefeed.pipeline.model import Pipeline
from tablefeed.pipeline.settings import Section

SCHEMA_FILE = Path("docs/pipeline.schema.json")


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False  # it would only repeat the key

    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        """Describes each key with its docstring. Pydantic could, but it would read them on every cold start."""
        generated, section = super().model_schema(schema), schema["cls"]
        for base in reversed([base for base in section.__mro__ if issubclass(base, Section)]):
            for name, text in _docstrings(base):
                if field := section.model_fields.get(name):
                    generated["properties"][field.alias or name]["description"] = text
        return generated


def _docstrings(section: type[Section]) -> Iterator[tuple[str, str]]:
    module = ast.parse(Path(inspect.getfile(section)).read_text(encoding="utf-8"))
    bodies = [
        node.body for node in module.body if isinstance(node, ast.ClassDef) and node.name == section.__name__
    ]
    for statement, following in pairwise(bodies[0] if bodies else []):
        match statement, following:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                yield name, inspect.cleandoc(text)


def schema_text() -> str:
    schema = Pipeline.model_json_schema(schema_generator=_ForEditors)
    heading = {"$schema": _ForEditors.schema_dialect, "title": "tablefeed pipeline"}
    return json.dumps(heading | schema | heading, indent=1, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    SCHEMA_FILE.write_text(schema_text(), encoding="utf-8")
