"""Runs the cavesson program, from any thread, a bounded number of times at once."""

import signal
import subprocess
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError

from cavesson import _binary
from cavesson.client._result import EvaluationError

# The program exits with 130 after an interrupt, or dies of the signal if that comes before it can handle one.
INTERRUPTED = (130, -signal.SIGINT)

# A terminal sends Ctrl-C to the programs too, and a second signal would cut their cleaning up short. Nothing tells us
# whether an interrupt came from a terminal, so they get this many seconds to end by themselves.
INTERRUPT_GRACE = 2.0


class Processes:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._changed = threading.Condition()
        self._running: set[subprocess.Popen[str]] = set()
        self.cancellations = 0

    def run(self, arguments: Sequence[str], since: int) -> subprocess.CompletedProcess[str]:
        """Waits for a free place, and runs the program.

        since is the value of cancellations when the caller's work began. A later cancel raises CancelledError here.
        """
        with self._changed:
            self._changed.wait_for(lambda: len(self._running) < self._limit or self.cancellations != since)
            if self.cancellations != since:
                raise CancelledError
            process = _start(arguments)
            self._running.add(process)
        try:
            stdout, stderr = process.communicate()
        finally:
            with self._changed:
                self._running.remove(process)
                self._changed.notify_all()
                # Python raises Ctrl-C only in its main thread, so calls in other threads learn of it here.
                if process.returncode in INTERRUPTED and self.cancellations == since:
                    self.cancel(INTERRUPT_GRACE)
        if process.returncode != 0 and self.cancellations != since:
            raise CancelledError
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def cancel(self, grace: float = 0) -> None:
        """Turns away the calls that wait, and after grace seconds asks each running program to stop and exit."""
        with self._changed:
            self.cancellations += 1
            for process in self._running:
                timer = threading.Timer(grace, process.terminate)  # It does nothing to a program that has ended.
                timer.daemon = True
                timer.start()
            self._changed.notify_all()


def _start(arguments: Sequence[str]) -> "subprocess.Popen[str]":
    try:
        return subprocess.Popen(
            [_binary.find(), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise EvaluationError(f"cavesson did not start: {error}") from error
