import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cavesson import _binary


def program(path, says):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\necho {says} "$@"\nexit 7\n')
    path.chmod(0o755)
    return path


@pytest.fixture
def site(tmp_path):
    """A folder that holds the package as an installer leaves it, with no program yet."""
    site = tmp_path / "env/lib/python3/site-packages"
    shutil.copytree(Path(_binary.__file__).parent, site / "cavesson")
    (site / "cavesson-1.0.0.dist-info").mkdir()
    (site / "cavesson-1.0.0.dist-info/RECORD").write_text("cavesson/__init__.py,,\n")
    return site


def run_module(site, **env):
    command = [sys.executable, "-m", "cavesson", "an argument"]
    return subprocess.run(command, cwd=site, env={"PATH": os.devnull, **env}, capture_output=True, text=True)


@pytest.mark.parametrize("scripts", ["../../../bin", "bin"])
def test_the_variable_comes_first_then_the_wheel_then_path(tmp_path, site, scripts):
    path = str(program(tmp_path / "path/cavesson", "path").parent)
    program(site / scripts / "cavesson", "wheel")
    assert run_module(site, PATH=path).stdout == "path an argument\n"

    (site / "cavesson-1.0.0.dist-info/RECORD").write_text("../../../bin/cavesson,,\n")
    assert run_module(site, PATH=path).stdout == "wheel an argument\n"

    done = run_module(site, PATH=path, CAVESSON_BINARY=str(program(tmp_path / "other", "named")))
    assert (done.stdout, done.returncode) == ("named an argument\n", 7)


def test_no_program_is_an_error_with_the_next_step(site):
    done = run_module(site)
    assert done.returncode == 2
    assert "install a release's wheel" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_wrong_variable_does_not_fall_back(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(program(tmp_path / "cavesson", "path").parent))
    monkeypatch.setenv("CAVESSON_BINARY", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="CAVESSON_BINARY is .* not an executable file"):
        _binary.find()
