"""Tells the host of an exception that the harness did not catch: what it was, where, and what to do about it."""

import sys
import traceback
from types import TracebackType
from typing import NoReturn

import _cavesson

from . import folder

# These exit statuses are part of the contract in package script.
RAISED, OUT_OF_MEMORY, TOO_DEEP = 1, 2, 3

LONGEST_MESSAGE = 500

NO_NETWORK = "a harness has no network, so call a model with harness.ask, or run a command with harness.exec"
NO_PROCESSES = "a harness cannot start a process, so run the command with harness.exec"
NO_THREADS = "a harness has one thread, so call the function directly"
ADVICE_FOR_LIBRARY = {
    "/lib/socket.py": NO_NETWORK,
    "/lib/urllib/request.py": NO_NETWORK,
    "/lib/subprocess.py": NO_PROCESSES,
    "/lib/threading.py": NO_THREADS,
    "/lib/tempfile.py": folder.READ_ONLY,
}
ADVICE_FOR_MISSING = {
    "ssl": NO_NETWORK,
    "system": NO_PROCESSES,
    "popen": NO_PROCESSES,
    "fork": NO_PROCESSES,
}


def report(error: BaseException) -> NoReturn:
    sys.setrecursionlimit(1000)
    place = own_position(error)
    if isinstance(error, MemoryError) and not error.args:  # the parser's has a message
        stop(OUT_OF_MEMORY, place)
    if isinstance(error, SystemExit):
        stop(RAISED, f"exited{place}; return instead, and use the event's end method to finish the episode")

    summary = traceback.TracebackException.from_exception(error, limit=-20)
    text = str(error.msg if isinstance(error, SyntaxError) else summary)[:LONGEST_MESSAGE]
    cause = f"raised {type(error).__name__}{place}" + (f": {text}" if text else "")
    if advice := next_step(error):
        cause += "; " + advice
    print("".join(summary.format())[-8000:], end="", file=sys.stderr)
    stop(TOO_DEEP if isinstance(error, RecursionError) else RAISED, cause)


def stop(status: int, text: str) -> NoReturn:
    _cavesson.write(text.encode(errors="replace"))
    _cavesson.exit(status)


def own_position(error: BaseException) -> str:
    """Returns " at FILE:LINE" for the innermost place in the harness's own source, or "" if there is none."""
    places = frames(error.__traceback__)
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno or 1))
    for file, line in reversed(places):
        if file.startswith(folder.ROOT + "/"):
            return f" at {file.removeprefix(folder.ROOT + '/')}:{line}"
    return ""


def frames(start: TracebackType | None) -> list[tuple[str, int]]:
    return [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(start)]


def next_step(error: BaseException) -> str:
    """Returns advice, or "" for an error whose own message has it."""
    if isinstance(error, SyntaxError):
        return f"write it as Python {sys.version_info.major}.{sys.version_info.minor} expects"
    if isinstance(error, RecursionError):
        return "look for endless recursion, or use a loop"
    if isinstance(error, MemoryError):
        return "split the longest expression or chain of elif"
    files = [file for file, _ in frames(error.__traceback__)]
    if not files or files[-1].startswith(("/lib/cavesson/", "/lib/_runtime/")):
        return ""
    if isinstance(error, ImportError | AttributeError) and error.name in ADVICE_FOR_MISSING:
        return ADVICE_FOR_MISSING[error.name]
    if isinstance(error, ModuleNotFoundError) and error.name:
        return advise_on_import(error.name)
    for file in files:
        if file in ADVICE_FOR_LIBRARY:
            return ADVICE_FOR_LIBRARY[file]
    if isinstance(error, OSError):
        return folder.READ_ONLY
    return "correct that line, or catch the exception"


def advise_on_import(name: str) -> str:
    package = name.partition(".")[0]
    native = "/" + name.rpartition(".")[2] + "."
    if any(native in path and path.endswith((".so", ".pyd")) for path in folder.files):
        return "it is a native module, and a harness can import only pure Python, so do without it"
    if package in sys.stdlib_module_names:
        return "this part of the standard library needs native code that a harness lacks, so do without it"
    if package in sys.modules:
        return "check its name"
    return (
        "use the standard library, or copy a pure-Python package into the harness's folder "
        "with `pip install --target FOLDER NAME`"
    )
