"""The `cavesson test-server` process, which loads and runs the harnesses. One serves a whole pytest session."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import subprocess
import threading
from typing import Any

from .. import _binary


class Fault(Exception):
    """The harness did something that would fault a trial, or it cannot be loaded."""

    def __init__(self, message: str, kind: str, hook: str) -> None:
        super().__init__(message)
        self.kind = kind
        """As in a trial's result, such as "panic", "fuel", "decision" or "refused"."""
        self.hook = hook
        """The hook that was running, or "" while the harness was loading."""


class Server:
    """Sends a line of JSON, and reads one. internal/harness/testserver describes the lines."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        """Held for a whole request. The function that answers an effect may make requests of its own."""
        self.to_close: list[int] = []
        """Instances to close with the next request. A finalizer cannot send one itself: it may run in mid-request."""
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self.stop)

    def exchange(self, request: dict[str, Any]) -> dict[str, Any]:
        if self._process is None:
            command = [_binary.find(), "test-server"]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process = self._process
        assert process.stdin and process.stdout
        try:
            with contextlib.suppress(BrokenPipeError):  # the missing answer is reported below
                process.stdin.write(json.dumps(request).encode() + b"\n")
                process.stdin.flush()
            line = process.stdout.readline()
            if not line:
                raise RuntimeError(
                    f"{_binary.find()} ended with status {process.wait()}; its standard error says why. "
                    "It must be of this package's release or a later one"
                )
        except BaseException:  # such as a timeout: the answer would be taken for the next request's
            self.stop()
            raise
        response: dict[str, Any] = json.loads(line)
        return response

    def take_closed(self) -> list[int]:
        return [self.to_close.pop() for _ in range(len(self.to_close))]

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.terminate()  # interrupts a hook or a build, and closing its input ends it
            process.communicate()


_servers: dict[int, Server] = {}


def server() -> Server:
    """Return this process's server. A forked child gets one of its own."""
    if os.getpid() not in _servers:
        _servers[os.getpid()] = Server()
    return _servers[os.getpid()]


def raise_error(response: dict[str, Any]) -> None:
    __tracebackhide__ = True
    if fault := response.get("fault"):
        raise Fault(response["error"], fault["kind"], fault.get("hook", ""))
    if "error" in response:
        raise RuntimeError(response["error"])
