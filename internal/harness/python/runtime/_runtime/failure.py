"""Tells the host of an exception that the harness did not catch: what it was, where, and what to do about it."""

import sys
import traceback
from typing import NoReturn

import _cavesson

from . import advice, folder

# These exit statuses are part of the contract in package script.
RAISED, OUT_OF_MEMORY, TOO_DEEP = 1, 2, 3

LONGEST_MESSAGE = 500  # in bytes; the host cuts a long cause, whose end is the advice


def report(error: BaseException) -> NoReturn:
    sys.setrecursionlimit(1000)
    place = own_position(error)
    while isinstance(error, BaseExceptionGroup):  # such as a TaskGroup's, which says only how many tasks failed
        error = error.exceptions[0]
        place = own_position(error) or place
    if isinstance(error, MemoryError) and not error.args:  # the parser's has a message
        stop(OUT_OF_MEMORY, place)
    if isinstance(error, SystemExit):
        stop(RAISED, f"exited{place}; return instead, and use the event's end method to finish the episode")

    summary = traceback.TracebackException.from_exception(error, limit=-20)
    text = " ".join(str(error.msg if isinstance(error, SyntaxError) else summary).split())
    text = text.encode(errors="replace")[:LONGEST_MESSAGE].decode(errors="ignore")
    cause = f"raised {type(error).__name__}{place}" + (f": {text}" if text else "")
    if next_step := advice.next_step(error):
        cause += "; " + next_step
    print("".join(summary.format())[-8000:], end="", file=sys.stderr)
    stop(TOO_DEEP if isinstance(error, RecursionError) else RAISED, cause)


def stop(status: int, text: str) -> NoReturn:
    _cavesson.write(text.encode(errors="replace"))
    _cavesson.exit(status)


def own_position(error: BaseException) -> str:
    """Returns " at FILE:LINE" for the innermost place in the author's own source, or "" if there is none."""
    places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno or 1))
    in_folder = [(file, line) for file, line in places if file in folder.files]
    own = [(file, line) for file, line in in_folder if folder.is_authors(file)] or in_folder
    return f" at {folder.relative(own[-1][0])}:{own[-1][1]}" if own else ""
