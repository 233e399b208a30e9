"""Calling an author's functions, which may be async, and naming them in errors."""

from __future__ import annotations

from types import CoroutineType

# Flags of a code object. The inspect module has them too, but is slow to import.
TAKES_STAR_ARGS = 0x04
_IS_ASYNC = 0x80


def describe(function: object) -> str:
    """Name a function with its file and line, for an error that has no frame of the author's."""
    name = getattr(function, "__name__", repr(function))
    while hasattr(function, "__wrapped__"):  # a decorator's wrapper has another place, or none
        function = function.__wrapped__
    code = getattr(function, "__code__", None)
    if not code:
        return name
    path = code.co_filename
    file = path.removeprefix("/harness/") if path.startswith("/harness/") else path.rpartition("/")[2]
    return f"{name} ({file}:{code.co_firstlineno})"


def prepare(function: object) -> None:
    """Import asyncio now if the function will need it, so that no episode pays for that."""
    code = getattr(function, "__code__", None)
    if code and code.co_flags & _IS_ASYNC:
        import asyncio  # noqa: F401


def finish(returned: object) -> object:
    """Return what a function returned, after running it to its end if it was async."""
    if not isinstance(returned, CoroutineType):
        return returned
    import asyncio

    outer = asyncio._get_running_loop()
    task = asyncio.current_task(outer) if outer else None
    if outer is None or task is None:
        return asyncio.run(returned)
    # An async hook is running an async tool through run_tool. Loops do not nest, so the hook's steps aside meanwhile.
    asyncio._leave_task(outer, task)
    asyncio._set_running_loop(None)
    try:
        return asyncio.run(returned)
    finally:
        asyncio._set_running_loop(outer)
        asyncio._enter_task(outer, task)
