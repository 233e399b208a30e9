import os
import subprocess
import sys
from pathlib import Path

import pytest

import cavesson
from cavesson import _binary
from cavesson.testing import Harness

# Native Python would stop here. In the guest, nothing happens.
TRAP = "\nimport sys\nassert sys.platform == 'wasi', 'the source ran outside WebAssembly'\n"


@pytest.fixture
def folder(tmp_path):
    subprocess.run([_binary.find(), "new", tmp_path / "guard", "--lang", "python"], check=True)
    return tmp_path / "guard"


@pytest.mark.parametrize("installed", [False, True])
def test_pytest_passes_in_a_new_harness_and_never_imports_it(folder, installed):
    main = folder / "harness.py"
    main.write_text(main.read_text() + TRAP)
    (folder / "tests").mkdir()
    (folder / "tests" / "test_more.py").write_text((folder / "test_harness.py").read_text())
    (folder / "vendored").mkdir()
    (folder / "vendored" / "test_vendored.py").write_text(TRAP)
    env = {**os.environ, "CAVESSON_BINARY": _binary.find(), "PYTHONPATH": ""}
    if installed:  # the package wins over the folder's copy
        env["PYTHONPATH"] = str(Path(cavesson.__file__).parent.parent)
        (folder / ".cavesson/sdk/cavesson/__init__.py").write_text(TRAP)
    command = [sys.executable, "-m", "pytest", "-q", "--doctest-modules"]
    ran = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert ran.returncode == 0 and "4 passed" in ran.stdout, ran.stdout + ran.stderr


def test_an_edited_harness_is_loaded_again(folder):
    before = Harness(folder)
    main = folder / "harness.py"
    main.write_text(main.read_text().replace("rm -rf", "mv"))
    assert Harness(folder).shell("mv").denied and not before.shell("mv").denied
