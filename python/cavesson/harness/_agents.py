"""The effects that run an agent: a sub-agent in the workspace, and an attempt in a copy of it."""

from __future__ import annotations

from collections.abc import Iterable

from .. import abi
from . import _check, _effects, _state, _tools


def agent(
    task: str,
    *,
    system: str = "",
    tools: Iterable[str | _tools.ToolLike] | None = None,
    max_model_calls: int | None = None,
    timeout: float | None = None,
    model: str | None = None,
    effort: abi.Effort | None = None,
    temperature: float | None = None,
    max_output_tokens: int | None = None,
) -> abi.AgentReply:
    """Run the built-in agent as a sub-agent, in the episode's own workspace and on its budget.

    `tools` are "bash", which is the default, and the harness's `@harness.tool` functions. A fresh copy of the harness
    gets the sub-agent's before_tool and after_tool. The timeout is at most nine tenths of the time left.
    """
    call = abi.AgentCall(
        _check.text("the sub-agent's task", task),
        _check.text("system", system),
        () if tools is None else _tool_names(tools),
        _check.params(model, effort, temperature, max_output_tokens),
        _check.count("max_model_calls", max_model_calls),
        _check.milliseconds("the timeout", timeout),
    )
    return _effects.perform("agent", abi.EffectCall(agent=call)).agent or abi.AgentReply()


def _tool_names(tools: object) -> list[str]:
    names = []
    for tool in _check.items("tools", tools):
        name = tool if isinstance(tool, str) else _tools.as_tool(tool).name
        if not isinstance(tool, str) and name not in _state.declared_tools:
            raise ValueError(
                f"a fresh copy of the harness serves a sub-agent, and would not know the tool {name!r}; declare it "
                f"with a bare @harness.tool, and keep it from the main agent with start.hide_tool({name!r})"
            )
        names.append(name)
    if not names:
        raise ValueError('a sub-agent needs a tool; leave tools out for "bash", or use harness.ask')
    return names


def attempt(
    *,
    append_task: str = "",
    input: str = "",
    start_from: abi.AttemptReply | int = 0,
    max_model_calls: int | None = None,
    timeout: float | None = None,
    check: str | None = None,
    check_stdin: str | bytes = "",
    check_timeout: float | None = None,
) -> abi.AttemptReply:
    """Run the agent in a copy of the workspace, or of the attempt `start_from`, on the episode's budget.

    A fresh copy of the harness serves it, in which `Start.attempt` is not 0, `Start.attempt_input` is `input`, and
    this function fails. `check` is a command to run in the copy once the agent has ended. See `Event.adopt`.
    """
    if check is not None:
        _effects.check_declared("exec", "an attempt's check")
    if isinstance(start_from, abi.AttemptReply):
        start_from = start_from.number
    call = abi.AttemptCall(
        _check.text("append_task", append_task),
        _check.text("input", input),
        _check.count("start_from, unless it is an earlier attempt,", start_from or None),
        _check.count("max_model_calls", max_model_calls),
        _check.milliseconds("the timeout", timeout),
        None if check is None else _effects.exec_call(check, check_stdin, check_timeout),
    )
    return _effects.perform("attempt", abi.EffectCall(attempt=call)).attempt or abi.AttemptReply()
