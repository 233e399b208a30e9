"""One instance of a harness, in one scripted episode."""

from __future__ import annotations

import itertools
import os
import sys
import weakref
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable
from typing import Any

from .. import abi, harness
from ..abi import wire
from . import _effects, _events, _server
from ._events import Reply, Request, Started, Verdict

_instance_numbers = itertools.count(1)


class Harness:
    """A fresh instance of the harness at `path`: by default the test's own folder, or the parent of a `tests` folder.

    Each method fires a hook as the built-in agent would, and returns what a run would go on with. What a run would
    refuse raises `Fault`. With `in_sub_agent`, it is the instance that serves a sub-agent, and gets only tool hooks.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None, *, in_sub_agent: bool = False) -> None:
        __tracebackhide__ = True
        # These answer the effects. A str stands for a result with that text. The last three may raise EffectError.
        self.exec: Callable[[abi.ExecCall], str | harness.ExecResult] | None = None
        self.model: Callable[[abi.ModelCall], str | harness.ModelResult] | None = None
        self.attempt: Callable[[abi.AttemptCall], str | harness.AttemptResult] | None = None
        self.agent: Callable[[abi.AgentCall], str | harness.AgentResult] | None = None
        self.files: dict[str, bytes | str] = {}
        """What the files effect reads, and the bytes that it writes. A path in the workspace, /app, is relative."""
        self.executables: list[str] = []
        """The paths that were written as executable."""

        # These are sent with every later event. Change them to simulate the episode's progress.
        self.elapsed = 0.0
        self.left = harness.Budget(model_calls=200, tokens=20_000_000, seconds=1800)
        self.seed = 1
        self.tokens_used = 0
        self.context_tokens = 0
        self.context_window = 200_000
        self.conversation: str = "harness-1" if in_sub_agent else harness.MAIN_CONVERSATION
        self.sub_agent = in_sub_agent
        self.models: list[str] = []
        """The aliases that the harness may choose, as with --alias."""
        self.memory = ""
        """Sent with the start and learn events. `learn` changes it."""

        self.notes: list[str] = []
        self.log = ""
        """What the harness has printed, each time after the hook's name. pytest shows it too, if the test fails."""
        self.ended = False
        """Whether the harness has ended the episode, with `final_text`."""
        self.final_text = ""
        self.adopted = 0
        """The number of the attempt that the harness chose to have graded, or 0."""

        if path is None:
            path = os.path.dirname(sys._getframe(1).f_code.co_filename).removesuffix(os.sep + "tests")
        self._server, self._number = _server.server(), next(_instance_numbers)
        _server.raise_error(self._request({"open": os.path.abspath(path), "sub_agent": in_sub_agent}))
        weakref.finalize(self, self._server.to_close.append, self._number)

    def start(
        self,
        instruction: str = "Do the task.",
        *,
        tools: Iterable[str] = ("bash",),
        attempt: int = 0,
        attempt_input: str = "",
    ) -> Started:
        """Fire the start hook. `tools` are the agent's own. With `attempt`, from 1, this instance serves that one."""
        __tracebackhide__ = True
        told = abi.Start(
            instruction,
            tools=tools,
            memory=self.memory,
            attempt=attempt,
            attempt_input=attempt_input,
            context_window=self.context_window,
        )
        got: abi.StartDecision = self._fire("start", told)
        own = {tool.name: _events.offered_tool(tool) for tool in got.tools}
        return Started(got.system or "", got.task or "", own, list(got.hide_tools), got.params or abi.ModelParams())

    def before_model(self, *messages: str | harness.Message | Iterable[harness.Message]) -> Request:
        """Add messages, or lists of them, to the conversation and fire before_model. A str is from the user."""
        __tracebackhide__ = True
        new: list[harness.Message] = []
        for given in messages:
            if isinstance(given, str):
                given = harness.user(given)
            new += [given] if isinstance(given, harness.Message) else given
        told = abi.BeforeModel(new, self.tokens_used, self.context_tokens, context_window=self.context_window)
        got: abi.BeforeModelDecision = self._fire("before_model", told)
        tools = list(got.tools.keep) if got.tools else []
        return Request(
            list(got.append), list(got.append_once), got.system or "", tools, got.params or abi.ModelParams()
        )

    def after_model(
        self,
        text: str = "",
        *,
        calls: Iterable[harness.Call | str] = (),
        finish: harness.Finish | None = None,
        input_tokens: int = 0,
        output_tokens: int = 0,
    ) -> Reply:
        """Fire after_model on a reply. A call that is a str is a shell command."""
        __tracebackhide__ = True
        reply = harness.assistant(text, calls=map(_events.as_call, calls))
        finish = finish or ("tool_calls" if reply.tool_calls else "done")
        return self._after_model(abi.AfterModel(reply, finish, None, input_tokens, output_tokens))

    def model_error(self, kind: harness.ErrorKind, message: str = "") -> Reply:
        """Fire after_model for a request that the provider rejected."""
        __tracebackhide__ = True
        return self._after_model(abi.AfterModel(error=abi.Error(kind, message)))

    def _after_model(self, told: abi.AfterModel) -> Reply:
        __tracebackhide__ = True
        got: abi.AfterModelDecision = self._fire("after_model", told)
        return Reply(harness.assistant(got.text or "", calls=got.tool_calls.calls if got.tool_calls else ()), got.retry)

    def before_tool(self, call: harness.Call | str) -> Verdict:
        """Fire before_tool. A str is a shell command."""
        __tracebackhide__ = True
        call = _events.as_call(call)
        got: abi.BeforeToolDecision = self._fire("before_tool", call)
        rewritten = call.copy(command=got.command, raw_arguments=got.arguments)
        return Verdict(rewritten, got.deny is not None, got.answer is not None, got.deny or got.answer or "")

    def shell(self, command: str) -> Verdict:
        """Fire before_tool on a shell command."""
        __tracebackhide__ = True
        return self.before_tool(command)

    def call_tool(self, name: str, /, **arguments: object) -> Verdict:
        """Fire before_tool on a call to a tool, such as one of the harness's own."""
        __tracebackhide__ = True
        return self.before_tool(_events.tool(name, **arguments))

    def after_tool(self, call: harness.Call | str, output: str, *, exit_code: int = 0, duration: float = 0) -> str:
        """Fire after_tool, and return the output that the model would get. A call that is a str is a shell command."""
        __tracebackhide__ = True
        told = abi.AfterTool(_events.as_call(call), output, exit_code, round(duration * 1000))
        got: abi.AfterToolDecision = self._fire("after_tool", told)
        return got.output or ""

    def stop(self, final_text: str = "Done.") -> str | None:
        """Fire the stop hook, and return the message that sends the agent back to work, or None if it may stop."""
        __tracebackhide__ = True
        got: abi.StopDecision = self._fire("stop", abi.Stop(final_text))
        return got.continue_with or None

    def learn(self, *examples: harness.Example) -> str:
        """Fire the learn hook on one batch, in an instance of its own, and return the new `memory`."""
        __tracebackhide__ = True
        got: abi.LearnDecision = self._fire("learn", abi.Learn(examples, self.memory))
        self.memory = got.memory or ""
        return self.memory

    def _fire(self, hook: abi.Hook, told: Any) -> Any:
        """Fire an event, and return its hook's part of the outcome."""
        __tracebackhide__ = True
        left = abi.Budget(self.left.model_calls, self.left.tokens, round(self.left.seconds * 1000))
        elapsed = round(self.elapsed * 1000)
        event = abi.Event(hook, 0, elapsed, left, self.seed, self.conversation, self.sub_agent, **{str(hook): told})
        sent = {path: _base64(content) for path, content in self.files.items()}
        response = self._request({"event": _base64(event.encode()), "models": self.models, "files": sent})

        if log := b64decode(response.get("log", "")).decode(errors="replace"):
            self.log += log
            print(_as_text(log), end="")
        for path, content in (response["files"] or {}).items():
            if content != sent.get(path):
                self.files[path] = b64decode(content)
        self.executables = response["executables"] or []
        outcome = abi.Decision.decode(b64decode(response["outcome"] or ""))
        self.notes += outcome.notes
        self.ended, self.final_text, self.adopted = outcome.end is not None, outcome.end or "", outcome.adopt
        _server.raise_error(response)
        return getattr(outcome, hook)

    def _request(self, request: dict[str, Any]) -> dict[str, Any]:
        """Send a request, and answer the effect calls that it leads to."""
        __tracebackhide__ = True
        with self._server.lock:
            response = self._server.exchange({**request, "instance": self._number, "close": self._server.take_closed()})
            while "effect" in response:
                try:
                    reply = _effects.answer(self, abi.EffectCall.decode(b64decode(response["effect"]))).encode()
                except BaseException:
                    self._server.exchange({"abort": True})
                    self._server.to_close.append(self._number)
                    raise
                response = self._server.exchange({"reply": _base64(reply)})
        return response


def _as_text(log: str) -> str:
    """Escape what a terminal would take as a command."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in log)


def _base64(data: bytes | str) -> str:
    return b64encode(wire.to_bytes(data) if isinstance(data, str) else data).decode()
