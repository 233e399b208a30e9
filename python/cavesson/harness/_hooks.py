"""Declaring a harness's hooks and effects."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from types import FunctionType
from typing import Any, Literal, TypeVar

from .. import abi
from . import _check, _functions, _state
from ._model_events import ModelReply, ModelRequest
from ._start import Start
from ._stop import Learn, Stop
from ._tool_events import ToolCall, ToolResult

E = TypeVar("E")
Handler = Callable[[E], Awaitable[None] | None]

_NO_FUNCTION: Any = None  # a default, so that `@harness.on_start()` gets our message and not Python's


def on_start(function: Handler[Start] = _NO_FUNCTION) -> Handler[Start]:
    """Run a function once, before the agent starts."""
    return _register("start", "on_start", function)


def before_model(function: Handler[ModelRequest] = _NO_FUNCTION) -> Handler[ModelRequest]:
    """Run a function before each of the agent's model calls."""
    return _register("before_model", "before_model", function)


def after_model(function: Handler[ModelReply] = _NO_FUNCTION) -> Handler[ModelReply]:
    """Run a function after each of the agent's model calls, before the agent sees the reply."""
    return _register("after_model", "after_model", function)


def before_tool(function: Handler[ToolCall] = _NO_FUNCTION) -> Handler[ToolCall]:
    """Run a function before each tool call."""
    return _register("before_tool", "before_tool", function)


def after_tool(function: Handler[ToolResult] = _NO_FUNCTION) -> Handler[ToolResult]:
    """Run a function after each tool call that the agent ran: not one that was denied or answered."""
    return _register("after_tool", "after_tool", function)


def on_stop(function: Handler[Stop] = _NO_FUNCTION) -> Handler[Stop]:
    """Run a function when the agent wants to finish."""
    return _register("stop", "on_stop", function)


def on_learn(function: Handler[Learn] = _NO_FUNCTION) -> Handler[Learn]:
    """Run a function on each batch of training tasks, before a run's trials.

    Each batch gets a fresh copy of the harness, so only `Learn.memory` carries over.
    """
    return _register("learn", "on_learn", function)


def needs(*effects: Literal["exec", "model", "attempt", "files", "agent"]) -> None:
    """Declare the effects that the harness uses. The operator must grant them, with --grant."""
    _state.check_unsealed("harness.needs")
    for effect in effects:
        known = _check.choice("each argument of harness.needs", effect, abi.EFFECT_NAMES[1:])
        if known not in _state.effects:
            _state.effects.append(known)


def name(name: str) -> None:
    """Set what the module calls itself. Runs name a harness after its file or folder all the same."""
    _state.check_unsealed("harness.name")
    _state.name = _check.text("the name", name)


def _register(hook: abi.Hook, decorator: str, function: Handler[E]) -> Handler[E]:
    _state.check_unsealed(f"harness.{decorator}")
    if not callable(function):
        raise TypeError(f"write @harness.{decorator} above a function, without parentheses or arguments")
    if isinstance(function, FunctionType) and not _takes_one_argument(function):
        raise TypeError(
            f"{_functions.describe(function)} must take one argument, the event; "
            "for a method, register it from an instance, as in " + f"harness.{decorator}(instance.method)"
        )
    _functions.prepare(function)
    _state.handlers.setdefault(hook, []).append(function)
    return function


def _takes_one_argument(function: FunctionType) -> bool:
    positional = function.__code__.co_argcount
    required = positional - len(function.__defaults__ or ())
    return required <= 1 and (positional >= 1 or bool(function.__code__.co_flags & _functions.TAKES_STAR_ARGS))
