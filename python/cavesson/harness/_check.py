"""Checks of the values that an author passes, so that a slip fails on its own line and says what to write."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TypeVar

from .. import abi

T = TypeVar("T")

_MAX_COUNT = 2**32 - 1


def wrong_type(what: str, wanted: str, value: object, advice: str = "") -> TypeError:
    found = "None" if value is None else type(value).__name__
    return TypeError(f"{what} must be {wanted}, not {found}" + (advice and "; " + advice))


def text(what: str, value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, (dict, list, tuple)):
        advice = 'pass json.dumps(value) or "\\n".join(lines)'
    elif isinstance(value, bytes):
        advice = 'pass value.decode(errors="replace")'
    elif isinstance(value, abi.ExecReply):
        advice = "pass its .output"
    elif hasattr(value, "text"):
        advice = "pass its .text"
    elif hasattr(value, "__await__"):
        advice = "await it, in an async def hook"
    else:
        advice = "pass the text itself, or str(value)"
    raise wrong_type(what, "a str", value, advice)


def words(what: str, value: object) -> str:
    """Check text that a model will get as a message, which may not be blank."""
    checked = text(what, value)
    if not checked.strip():
        raise ValueError(f"{what} is blank; give it some text, or do not make this call")
    return checked


def count(what: str, value: object) -> int:
    """Check a limit. None, the default, is 0 on the wire."""
    if value is None:
        return 0
    if isinstance(value, bool) or not isinstance(value, int):
        raise wrong_type(what, "an int", value)
    if value < 1:
        raise ValueError(f"{what} must be at least 1, not {value}; leave it out for the default")
    return min(value, _MAX_COUNT)


def milliseconds(what: str, seconds: object) -> int:
    """Convert a timeout. It rounds up, since 0 stands for the default."""
    if seconds is None:
        return 0
    if isinstance(seconds, bool) or not isinstance(seconds, (int, float)):
        raise wrong_type(what, "a number of seconds", seconds)
    if not seconds > 0:
        raise ValueError(f"{what} must be more than 0 seconds, not {seconds}; leave it out for the default")
    return math.ceil(min(seconds * 1000, _MAX_COUNT))


def choice(what: str, value: object, choices: Iterable[T]) -> T:
    for candidate in choices:
        if candidate == value:
            return candidate
    raise ValueError(f"{what} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def items(what: str, values: object) -> list[object]:
    if type(values) is list or type(values) is tuple:  # the check below is slow
        return list(values)
    if isinstance(values, (str, bytes, dict)) or not isinstance(values, Iterable):
        raise wrong_type(what, "a list", values, "put it in [ ]")
    return list(values)


def instance(what: str, value: object, kind: type[T], wanted: str) -> T:
    if not isinstance(value, kind):
        raise wrong_type(what, wanted, value)
    return value


def params(
    model: object, effort: object, temperature: object, max_output_tokens: object, over: abi.ModelParams | None = None
) -> abi.ModelParams:
    """Check a model's parameters. One that is None keeps the value that it has in `over`."""
    changes: dict[str, object] = {}
    if model is not None:
        changes["model"] = text("model", model)
    if effort is not None:
        changes["effort"] = choice("effort", effort, abi.EFFORT_NAMES[1:])
    if temperature is not None:
        if not isinstance(temperature, (int, float)):
            raise wrong_type("temperature", "a number", temperature)
        if not 0 <= temperature <= 2:
            raise ValueError(f"temperature must be from 0 to 2, not {temperature}")
        changes["temperature"] = temperature
    if max_output_tokens is not None:
        changes["max_output_tokens"] = count("max_output_tokens", max_output_tokens)
    return (over or abi.ModelParams()).copy(**changes)
