"""What a test passes to a hook, and what it gets back."""

from __future__ import annotations

import itertools
import json
from dataclasses import dataclass
from typing import Any

from .. import abi, harness

_call_numbers = itertools.count(1)


def tool(name: str, /, **arguments: object) -> harness.Call:
    """Return a call, with a new id, to a tool such as one of the harness's own."""
    return harness.tool_call(name, arguments, id=f"call_{next(_call_numbers)}")


def bash(command: str) -> harness.Call:
    """Return a call to the shell."""
    return tool("bash", command=command).copy(kind="shell", command=command)


def exchange(call: harness.Call | str, output: str) -> list[harness.Message]:
    """Return the two messages that a tool call leaves in a history. A str is a shell command."""
    call = as_call(call)
    return [harness.assistant(calls=[call]), harness.user(results=[harness.Result(call.id, output)])]


def as_call(call: harness.Call | str) -> harness.Call:
    return bash(call) if isinstance(call, str) else call


@dataclass(frozen=True)
class OfferedTool:
    """One of the harness's tools, as the model sees it."""

    description: str
    schema: dict[str, Any]


def offered_tool(definition: abi.Tool) -> OfferedTool:
    return OfferedTool(definition.description, json.loads(definition.schema or '{"type": "object", "properties": {}}'))


@dataclass(frozen=True)
class Started:
    """An episode's prompts, tools and model parameters after the start hook."""

    system: str
    """The harness's part of the system prompt: what it replaced the prompt with, and then what it appended."""
    task: str
    """The instruction that the agent gets."""
    tools: dict[str, OfferedTool]
    """The tools that the harness defines, by name."""
    hidden: list[str]
    """The names of the tools that it hides."""
    params: abi.ModelParams


@dataclass(frozen=True)
class Request:
    """A model call after the before_model hook."""

    messages: list[harness.Message]
    """The whole history, after the edits."""
    once: list[harness.Message]
    """The messages that follow the history in this call only."""
    system: str
    """The harness's part of the system prompt for this call only."""
    tools: list[str]
    """The names of the tools that this call offers."""
    params: abi.ModelParams


@dataclass(frozen=True)
class Reply:
    """A model's reply after the after_model hook."""

    message: harness.Message
    """What the agent would get. It joins the history only if the test passes it to `Harness.before_model`."""
    retry: str | None
    """The message with which the harness has the model called again, which may be "". None if it does not."""

    @property
    def retried(self) -> bool:
        return self.retry is not None


@dataclass(frozen=True)
class Verdict:
    """The decision on a tool call: to let it run, perhaps rewritten, to deny it, or to answer it."""

    call: harness.Call
    """The call after any rewrite."""
    denied: bool
    answered: bool
    output: str
    """The reason for a denial, or the answer."""

    @property
    def command(self) -> str:
        """The shell line after any rewrite."""
        return self.call.command
