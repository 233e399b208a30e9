from cavesson.testing import Harness


def test_keeps_both_ends_of_a_long_output():
    output = Harness().after_tool("make", "é" * 4000 + "x" * 500 + "ü" * 4000)
    assert output.splitlines() == ["é" * 4000, "[500 characters cut; use grep, head or tail to see them]", "ü" * 4000]


def test_leaves_a_short_output_alone():
    assert Harness().after_tool("make", "x" * 8000) == "x" * 8000
