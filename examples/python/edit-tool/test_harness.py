import pytest

from cavesson.testing import Harness


def test_shows_a_range_of_lines():
    h = Harness()
    h.files["a.txt"] = "one\ntwo\nthree\n"
    assert h.call_tool("view_file", path="a.txt", first=2).output == "2\ttwo\n3\tthree\n"
    assert h.call_tool("view_file", path="a.txt", count=1).output == "1\tone\n"
    assert h.call_tool("view_file", path="a.txt", first=4).output == "The file ends before line 4."
    assert h.call_tool("view_file", path="a.txt", first=0).denied
    assert h.call_tool("view_file", path="missing.txt").denied


def test_replaces_a_string_and_keeps_every_other_byte():
    h = Harness()
    h.files["a.ini"] = b"caf\xe9\r\ntimeout = 30\r\n"
    assert h.call_tool("replace_text", path="a.ini", old="30", new="90").output == "Replaced at line 2."
    assert h.files["a.ini"] == b"caf\xe9\r\ntimeout = 90\r\n"


@pytest.mark.parametrize(
    ("content", "reason"),
    [("10", "does not hold"), ("30 30", "more than once"), ("30\0", "binary")],
)
def test_refuses_an_unsafe_edit(content, reason):
    h = Harness()
    h.files["a.ini"] = content
    verdict = h.call_tool("replace_text", path="a.ini", old="30", new="90")
    assert verdict.denied and reason in verdict.output
    assert h.files["a.ini"] == content
