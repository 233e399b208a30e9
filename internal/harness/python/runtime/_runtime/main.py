"""Prepares the interpreter, loads a harness into it, and passes the host's calls on to the SDK."""

import gc
import importlib
import importlib.util
import io
import os
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

import _cavesson

from . import folder

# These cost nothing to import in a harness, and their memory is shared between all instances.
PRELOADED = """
    __future__ ast base64 bisect collections contextlib copy csv dataclasses datetime difflib enum fnmatch functools
    hashlib heapq importlib.resources inspect itertools json logging math pathlib random re shlex statistics string
    textwrap traceback typing unicodedata cavesson.harness._dispatch cavesson.harness._signature
    encodings.ascii encodings.latin_1 encodings.utf_8_sig _runtime.slips
"""

# glue.go calls the functions at these places in the list.
LOAD, DESCRIBE, HOOK, FAIL = range(4)
handlers: list[Callable[[Any], bytes]] = []

seeded_by_harness = False


class Log(io.RawIOBase):
    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        return os.write(2, data)


def prepare() -> None:
    """Runs once, when the interpreter is built."""
    sys.stdout = sys.stderr = io.TextIOWrapper(Log(), "utf-8", "backslashreplace", write_through=True)
    sys.stdin = io.StringIO()
    folder.install()
    for name in PRELOADED.split():
        importlib.import_module(name)
    from . import failure, loop

    loop.install()
    notice_seeding()
    handlers.extend([load, describe, first_hook, failure.report])
    _cavesson.set_handlers(handlers)
    gc.collect()
    share_objects()


def notice_seeding() -> None:
    import random

    seed = random.seed

    def noted_seed(a: Any = None, version: int = 2) -> None:
        global seeded_by_harness
        seeded_by_harness = a is not None
        seed(a, version)

    random.seed = noted_seed


def share_objects() -> None:
    """Stops Python from counting references to what exists now. A changed count would copy a page into the instance."""
    for value in gc.get_objects():
        share(value)


def share(value: object) -> None:
    if isinstance(value, FrameType):
        return
    _cavesson.make_immortal(value)
    parts = gc.get_referents(value)
    if isinstance(value, CodeType):
        parts += value.co_consts, value.co_names
    for part in parts:
        # What the collector tracks has its own turn.
        if not gc.is_tracked(part) and not sys._is_immortal(part):
            share(part)


def load(source: bytes) -> bytes:
    from . import slips

    files = sys.modules["__main__"].unpack(source)
    for name, content in files.items():
        folder.add(name, content)
    main = "harness.py" if "harness.py" in files else next(iter(files))
    slips.refuse_hidden_modules(main)
    if main == "harness.py":
        sys.path.append(folder.ROOT)
    spec = importlib.util.spec_from_file_location("harness", f"{folder.ROOT}/{main}")
    assert spec and spec.loader
    sys.modules["harness"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["harness"])
    gc.freeze()
    return b""


def describe(_: None) -> bytes:
    from cavesson.harness import _dispatch, _state

    from . import slips

    manifest = _dispatch.describe()
    slips.refuse_undecorated_hooks([function for functions in _state.handlers.values() for function in functions])
    return manifest


def first_hook(event: bytes) -> bytes:
    """All instances start from one memory, and the host's random bytes follow the episode's seed only from here on."""
    import random

    from cavesson.harness import _dispatch

    if not seeded_by_harness:
        random.seed(int.from_bytes(os.urandom(16)))
    folder.in_episode = True
    handlers[HOOK] = _dispatch.fire
    return _dispatch.fire(event)
