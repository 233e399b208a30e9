"""Reading a tool's schema and description from its function, and turning a call into that function's arguments."""

from __future__ import annotations

import functools
import inspect
import json
import re
from collections.abc import Callable
from typing import Any

from . import _functions, _schema
from ._errors import ToolError
from ._tool_events import ToolCall


class Signature:
    """What a tool's function takes and returns. Unless `typed` is false, each parameter needs a type."""

    def __init__(self, function: Callable[..., object], *, typed: bool) -> None:
        inner = function.func if isinstance(function, functools.partial) else function
        self._where = _functions.describe(inner)
        self.description, descriptions = parse_docstring(inspect.getdoc(inner) or "")
        hints = _schema.type_hints(inner)
        self._may_return_none = _schema.allows_none(hints.get("return"))
        self._event_parameter: str | None = None
        fields, takes_others = [], False
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                takes_others = True
            elif parameter.kind in (parameter.VAR_POSITIONAL, parameter.POSITIONAL_ONLY):
                raise TypeError(f"a model passes arguments by name; make {name} of {self._where} a plain parameter")
            elif hints.get(name) is ToolCall:
                self._event_parameter = name
            else:
                fields.append(self._field(parameter, hints, descriptions.get(name, ""), typed))
        self._shape = _schema.record(fields, dict, takes_others=takes_others)
        self.schema = self._shape.schema

    def _field(
        self, parameter: inspect.Parameter, hints: dict[str, Any], description: str, typed: bool
    ) -> _schema.Field:
        name, default = parameter.name, parameter.default
        if name in hints:
            annotation = hints[name]
        elif name == "self":
            raise TypeError(
                f"the tool {self._where} is a method; register it from an instance, as in harness.tool(instance.method)"
            )
        elif not typed:
            annotation = Any
        elif isinstance(default, (str, int, float)):
            annotation = type(default)
        else:
            raise TypeError(
                f"the parameter {name} of the tool {self._where} has no type; write one, as in `{name}: str`, "
                f"or `{name}: harness.ToolCall` to get the event"
            )
        try:
            shape = _schema.shape_of(annotation)
        except TypeError as error:
            raise TypeError(f"the parameter {name} of the tool {self._where}: {error}") from None
        return _schema.Field(name, shape, default is parameter.empty, default, description)

    def bind(self, raw_arguments: str, event: ToolCall | None) -> dict[str, Any]:
        """Return the function's arguments, or raise a ToolError that tells the model what to mend."""
        try:
            given = json.loads(raw_arguments.strip() or "{}")
        except (ValueError, RecursionError) as error:
            raise ToolError(f"The arguments are not valid JSON: {error}. Call the tool again.") from None
        try:
            arguments: dict[str, Any] = self._shape.convert(given, "")
        except _schema.Mismatch as error:
            raise ToolError(f"Invalid arguments: {error}. Call the tool again.") from None
        if self._event_parameter is not None:
            if event is None:
                raise TypeError(f"a side call has no event; remove the harness.ToolCall parameter of {self._where}")
            arguments[self._event_parameter] = event
        return arguments

    def to_output(self, returned: object) -> str:
        """Turn what the function returned into the text for the model."""
        if isinstance(returned, str):
            return returned
        if returned is None:
            if self._may_return_none:
                return "Done."
            raise TypeError(
                f"the tool {self._where} returned None; return the text that the model should get, "
                "or annotate it with `-> None`"
            )
        try:
            return json.dumps(returned, ensure_ascii=False, default=_schema.to_json)
        except TypeError as error:
            raise TypeError(f"the tool {self._where} must return text, or a value for JSON: {error}") from None


def parse_docstring(docstring: str) -> tuple[str, dict[str, str]]:
    """Split a docstring into the tool's description and its parameters', given under `Args:` or as `:param name:`."""
    descriptions: dict[str, str] = {}

    def take(entry: re.Match[str]) -> str:
        descriptions[entry["name"]] = " ".join(entry["text"].split())
        return ""

    def take_section(section: re.Match[str]) -> str:
        # An entry goes on for as long as the lines are indented further than its first.
        entry = r"(?m)^(?P<indent> +)(?P<name>\w+)(?: *\(.*?\))? *:(?P<text>.*(?:\n(?P=indent) +.*)*)\n?"
        return re.sub(entry, take, section["entries"])

    rest = re.sub(r"(?m)^(?:Args|Arguments|Parameters):\n(?P<entries>(?: +.*\n?|\n(?= ))+)", take_section, docstring)
    rest = re.sub(r"(?m)^:param (?:[^:\n]* )?(?P<name>\w+):(?P<text>.*(?:\n +.*)*)\n?", take, rest)
    return re.sub(r"\n{3,}", "\n\n", rest).strip(), descriptions
