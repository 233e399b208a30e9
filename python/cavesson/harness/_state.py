"""What the harness has declared, and the hook that is running."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .. import abi

if TYPE_CHECKING:
    from ._event import Event
    from ._tools import Tool

name = ""
effects: list[abi.Effect] = []
handlers: dict[abi.Hook, list[Callable[[Any], object]]] = {}

declared_tools: dict[str, Tool] = {}
"""The tools that the manifest offers."""
episode_tools: dict[str, Tool] = {}
"""The tools that every model call offers: those of the manifest, and those that start defined."""
answered_tools: dict[str, Tool] = {}
"""Every tool that the agent's model has been offered, even if for one call only."""

sealed = False
"""True once the host has read the manifest."""
event: Event | None = None
"""The event of the running hook. It is None while the harness is imported."""


def check_unsealed(what: str) -> None:
    if sealed:
        raise RuntimeError(f"{what} does not work inside a hook; move it to the top level of the file")
