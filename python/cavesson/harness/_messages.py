"""Making and checking the messages that a harness writes."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping

from .. import abi
from . import _check


def user(text: str = "", *, images: Iterable[abi.Image] = (), results: Iterable[abi.ToolResult] = ()) -> abi.Message:
    """Return a message from the user. Tool results come from the user too."""
    return abi.Message(
        "user",
        _check.text("a message's text", text),
        tool_results=map(_check_result, _check.items("results", results)),
        images=map(_check_image, _check.items("images", images)),
    )


def assistant(text: str = "", *, calls: Iterable[abi.ToolCall] = ()) -> abi.Message:
    """Return a message from the model."""
    return abi.Message("assistant", _check.text("a message's text", text), check_calls(calls))


def shell_call(command: str) -> abi.ToolCall:
    """Return a call to the agent's shell, whatever the agent names it, for `ModelReply.replace_tool_calls`."""
    return abi.ToolCall(kind="shell", command=_check.text("the command", command))


def tool_call(name: str, arguments: Mapping[str, object] | None = None, *, id: str = "") -> abi.ToolCall:
    """Return a call to a tool. In a reply, a call without an id is given one."""
    encoded = encode_arguments({} if arguments is None else arguments)
    return abi.ToolCall(_check.text("id", id), _check.text("the tool's name", name), encoded)


def encode_arguments(arguments: object) -> str:
    if not isinstance(arguments, Mapping):
        raise _check.wrong_type("a tool's arguments", "a dict", arguments, "pass the object itself, not its JSON")
    return json.dumps(dict(arguments), ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def check_message(message: object) -> abi.Message:
    """Check a message. A str is a message from the user."""
    if isinstance(message, str):
        return abi.Message("user", _check.words("the message", message))
    if not isinstance(message, abi.Message):
        advice = "make one with harness.user(text) or harness.assistant(text)"
        raise _check.wrong_type("a message", "a str or a harness.Message", message, advice)
    _check.choice("a message's role", message.role, abi.ROLE_NAMES[1:])
    _check.text("a message's text", message.text)
    check_calls(message.tool_calls)
    for result in message.tool_results:
        _check_result(result)
    for image in message.images:
        _check_image(image)
    if not (message.tool_calls or message.tool_results or message.images):
        _check.words("the message", message.text)
    return message


def check_messages(messages: object) -> list[abi.Message]:
    """Check a list of messages, or a single one."""
    if isinstance(messages, (str, dict, abi.Message)):
        return [check_message(messages)]
    return [check_message(message) for message in _check.items("the messages", messages)]


def check_calls(calls: object) -> list[abi.ToolCall]:
    return [_check_call(call) for call in _check.items("the tool calls", calls)]


def _check_call(value: object) -> abi.ToolCall:
    wanted = "one that the model made, or made by harness.shell_call or harness.tool_call"
    call = _check.instance("a tool call", value, abi.ToolCall, wanted)
    for field in ("id", "name", "raw_arguments", "command"):
        _check.text(f"a call's {field}", getattr(call, field))
    _check.choice("a call's kind", call.kind, abi.TOOLKIND_NAMES)
    return call


def _check_result(value: object) -> abi.ToolResult:
    result = _check.instance("a tool's result", value, abi.ToolResult, "a harness.Result(call.id, output)")
    _check.text("a result's call_id", result.call_id)
    _check.text("a result's output", result.output)
    return result


def _check_image(value: object) -> abi.Image:
    image = _check.instance("an image", value, abi.Image, 'a harness.Image("image/png", data)')
    _check.text("an image's media_type", image.media_type)
    _check.instance("an image's data", image.data, bytes, "bytes, as harness.read_file returns them")
    return image
