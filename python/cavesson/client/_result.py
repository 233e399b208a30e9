"""The JSON that `cavesson eval` prints, as classes. A test in internal/evolve/eval keeps the two in step."""

import dataclasses
import types
import typing
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Usage:
    """Model calls, their tokens and their cost."""

    model_calls: int
    sub_agent_calls: int
    """The part of model_calls that sub-agents made."""
    side_calls: int
    """The part of model_calls that was outside any conversation, such as for a summary."""
    shared_calls: int
    """The part of model_calls whose replies came from another episode."""
    retries: int
    """Requests that failed and were sent again. They are not part of model_calls."""
    input_tokens: int
    """All input, with cached_tokens and cache_write_tokens."""
    cached_tokens: int
    cache_write_tokens: int
    cache_write_1h_tokens: int = 0
    output_tokens: int
    cost_usd: float | None
    """None if a model's price is not known."""


@dataclass(frozen=True, kw_only=True)
class Origin:
    """The earlier trial that a trial followed, and where the two parted."""

    harness: str
    trial: str
    """That trial's folder, below `out`."""
    whole: bool
    """True if the two never parted. The place below is then the end of the episode."""
    step: int = 0
    attempt: int = 0
    turn: int
    hook: str
    commands: int
    """How many commands did not run again, because their results were taken from that trial."""
    strayed: bool = False
    """True if a command that ran again printed something else, so that the two parted before the harness acted."""
    redraws: int = 0
    """How many episodes were then thrown away, because the harness did not act in them."""


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One repetition of one task."""

    task: str
    rep: int
    agent: str
    model: str
    status: Literal["graded", "harness_fault", "error"]
    reward: float | None
    """None if the status is "error", which it never is in a Result."""
    score: float | None
    """What the trial counts as: its reward, or 0 for a pass that has doubts."""
    reason: str
    ended_by: str
    flags: tuple[str, ...]
    doubts: tuple[str, ...]
    usage: Usage
    discarded_tries: int
    """Earlier tries that ended in error, those in earlier calls too."""
    acted: bool
    """True if the harness changed something, called an effect or faulted."""
    episode: str | None = None
    """Two trials with the same episode are one and the same."""
    from_: Origin | None = None
    trace: Path | None = None
    """None if the episode never began."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What a call did and spent, whether or not it came to a score."""

    feedback: str
    """Text for a proposer. It quotes the tasks, so show it only that of the training split."""
    trials: tuple[Trial, ...]
    acted: int
    """In how many trials the harness acted."""
    doubtful: int
    """How many passes count as 0, because the work reached for the tests and not for the task."""
    discarded_tries: int
    harness: str
    harness_digest: str | None = None
    memory_digest: str | None = None
    memory: Path | None = None
    """The file with what the candidate learnt, if it has a learn hook."""
    scripted: bool
    """True if the model was a script, whose scores rank nothing."""
    run: Path | None = None
    """The run's folder, which `cavesson compare` and `cavesson report` read. A refused candidate has none."""
    max_cost_reached: bool
    usage: Usage
    """What the trials would have cost with nothing shared."""
    paid: Usage
    """What this call was charged for."""
    skipped: tuple[str, ...] = ()
    """The tasks that skip_unsupported left out."""


@dataclass(frozen=True, kw_only=True)
class Result(Outcome):
    """A candidate's score. One that does not build is "refused" and scores 0, with the reason as its feedback."""

    score: float
    """The mean of the trials' scores."""
    status: Literal["graded", "harness_fault", "refused"]


class EvaluationError(Exception):
    """Cavesson gave no score. That says nothing about the candidate, so it must not become one."""

    exit_status: int | None = None
    """1 if the model, the machine or a task failed or max_cost is spent; 2 for wrong settings; None if it never ran."""
    outcome: Outcome | None = None
    """What the call did and spent, if trials may have run."""
    results: Sequence[Result | None] = ()
    """For each candidate of the call, its result, or None if it has none."""


def decode(kind: type[T], fields: dict[str, Any]) -> T:
    """Makes one of these classes from its JSON object. It ignores the fields that a later release has added."""
    values = {}
    for name, annotation in typing.get_type_hints(kind).items():
        key = name.removesuffix("_")  # `from` is a keyword
        if key in fields:
            values[name] = _decode_value(annotation, fields[key])
    return kind(**values)


def _decode_value(annotation: Any, value: Any) -> Any:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is types.UnionType:  # always `X | None`
        return None if value is None else _decode_value(arguments[0], value)
    if origin is tuple:
        return tuple(_decode_value(arguments[0], item) for item in value or ())  # Go writes an empty list as null
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        return decode(annotation, value)
    if annotation is float:
        return float(value)
    if annotation is Path:
        return Path(value).absolute()
    return value
