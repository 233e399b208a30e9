"""The effects that run commands, move files and call models."""

from __future__ import annotations

import os
from collections.abc import Iterable

from .. import abi
from ..abi import wire
from . import _check, _messages, _state, _tools
from ._errors import EffectError, FileNotFound


class ModelResult(abi.ModelReply):
    """The answer to a side call."""

    @property
    def message(self) -> abi.Message:
        """The answer as a message, to send back in the next call."""
        blank = not self.tool_calls and not self.text.strip()  # providers refuse an empty message
        return abi.Message("assistant", "(no reply)" if blank else self.text, self.tool_calls)


def exec(command: str, *, stdin: str | bytes = "", timeout: float | None = None) -> abi.ExecReply:
    """Run a line of bash in the workspace, inside the agent's fence, in a shell of its own.

    A command that fails or times out is a result. The timeout is in seconds, and 60 by default.
    """
    return perform("exec", abi.EffectCall(exec=exec_call(command, stdin, timeout))).exec or abi.ExecReply()


def exec_call(command: object, stdin: object, timeout: object) -> abi.ExecCall:
    if isinstance(command, (list, tuple)):
        raise _check.wrong_type("the command", "a line of bash", command, 'pass " ".join(map(harness.quote, words))')
    if isinstance(stdin, bytes):
        stdin = stdin.decode("utf-8", "surrogateescape")
    milliseconds = _check.milliseconds("the timeout", timeout)
    return abi.ExecCall(_check.text("the command", command), _check.text("stdin", stdin), milliseconds)


def quote(text: str) -> str:
    """Make text one word of a shell line, whatever it holds."""
    return "'" + _check.text("the text to quote", text).replace("'", "'\\''") + "'"


def read_file(path: str | os.PathLike[str]) -> bytes:
    """Read a whole file, with the agent's rights. The path is relative to the workspace, or absolute."""
    reply = perform("files", abi.EffectCall(read_file=abi.ReadFileCall(_path(path))))
    return reply.read_file.content if reply.read_file else b""


def read_text(path: str | os.PathLike[str]) -> str:
    """Read a whole file as UTF-8. Bytes that are not valid are kept, so `write_file` restores them."""
    return read_file(path).decode("utf-8", "surrogateescape")


def write_file(path: str | os.PathLike[str], content: str | bytes, *, executable: bool = False) -> None:
    """Write a whole file, with the agent's rights, and make the folders that lead to it."""
    if isinstance(content, (bytes, bytearray, memoryview)):
        data = bytes(content)
    else:
        data = wire.to_bytes(_check.text("a file's content, unless it is bytes,", content))
    perform("files", abi.EffectCall(write_file=abi.WriteFileCall(_path(path), data, bool(executable))))


def _path(path: object) -> str:
    return _check.text("the path", os.fspath(path) if isinstance(path, os.PathLike) else path)


def ask(
    prompt: str,
    *,
    system: str = "",
    images: Iterable[abi.Image] = (),
    model: str | None = None,
    effort: abi.Effort | None = None,
    temperature: float | None = None,
    max_output_tokens: int | None = None,
) -> str:
    """Make a side call with one message, and return the answer's text."""
    if isinstance(prompt, list):
        raise _check.wrong_type("the prompt", "a str", prompt, "send a list of messages with harness.call_model")
    return call_model(
        [_messages.user(prompt, images=images)],
        system=system,
        model=model,
        effort=effort,
        temperature=temperature,
        max_output_tokens=max_output_tokens,
    ).text


def call_model(
    messages: str | Iterable[str | abi.Message],
    *,
    system: str = "",
    tools: Iterable[_tools.ToolLike] = (),
    model: str | None = None,
    effort: abi.Effort | None = None,
    temperature: float | None = None,
    max_output_tokens: int | None = None,
) -> ModelResult:
    """Make a side call. It spends the episode's budget, fires no hook, and the agent never sees it.

    Nothing runs the answer's tool calls: pass each to `run_tool`, and send the results in the next call.
    """
    call = abi.ModelCall(
        _check.text("system", system),
        _messages.check_messages(messages),
        _check.params(model, effort, temperature, max_output_tokens),
        [_tools.as_tool(tool)._definition for tool in _check.items("tools", tools)],
    )
    reply = perform("model", abi.EffectCall(model=call)).model or abi.ModelReply()
    return ModelResult(reply.text, reply.finish, reply.input_tokens, reply.output_tokens, reply.tool_calls)


def check_declared(effect: abi.Effect, user: str) -> None:
    if effect not in _state.effects:
        raise RuntimeError(f'{user} uses the {effect} effect; add harness.needs("{effect}") at the top of the file')


def perform(effect: abi.Effect, call: abi.EffectCall) -> abi.EffectReply:
    """Have the host carry out an effect, and raise its error if it fails."""
    if _state.event is None:
        raise RuntimeError(
            "an effect works only inside a hook, since there is no episode yet while the file is imported; "
            "move this call into an @harness.on_start function"
        )
    check_declared(effect, "this call")
    import _cavesson  # only the guest has it

    reply = abi.EffectReply.decode(_cavesson.effect(call.encode()))
    if reply.error is not None:
        raise (FileNotFound if reply.error.kind == "not_found" else EffectError)(reply.error.kind, reply.error.message)
    return reply
