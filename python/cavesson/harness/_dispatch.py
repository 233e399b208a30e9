"""The two functions that the guest's runtime calls. An exception that leaves them is the harness's fault."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from .. import abi
from ..abi import wire
from . import _functions, _state
from ._event import MAIN_CONVERSATION, Event
from ._model_events import History, ModelReply, ModelRequest
from ._start import Start
from ._stop import Learn, Stop
from ._tool_events import ToolCall, ToolResult

# For each hook: its event, the decoder of its part of an abi.Event, and advice for a handler that returns a value.
_HOOKS: dict[abi.Hook, tuple[type[Event], Callable[[bytes], object], str]] = {
    "start": (Start, abi.Start.decode, "start.append_system(text)"),
    "before_model": (ModelRequest, abi.BeforeModel.decode, "request.append(text)"),
    "after_model": (ModelReply, abi.AfterModel.decode, "reply.retry(text) or reply.replace_text(text)"),
    "before_tool": (ToolCall, abi.ToolCall.decode, "call.deny(reason) or call.rewrite(command)"),
    "after_tool": (ToolResult, abi.AfterTool.decode, "result.replace(output)"),
    "stop": (Stop, abi.Stop.decode, "stop.continue_with(text)"),
    "learn": (Learn, abi.Learn.decode, "learn.keep(memory)"),
}

# A hook's part has the same tag in an Event and in a Decision: its field number is the hook's own plus 15.
_TAGS = {hook: wire.number(b"", (abi.HOOK_NAMES.index(hook) + 15) << 3 | 2) for hook in _HOOKS}

# The hooks that fire often, by an event's first field, the main conversation's field, and the tag after that.
_CONVERSATION_TAG = 6 << 3 | 2
_FREQUENT: dict[bytes, abi.Hook] = {
    abi.Event(hook, conversation=MAIN_CONVERSATION).encode() + _TAGS[hook]: hook
    for hook in ("before_model", "after_model", "before_tool", "after_tool")
}

_histories: defaultdict[str, History] = defaultdict(History)


def describe() -> bytes:
    """Return the Manifest. Nothing can be declared afterwards."""
    if not _state.handlers:
        raise RuntimeError(
            "the harness registers no hook; put a decorator such as @harness.on_start or @harness.tool above a "
            'function, at the top level and not under if __name__ == "__main__"'
        )
    _state.sealed = True
    tools = [tool._definition for tool in _state.declared_tools.values()]
    return abi.Manifest(abi.REVISION, _state.name, _state.handlers, tools, _state.effects).encode()


def fire(encoded: bytes) -> bytes:
    """Run the handlers of an Event's hook, and return their Decision."""
    # Decoding the fields that all events have would cost more than the rest of a small hook, so look for their end.
    # The host writes fields in order, and always a conversation. Before that there are only varints, in which the
    # conversation's tag can be a last byte. But then a tag follows, and the length of "main" is no valid tag.
    at = encoded.find(_CONVERSATION_TAG)
    hook = _FREQUENT.get(encoded[:2] + encoded[at : at + 8])
    if hook:
        size, at = wire.read_varint(encoded, at + 8)
        kind, decode, _ = _HOOKS[hook]
        event: Any = kind(encoded, decode(encoded[at : at + size]))
        conversation = MAIN_CONVERSATION
    else:
        whole = abi.Event.decode(encoded)
        hook, conversation = whole.hook, whole.conversation
        kind, decode, _ = _HOOKS[hook]
        event = kind(encoded, getattr(whole, hook) or decode(b""))
        event._decoded = whole
    if kind is ModelRequest:
        event._history = _histories[conversation]
        event._history.unread.append(event._told)

    _state.event = event
    try:
        for handler in _state.handlers.get(hook, ()):
            returned = handler(event)
            if returned is not None:
                _finish_handler(hook, handler, returned)
            if kind is ToolCall and event._settled():
                break
        else:
            if kind is ToolCall and event._told.name in _state.answered_tools:
                _state.answered_tools[event._told.name]._answer(event)
    except AttributeError as error:
        _list_attributes(error)
        raise
    except TypeError as error:
        if "can't be awaited" in str(error):
            error.args = (f"{error}; remove await, since no function or method of the SDK is async",)
        raise

    decision: bytes = event._decision
    return decision if event._part is None else decision + wire.span(_TAGS[hook], event._part.encode())


def _finish_handler(hook: abi.Hook, handler: object, returned: object) -> None:
    returned = _functions.finish(returned)
    if returned is not None:
        raise TypeError(
            f"{_functions.describe(handler)} returned a {type(returned).__name__}, which decides nothing; "
            f"call a method of the event, such as {_HOOKS[hook][2]}, and return None"
        )


def _list_attributes(error: AttributeError) -> None:
    """Add the names that do exist to an error about a name that one of the SDK's objects lacks."""
    if isinstance(error.obj, (Event, wire.Frozen)) and error.name and not hasattr(type(error.obj), error.name):
        names = [name for name in dir(error.obj) if name[0] != "_" and name not in ("encode", "decode")]
        error.args = (f"{type(error.obj).__name__} has no {error.name!r}; use one of {', '.join(names)}",)
