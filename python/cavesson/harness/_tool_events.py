"""The events before and after a tool call."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .. import abi
from . import _check, _messages
from ._event import Event


class _ToolEvent(Event):
    __slots__ = ()

    @property
    def call(self) -> abi.ToolCall:
        """The call alone, as a message holds it."""
        raise NotImplementedError

    @property
    def id(self) -> str:
        """The id by which a result names this call."""
        return self.call.id

    @property
    def name(self) -> str:
        """The tool's name, which differs between agents. See `kind`."""
        return self.call.name

    @property
    def kind(self) -> abi.ToolKind:
        """What the tool does, whatever the agent calls it."""
        return self.call.kind

    @property
    def command(self) -> str:
        """The shell line of a shell tool, and "" for any other."""
        return self.call.command

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments, parsed. It is empty if what the model wrote is not a JSON object."""
        return self.call.arguments

    @property
    def raw_arguments(self) -> str:
        """The arguments as the model wrote them."""
        return self.call.raw_arguments


class ToolCall(_ToolEvent):
    """A tool call that has not run yet. Once it is denied or answered, later hooks do not see it."""

    __slots__ = ()
    _told: abi.ToolCall
    _part_type = abi.BeforeToolDecision
    _setters = {"command": "rewrite(command)", "arguments": "rewrite_arguments(arguments)"}

    @property
    def call(self) -> abi.ToolCall:
        """The call alone, as a message holds it."""
        return self._told

    def _settled(self) -> bool:
        part: abi.BeforeToolDecision | None = self._part
        return part is not None and (part.deny is not None or part.answer is not None)

    def deny(self, reason: str) -> None:
        """Keep the call from running, and tell the model why, as an error."""
        part: abi.BeforeToolDecision = self._decide()
        part.deny = _check.text("deny's reason", reason)
        part.command = part.arguments = part.answer = None

    def answer(self, output: str) -> None:
        """Keep the call from running, and give the model this as its output."""
        part: abi.BeforeToolDecision = self._decide()
        part.answer = _check.text("answer's output", output)
        part.command = part.arguments = part.deny = None

    def rewrite(self, command: str) -> None:
        """Run another shell line. `arguments` stays as the model wrote it. It never undoes a denial or an answer."""
        part: abi.BeforeToolDecision = self._decide()
        _check.text("rewrite's command", command)
        if self.kind != "shell":
            raise ValueError(
                f'{self.name!r} is not a shell tool, so it has no command; check that call.kind == "shell" first, '
                "or use rewrite_arguments"
            )
        if not self._settled():
            part.command = command
            self._told = self._told.copy(command=command)

    def rewrite_arguments(self, arguments: Mapping[str, object]) -> None:
        """Run a tool that is not a shell with other arguments. It never undoes a denial or an answer."""
        part: abi.BeforeToolDecision = self._decide()
        encoded = _messages.encode_arguments(arguments)
        if self.kind == "shell":
            raise ValueError(f"{self.name!r} is a shell tool, whose arguments differ between agents; use rewrite(line)")
        if not self._settled():
            part.arguments = encoded
            self._told = self._told.copy(raw_arguments=encoded)


class ToolResult(_ToolEvent):
    """A tool call that has run."""

    __slots__ = ()
    _told: abi.AfterTool
    _part_type = abi.AfterToolDecision
    _setters = {"output": "replace(output) or append(text)"}

    @property
    def call(self) -> abi.ToolCall:
        """The call as it ran, after any rewrite."""
        return self._told.call or abi.ToolCall()

    @property
    def output(self) -> str:
        """What the model will be told."""
        return self._told.output

    @property
    def exit_code(self) -> int:
        """The tool's exit status. It is 0 for success."""
        return self._told.exit_code

    @property
    def duration(self) -> float:
        """How long the tool ran, in seconds."""
        return self._told.duration_ms / 1000

    def replace(self, output: str) -> None:
        """Tell the model this in place of the output."""
        part: abi.AfterToolDecision = self._decide()
        part.output = self._told.__dict__["output"] = _check.text("replace's output", output)
        part.append = ""

    def append(self, text: str) -> None:
        """Add text after the output, on a line of its own."""
        part: abi.AfterToolDecision = self._decide()
        part.append = add_line(part.append, _check.text("append's text", text))
        self._told.__dict__["output"] = add_line(self._told.output, text)


def add_line(text: str, line: str) -> str:
    return f"{text}\n{line}" if text and line and text[-1] != "\n" else text + line
