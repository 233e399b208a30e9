"""The client: settings become flags, and each candidate one call of `cavesson eval`."""

import contextlib
import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from cavesson.client import _candidate
from cavesson.client._candidate import Candidate, Language
from cavesson.client._processes import INTERRUPT_GRACE, Processes
from cavesson.client._result import EvaluationError, Outcome, Result, decode

Split: TypeAlias = Literal["train", "validation", "test"]

Value: TypeAlias = str | int | float | bool | os.PathLike[str]
Setting: TypeAlias = Value | Sequence[Value] | None
"""A flag's value. A list repeats the flag, and None leaves it to CAVESSON_* variables and cavesson.yaml."""


@dataclass(frozen=True)
class Task:
    name: str
    split: Split


class Client:
    """Scores candidates. Any number of threads may use one client.

    Each setting is a flag of `cavesson eval`, with _ for -, such as max_cost=50 or grant=["exec"]. A method's
    settings go before the client's, and those before CAVESSON_* variables and cavesson.yaml in the working folder.

    At most `parallel` candidates are scored at once, over all threads. Each of them runs up to `jobs` trials.
    """

    def __init__(self, *, parallel: int = 2, **settings: Setting) -> None:
        if parallel < 1:
            raise ValueError(f"parallel is {parallel}; it must be 1 or more")
        self.parallel = parallel
        self.settings = {name: _words(name, value) for name, value in settings.items()}
        self._processes = Processes(parallel)

    def evaluate(self, candidate: Candidate, /, **settings: Setting) -> Result:
        """Scores one candidate. One that does not build, or that faults, has a result like any other.

        Raises EvaluationError for any failure that is not the candidate's.
        """
        return self._evaluate_all([candidate], self._flags(settings))[0]

    def evaluate_many(self, candidates: Iterable[Candidate], /, **settings: Setting) -> list[Result]:
        """Scores several candidates, and returns their results in the same order.

        They share episodes, and so each pays only from where it does something new, unless the client or this call
        sets share_replies. After a failure no more candidates start. Those under way finish, and the EvaluationError
        holds their results.
        """
        if isinstance(candidates, str | Mapping):
            raise TypeError("evaluate_many takes a list of candidates; pass a single one to evaluate")
        if "share_replies" not in self.settings:
            settings.setdefault("share_replies", True)
        return self._evaluate_all(list(candidates), self._flags(settings))

    def tasks(self, split: Split, /, **settings: Setting) -> list[Task]:
        """Lists the tasks on which evaluate would score a candidate, given this split."""
        plan = self._output("eval", "none", "--dry-run", *self._flags({**settings, "split": split}))
        return [Task(task["name"], split) for task in json.loads(plan)["tasks"]]

    def sdk_reference(self, language: Language = "python") -> str:
        """Returns the short reference that `cavesson sdk` prints, for a proposer's prompt."""
        return self._output("sdk", f"--lang={language}")

    def cancel(self) -> None:
        """Ends the calls that are under way, in any thread. Each raises concurrent.futures.CancelledError.

        Ctrl-C does this too. Later calls work as usual.
        """
        self._processes.cancel()

    def _flags(self, settings: Mapping[str, Setting]) -> list[str]:
        merged = self.settings | {name: _words(name, value) for name, value in settings.items()}
        return [f"--{name.replace('_', '-')}={word}" for name, words in merged.items() for word in words]

    def _evaluate_all(self, candidates: list[Candidate], flags: list[str]) -> list[Result]:
        for candidate in candidates:
            _candidate.check(candidate)
        since = self._processes.cancellations
        failed = threading.Event()

        def evaluate(candidate: Candidate) -> Result | None:
            if failed.is_set():
                return None
            try:
                with tempfile.TemporaryDirectory(prefix="cavesson-candidate-") as scratch:
                    path = _candidate.place(candidate, Path(scratch))
                    return _result_of(self._processes.run(["eval", str(path), *flags], since))
            except Exception:
                failed.set()
                raise

        with self._threads() as threads:
            futures = [threads.submit(evaluate, candidate) for candidate in candidates]
            wait(futures)
        results = [None if future.exception() else future.result() for future in futures]
        try:
            for future in futures:
                future.result()
        except EvaluationError as error:
            error.results = results
            raise
        return [result for result in results if result is not None]

    def _output(self, *arguments: str) -> str:
        with self._threads() as threads:
            done = threads.submit(self._processes.run, arguments, self._processes.cancellations).result()
        if done.returncode != 0:
            raise _error_of(done)
        return done.stdout

    @contextlib.contextmanager
    def _threads(self) -> Iterator[ThreadPoolExecutor]:
        """Programs start in threads, where Ctrl-C cannot come between starting one and keeping track of it."""
        with ThreadPoolExecutor(self.parallel, thread_name_prefix="cavesson") as threads:
            try:
                yield threads
            except (EvaluationError, CancelledError):
                raise
            except BaseException:  # Ctrl-C, or whatever a handler of another signal raises
                self._processes.cancel(INTERRUPT_GRACE)
                raise


def _words(name: str, value: Setting) -> list[str]:
    if value is None:
        return []
    if isinstance(value, bool):
        return ["true" if value else "false"]
    if isinstance(value, str | os.PathLike):
        return [os.fspath(value)]
    if isinstance(value, int | float):
        return [str(value)]
    if isinstance(value, list | tuple):
        if not value:  # With no flag at all, task=[] would mean every task.
            raise ValueError(f"{name} is an empty list; give it a value, or leave it out")
        return [word for item in value for word in _words(name, item)]
    raise TypeError(f"{name} is a {type(value).__name__}; give it as its flag takes it, or as a list of such values")


def _result_of(done: "subprocess.CompletedProcess[str]") -> Result:
    if done.returncode != 0:
        raise _error_of(done)
    try:
        return decode(Result, json.loads(done.stdout))
    except (ValueError, TypeError) as error:
        raise EvaluationError(f"cavesson eval printed no result, but {done.stdout[:200]!r}") from error


def _error_of(done: "subprocess.CompletedProcess[str]") -> EvaluationError:
    cause = done.stderr.strip() or done.stdout.strip()
    error = EvaluationError(f"cavesson {done.args[0]} ended with status {done.returncode}: {cause}")
    error.exit_status = done.returncode
    with contextlib.suppress(ValueError, TypeError):  # It prints a result only if trials may have run.
        error.outcome = decode(Outcome, json.loads(done.stdout))
    return error
