"""Answering a harness's effects with a test's own functions."""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
from collections.abc import Callable
from typing import Any

from .. import abi, harness
from ..abi import wire

# For each effect that a function answers: the type of its result, and the field that a bare str stands for.
_RESULTS: dict[str, tuple[Any, str]] = {
    "exec": (abi.ExecReply, "output"),
    "model": (abi.ModelReply, "text"),
    "attempt": (abi.AttemptReply, "final_text"),
    "agent": (abi.AgentReply, "text"),
}

_MAX_OUTPUT = 1 << 20


def answer(fakes: object, call: abi.EffectCall) -> abi.EffectReply:
    """Answer an effect call with the function that is the attribute of `fakes` with the effect's name."""
    __tracebackhide__ = True
    effect = next(effect for effect in _RESULTS if getattr(call, effect) is not None)
    fake, (kind, text_field) = getattr(fakes, effect), _RESULTS[effect]
    if not callable(fake):
        raise AssertionError(
            f"the harness made this {repr(getattr(call, effect))[:300]}; "
            f'answer it first, as in h.{effect} = lambda call: "text"'
        )
    try:
        result = fake(getattr(call, effect))
    except harness.EffectError as error:
        if effect == "exec":
            raise TypeError("a command that fails is a result; return harness.ExecResult(exit_code=1)") from error
        return abi.EffectReply(error=abi.Error(error.kind, error.message))
    if isinstance(result, str):
        result = kind(**{text_field: result})
    if not isinstance(result, kind):
        raise TypeError(f"h.{effect} returned {result!r}; return a str or a harness.{effect.title()}Result")
    return abi.EffectReply(**{effect: result})


def run_in(folder: str | os.PathLike[str]) -> Callable[[abi.ExecCall], harness.ExecResult]:
    """Return a `Harness.exec` that really runs each command, with bash in a folder.

    There is no fence: the commands have the test's own rights, so use it only with a harness that you trust.
    """

    def run(call: abi.ExecCall) -> harness.ExecResult:
        # The output goes to a file, since a background process could hold a pipe open.
        with tempfile.TemporaryFile() as output:
            command = [b"bash", b"-c", b"--", wire.to_bytes(call.command)]
            process = subprocess.Popen(
                command, cwd=folder, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True
            )
            timed_out = False
            try:
                process.communicate(wire.to_bytes(call.stdin), timeout=call.timeout_ms / 1000 or 60)
            except subprocess.TimeoutExpired:
                timed_out = True
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.communicate()
            output.seek(0)
            data = output.read()
        truncated = len(data) > _MAX_OUTPUT
        if truncated:
            data = data[: _MAX_OUTPUT // 2] + data[-_MAX_OUTPUT // 2 :]
        return harness.ExecResult(
            data.decode("utf-8", "surrogateescape"), -1 if timed_out else process.returncode, timed_out, truncated
        )

    return run
