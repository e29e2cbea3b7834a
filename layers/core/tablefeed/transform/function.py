"""Loads a pipeline's Python function, and reports its errors with the line in the user's own file."""

import ast
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import extract_tb
from typing import Any

from tablefeed.errors import RunError, TablefeedError, UsageError
from tablefeed.pipeline.model import Pipeline


class Function:
    def __init__(self, pipeline: Pipeline) -> None:
        self.name = pipeline.transform or ""
        file, _, function_name = self.name.rpartition(":")
        self._path = (pipeline.folder / file).resolve()
        self._folder = pipeline.folder.resolve()
        spec = importlib.util.spec_from_file_location(f"tablefeed_transform_{self._path.stem}", self._path)
        assert spec
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        with self.reporting_errors(UsageError):
            # Compiled from the source each time, since cached bytecode misses a quick edit of the same length.
            self._source = self._path.read_bytes()
            exec(compile(self._source, self._path, "exec", dont_inherit=True), module.__dict__)
        function = getattr(module, function_name, None)
        if not callable(function):
            raise UsageError(f"{file} has no function {function_name}.")
        self.call: Callable[..., Any] = function
        self.parameters = inspect.signature(function).parameters

    def arguments(self, sources: list[str], variables: list[str]) -> list[str]:
        """The names to pass. A function takes the sources that it names, and may name variables too."""
        kinds = inspect.Parameter
        starred = (kinds.VAR_KEYWORD, kinds.VAR_POSITIONAL)
        named = {name: each for name, each in self.parameters.items() if each.kind not in starred}
        for name, parameter in named.items():
            if name not in (*sources, *variables) and parameter.default is kinds.empty:
                raise UsageError(
                    f"{self.name} takes the argument {name}, and there is no such source or variable. "
                    f"The sources are {', '.join(sources)}."
                )
        takes_all = any(parameter.kind is kinds.VAR_KEYWORD for parameter in self.parameters.values())
        taken = [name for name in sources if takes_all or name in named]
        return taken + [name for name in variables if name in named and name not in sources]

    def annotation(self, argument: str) -> str:
        annotation = self.parameters[argument].annotation if argument in self.parameters else ""
        return annotation if isinstance(annotation, str) else getattr(annotation, "__name__", "")

    def output_names(self) -> set[str] | None:
        """The outputs' names, if every `return` is a dict literal. Otherwise None: only a call will tell."""
        name = getattr(self.call, "__name__", None)
        statements = ast.parse(self._source).body
        definitions = [n for n in statements if isinstance(n, ast.FunctionDef) and n.name == name]
        if len(definitions) != 1 or definitions[0].decorator_list:
            return None
        returned = [node.value for node in _own_nodes(definitions[0]) if isinstance(node, ast.Return)]
        keys = [key for value in returned for key in (value.keys if isinstance(value, ast.Dict) else [None])]
        constants = [str(key.value) for key in keys if isinstance(key, ast.Constant)]
        return set(constants) if keys and len(constants) == len(keys) else None

    @contextmanager
    def reporting_errors(self, kind: type[TablefeedError] = RunError) -> Iterator[None]:
        sys.path.insert(0, str(self._folder))  # so that it can import the files beside it
        try:
            yield
        except TablefeedError:
            raise
        except (Exception, SystemExit) as error:
            frames = [f for f in extract_tb(error.__traceback__) if self._is_users(Path(f.filename))]
            place, code = self.name, ""
            if frames:
                place = f"{Path(frames[-1].filename).name}, line {frames[-1].lineno}"
                code = f"\n    {frames[-1].line}"
            elif isinstance(error, SyntaxError):
                place = f"{self._path.name}, line {error.lineno}"
            if isinstance(error, ModuleNotFoundError):
                code += "\nInstall it here, and list it in pipelines/requirements.txt for the stack."
            raise kind(f"{place}: {type(error).__name__}: {str(error)[:500]}{code}") from error
        finally:
            sys.path.remove(str(self._folder))

    def _is_users(self, path: Path) -> bool:
        return path == self._path or (path.is_relative_to(self._folder) and "site-packages" not in path.parts)


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield child
            yield from _own_nodes(child)
