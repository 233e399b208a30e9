import itertools
import os
import sys
import textwrap
from pathlib import Path

import pytest

from cavesson.testing import Harness

# Share the Go tests' cache, and keep out of the user's own.
_CACHES = Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")
os.environ.setdefault("CAVESSON_CACHE_DIR", str(Path(os.environ.get("XDG_CACHE_HOME", _CACHES), "cavesson-test")))


@pytest.fixture(scope="session")
def write_harness(tmp_path_factory):
    """Returns a function that saves source as a harness, with `harness` imported on its first line."""
    folder, numbers = tmp_path_factory.mktemp("harnesses"), itertools.count(1)

    def write(source):
        path = folder / f"case{next(numbers)}.py"
        path.write_text("from cavesson import harness" + textwrap.dedent("\n" + source.lstrip("\n")))
        return path

    return write


@pytest.fixture(scope="session")
def load(write_harness):
    """Returns a function that starts a harness from its source."""
    return lambda source: Harness(write_harness(source))
