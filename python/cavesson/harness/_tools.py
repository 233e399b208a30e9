"""A harness's own tools: declaring them, and answering their calls."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, overload

from .. import abi
from . import _check, _functions, _state
from ._errors import EffectError, ToolError
from ._tool_events import ToolCall

if TYPE_CHECKING:
    from ._signature import Signature

F = TypeVar("F", bound=Callable[..., object])


class Tool:
    """A function that a model can call. Its signature and docstring give what is not passed here.

    Wherever a tool is wanted, the function itself will do. A Tool is for giving it another name, description or schema.
    """

    def __init__(
        self,
        function: Callable[..., object],
        *,
        name: str | None = None,
        description: str | None = None,
        schema: Mapping[str, object] | None = None,
    ) -> None:
        from ._signature import Signature  # slow to import, and only a harness with tools needs it

        if not callable(function):
            raise _check.wrong_type("a tool", "a function", function, "its signature and docstring give the schema")
        self.name = _check.text("a tool's name", getattr(function, "__name__", "") if name is None else name)
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.name):
            raise ValueError(f"a tool is named {self.name!r}; pass name= with 1 to 64 letters, digits, _ and -")
        if schema is not None and (not isinstance(schema, Mapping) or schema.get("type") != "object"):
            raise ValueError('a tool\'s schema must be a dict with "type": "object"; leave it out to use the signature')
        self._function = function
        self._signature: Signature = Signature(function, typed=schema is None)
        self.description = self._signature.description if description is None else description
        self.schema = self._signature.schema if schema is None else dict(schema)
        takes_nothing = self.schema == {"type": "object", "properties": {}}  # the ABI's empty schema
        encoded = "" if takes_nothing else json.dumps(self.schema, ensure_ascii=False, separators=(",", ":"))
        self._definition = abi.Tool(self.name, _check.text("a tool's description", self.description), encoded)
        _functions.prepare(function)

    def _run(self, call: abi.ToolCall, event: ToolCall | None) -> abi.ToolResult:
        try:
            arguments = self._signature.bind(call.raw_arguments, event)
            returned = _functions.finish(self._function(**arguments))
        except (ToolError, EffectError) as error:
            return abi.ToolResult(call.id, str(error), is_error=True)
        if event is not None and event._settled():
            return abi.ToolResult(call.id)
        return abi.ToolResult(call.id, self._signature.to_output(returned))

    def _answer(self, event: ToolCall) -> None:
        result = self._run(event.call, event)
        if result.is_error:
            event.deny(result.output)
        elif not event._settled():
            event.answer(result.output)


ToolLike = Tool | Callable[..., object]

_decorated: dict[object, Tool] = {}


@overload
def tool(function: F, /) -> F: ...


@overload
def tool(
    *,
    name: str | None = None,
    description: str | None = None,
    schema: Mapping[str, object] | None = None,
    offered: bool = True,
) -> Callable[[F], F]: ...


def tool(function: Any = None, /, *, offered: bool = True, **options: Any) -> Any:
    """Offer the model a function as a tool. Its signature gives the schema, and its docstring the description.

    The function gets the call after any before_tool hooks, unless its arguments do not fit: then the model is told.
    It returns text, or a value to send as JSON. A parameter of type `ToolCall` gets the event.
    With `offered=False`, the model does not see it until `Start.define_tool` or `ModelRequest.set_tools` names it.
    """
    if _state.sealed:
        raise RuntimeError(
            "harness.tool does not work inside a hook; move it to the top level of the file, with offered=False if "
            "only start.define_tool or request.set_tools should offer it"
        )
    if function is not None and not callable(function):
        raise TypeError('write @harness.tool above a function; options go by keyword, as in @harness.tool(name="x")')
    for option in options:
        _check.choice("each option of harness.tool", option, ("name", "description", "schema", "offered"))

    def declare(function: F) -> F:
        declared = _decorated[function] = Tool(function, **options)
        _state.handlers.setdefault("before_tool", [])
        if offered:
            _state.declared_tools[declared.name] = _state.episode_tools[declared.name] = offer(declared)
        return function

    return declare if function is None else declare(function)


def as_tool(value: Any) -> Tool:
    if isinstance(value, Tool):
        return value
    known = _decorated.get(value) if callable(value) else None
    return known or Tool(value)


def offer(value: object) -> Tool:
    """Have before_tool answer the calls to a tool that the agent's model is about to be offered."""
    offered = as_tool(value)
    if offered.name in _state.episode_tools:
        raise ValueError(
            f"there is already a tool named {offered.name!r}; rename one, or declare it with "
            "@harness.tool(offered=False) if only a hook should offer it"
        )
    if "before_tool" not in _state.handlers:
        raise RuntimeError(
            f"nothing would answer calls to {offered.name!r}; declare it at the top level of the file with "
            "@harness.tool(offered=False), or register a before_tool hook"
        )
    _state.answered_tools[offered.name] = offered
    return offered


def run_tool(call: abi.ToolCall, tools: Iterable[ToolLike]) -> abi.ToolResult:
    """Run one of a side call's tool calls. An unknown tool, or arguments that do not fit, give an error result."""
    _check.instance("the call", call, abi.ToolCall, "one of the tool_calls that harness.call_model returned")
    by_name = {tool.name: tool for tool in map(as_tool, _check.items("tools", tools))}
    if call.name not in by_name:
        return abi.ToolResult(call.id, f"There is no tool {call.name!r}. Use one of: {', '.join(by_name)}.", True)
    return by_name[call.name]._run(call, None)
