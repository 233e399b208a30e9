import re
import subprocess

import pytest

from cavesson import _binary, harness
from cavesson.testing import Harness


@pytest.fixture(scope="module")
def reference():
    return subprocess.run([_binary.find(), "sdk"], capture_output=True, text=True, check=True).stdout


def public_names():
    for name in harness.__all__:
        yield name
        value = getattr(harness, name)
        if isinstance(value, type) and not issubclass(value, (Exception, tuple)):
            yield from (member for member in dir(value) if member[0] != "_" and member not in ("encode", "decode"))


def test_it_is_short_and_has_every_public_name(reference):
    assert len(reference.splitlines()) <= 150
    in_code = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", reference.split("```")[-1]))))
    assert set(public_names()) - in_code == set()


def test_its_example_passes_check(reference, tmp_path):
    example = tmp_path / "example.py"
    example.write_text(re.search(r"```python\n(.*?)```", reference, re.DOTALL)[1])
    checked = subprocess.run([_binary.find(), "check", example], capture_output=True, text=True)
    assert "example passes" in checked.stdout, checked.stderr


def test_the_modules_that_it_rules_out_do_not_import(reference, write_harness):
    listed = re.search(r"native library: (.*?)\.\s", reference, re.DOTALL)[1]
    modules = ["json", *re.findall(r"`(\w+)`", listed)]
    source = f"""
        @harness.on_start
        def probe(start):
            for name in {modules}:
                try:
                    start.note(__import__(name).__name__)
                except ImportError:
                    pass
    """
    h = Harness(write_harness(source))
    h.start()
    assert len(modules) > 5 and h.notes == ["json"]
