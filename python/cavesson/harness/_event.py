"""What every hook is told, and what every hook can decide."""

from __future__ import annotations

from typing import Any, ClassVar, Final, NamedTuple, NoReturn

from .. import abi
from ..abi import wire
from . import _check, _state

MAIN_CONVERSATION: Final = "main"
"""The name of the agent's first, and usually only, conversation."""

_NOTE_TAG = abi.Decision(notes=[""]).encode()[:-1]


class Budget(NamedTuple):
    """What an episode may still spend."""

    model_calls: int
    tokens: int
    seconds: float


class Event:
    """The fields and methods of every event. Fields are read-only: a hook decides by calling methods."""

    __slots__ = ("_encoded", "_decoded", "_told", "_part", "_decision")

    _part_type: ClassVar[type]
    """The type of this hook's part of a decision."""
    _setters: ClassVar[dict[str, str]] = {}
    """For each field that a hook can change, the call that does so."""

    def __init__(self, encoded: bytes, told: Any) -> None:
        self._encoded = encoded
        self._decoded: abi.Event | None = None
        self._told = told  # this hook's part of the event
        self._part: Any = None
        self._decision = b""  # without the hook's part; of two values for a field, the later one counts

    def __init_subclass__(cls) -> None:
        # A __setattr__ would do this too, but it would slow down every hook.
        for field in _public_names(cls, fields=True):
            setattr(cls, field, getattr(cls, field).setter(lambda self, _, field=field: self._refuse_assignment(field)))

    def _refuse_assignment(self, field: str) -> NoReturn:
        advice = self._setters.get(field) or "one of its methods: " + ", ".join(_public_names(type(self), fields=False))
        raise AttributeError(f"assigning to {type(self).__name__}.{field} would decide nothing; call {advice}")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} event: {self._told!r}>"

    def _common(self) -> abi.Event:
        """Decode the fields that all events have. Most hooks read none of them."""
        if self._decoded is None:
            self._decoded = abi.Event.decode(self._encoded)
        return self._decoded

    def _decide(self) -> Any:
        """Return this hook's part of the decision."""
        if _state.event is not self:
            self._refuse_late()
        if self._part is None:
            self._part = wire.blank(self._part_type)
        return self._part

    def _add_to_decision(self, fields: bytes) -> None:
        if _state.event is not self:
            self._refuse_late()
        self._decision += fields

    def _refuse_late(self) -> NoReturn:
        raise RuntimeError(
            f"this {type(self).__name__} is from a hook that has returned, so it decides nothing more; "
            "call a method of the running hook's own event"
        )

    @property
    def turn(self) -> int:
        """The agent's model call that this event belongs to, from 1. It is 0 at start."""
        return self._common().turn

    @property
    def elapsed(self) -> float:
        """The episode's time so far, in seconds."""
        return self._common().elapsed_ms / 1000

    @property
    def left(self) -> Budget:
        """The budget that the agent and the harness's effects still share."""
        left = self._common().left or abi.Budget()
        return Budget(left.model_calls, left.tokens, left.time_ms / 1000)

    @property
    def seed(self) -> int:
        """The same for every harness on one task and repetition of a run. The `random` module follows it."""
        return self._common().seed

    @property
    def conversation(self) -> str:
        """`MAIN_CONVERSATION`, unless the agent holds several."""
        return self._common().conversation

    @property
    def sub_agent(self) -> bool:
        """Whether the conversation is a sub-agent's. Only the tool hooks fire for those."""
        return self._common().sub_agent

    def note(self, text: str) -> None:
        """Add a line to the trace. The model never sees it."""
        self._add_to_decision(wire.text(_NOTE_TAG, _check.text("a note", text)))

    def end(self, final_text: str = "") -> None:
        """Finish the episode when the hook returns, with this final text. The work so far is graded."""
        self._add_to_decision(abi.Decision(end=_check.text("the final text", final_text)).encode())

    def adopt(self, attempt: abi.AttemptReply) -> None:
        """Finish the episode, and have an attempt's workspace and final text graded in place of its own.

        Calling `end` afterwards changes only the text.
        """
        _check.instance("the attempt to adopt", attempt, abi.AttemptReply, "what harness.attempt returned")
        self._add_to_decision(abi.Decision(end=attempt.final_text, adopt=attempt.number).encode())


def _public_names(cls: type, *, fields: bool) -> list[str]:
    """Return the names of an event's fields, or of its methods."""
    return [name for name in dir(cls) if name[0] != "_" and isinstance(getattr(cls, name), property) == fields]


def add_paragraph(text: str | None, paragraph: str) -> str:
    return f"{text}\n\n{paragraph}" if text and paragraph else text or paragraph
