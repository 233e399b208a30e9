"""Finds the cavesson program."""

import os
import shutil
from importlib import metadata
from pathlib import Path

VARIABLE = "CAVESSON_BINARY"


def find() -> str:
    """Returns the absolute path of the program: $CAVESSON_BINARY, or the one from this package's wheel, or PATH's.

    Raises FileNotFoundError if there is none.
    """
    named = os.environ.get(VARIABLE)
    if named:
        found = shutil.which(named)
        if found is None:
            raise FileNotFoundError(f"{VARIABLE} is {named!r}, which is not an executable file; correct it or unset it")
        return os.path.abspath(found)
    found = _from_wheel() or shutil.which("cavesson")
    if found is None:
        raise FileNotFoundError(
            "the cavesson program is not on PATH, and this copy of the Python package came without it; "
            f"install a release's wheel, or build the program with `make build` and set {VARIABLE} to its path"
        )
    return os.path.abspath(found)


def _from_wheel() -> str | None:
    """Asks the installer's record where it put the program, so that an environment need not be activated."""
    site = Path(__file__).parent.parent
    for distribution in metadata.distributions(name="cavesson", path=[str(site)]):
        for file in distribution.files or []:
            if file.name != "cavesson":
                continue
            # pip install --target moves the program to bin/ after it has written the record.
            return shutil.which(site / "bin" / "cavesson") or shutil.which(site / file)
    return None
