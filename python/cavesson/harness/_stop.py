"""The events around an episode's end: the agent's wish to stop, and learning from finished episodes."""

from __future__ import annotations

from .. import abi
from ..abi import wire
from . import _check
from ._event import Event, add_paragraph


class Stop(Event):
    """The agent wants to finish."""

    __slots__ = ()
    _told: abi.Stop
    _part_type = abi.StopDecision
    _setters = {"final_text": "end(final_text)"}

    @property
    def final_text(self) -> str:
        """The agent's last message."""
        return self._told.final_text

    @property
    def refused(self) -> int:
        """How many stops the harness has refused so far."""
        return self._told.refused

    def continue_with(self, message: str) -> None:
        """Send the agent back to work with a message."""
        part: abi.StopDecision = self._decide()
        part.continue_with = add_paragraph(part.continue_with, _check.words("continue_with's message", message))


class Learn(Event):
    """A batch of training tasks. Of the effects, only the model works here, and there is no episode to end."""

    __slots__ = ()
    _told: abi.Learn
    _part_type = abi.LearnDecision
    _setters = {"memory": "keep(text)"}

    @property
    def examples(self) -> list[abi.Example]:
        """The tasks, with their labels or their episodes, as the operator chose."""
        return self._told.examples

    @property
    def memory(self) -> str:
        """What has been kept so far. In the end it becomes each episode's `Start.memory`."""
        return self._told.memory

    @property
    def max_memory_bytes(self) -> int:
        """The most that may be kept, in UTF-8."""
        return self._told.max_memory_bytes

    def keep(self, memory: str) -> None:
        """Replace the memory."""
        part: abi.LearnDecision = self._decide()
        size = len(wire.to_bytes(_check.text("the memory", memory)))
        if size > self.max_memory_bytes:
            raise ValueError(f"the memory has {size} bytes, and the limit is {self.max_memory_bytes}; keep less")
        part.memory = memory
        self._told = self._told.copy(memory=memory)
