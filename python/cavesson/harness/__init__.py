"""The SDK for writing a harness in Python.

    from cavesson import harness

    @harness.before_tool
    def guard(call):
        if "rm -rf" in call.command:
            call.deny("Move files aside instead of deleting them.")

A hook reads its event's fields, and decides by calling its methods. If it calls none, nothing changes. Several
functions may be registered for one hook: they run in order, and each sees what those before it changed.

Each episode gets a fresh copy of the harness as importing left it, so state is ordinary variables. `cavesson sdk`
prints a short reference.
"""

from typing import TYPE_CHECKING

from ..abi import AgentReply as AgentResult
from ..abi import AttemptReply as AttemptResult
from ..abi import Effort, Episode, Error, ErrorKind, Example, File, Finish, Image, Message, Role
from ..abi import ExecReply as ExecResult
from ..abi import ToolCall as Call
from ..abi import ToolKind as Kind
from ..abi import ToolResult as Result
from ._agents import agent, attempt
from ._effects import ModelResult, ask, call_model, exec, quote, read_file, read_text, write_file
from ._errors import EffectError, ToolError
from ._event import MAIN_CONVERSATION, Budget, Event
from ._hooks import after_model, after_tool, before_model, before_tool, name, needs, on_learn, on_start, on_stop
from ._messages import assistant, shell_call, tool_call, user
from ._model_events import ModelReply, ModelRequest
from ._start import Start
from ._stop import Learn, Stop
from ._tool_events import ToolCall, ToolResult
from ._tools import Tool, run_tool, tool

__all__ = [
    "MAIN_CONVERSATION",
    "AgentResult",
    "AttemptResult",
    "Budget",
    "Call",
    "EffectError",
    "Effort",
    "Episode",
    "Error",
    "ErrorKind",
    "Event",
    "Example",
    "ExecResult",
    "File",
    "Finish",
    "Image",
    "Kind",
    "Learn",
    "Message",
    "ModelReply",
    "ModelRequest",
    "ModelResult",
    "Result",
    "Role",
    "Start",
    "Stop",
    "Tool",
    "ToolCall",
    "ToolError",
    "ToolResult",
    "after_model",
    "after_tool",
    "agent",
    "ask",
    "assistant",
    "attempt",
    "before_model",
    "before_tool",
    "call_model",
    "exec",
    "name",
    "needs",
    "on_learn",
    "on_start",
    "on_stop",
    "quote",
    "read_file",
    "read_text",
    "run_tool",
    "shell_call",
    "tool",
    "tool_call",
    "user",
    "write_file",
]

if not TYPE_CHECKING:  # a type checker would take this as leave to use any name

    def __getattr__(missing):
        functions = ", ".join(public for public in __all__ if public.islower())
        raise AttributeError(f"harness has no {missing!r}; use one of {functions}")
