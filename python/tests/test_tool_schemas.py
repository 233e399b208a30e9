"""These run the SDK natively, on the oldest Python. test_tools.py has tools in the guest."""

from __future__ import annotations

import enum
import functools
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Optional, TypedDict

import pytest

from cavesson import harness


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Span(TypedDict, total=False):
    start: int


@dataclass
class Edit:
    line: int
    words: list[str] = field(default_factory=list)

    def __post_init__(self):
        if self.line < 1:
            raise ValueError("lines count from 1")


@dataclass
class Tree:
    children: list[Tree]


def taking(annotation):
    def function(x):
        return repr(x)

    function.__annotations__["x"] = annotation
    return harness.Tool(function)


def run(tool, raw_arguments):
    return harness.run_tool(harness.Call("id", tool.name, raw_arguments), [tool])


STRING, INTEGER = {"type": "string"}, {"type": "integer"}
EDIT = {
    "type": "object",
    "properties": {"line": INTEGER, "words": {"type": "array", "items": STRING}},
    "required": ["line"],
}


@pytest.mark.parametrize(
    ("annotation", "schema", "good", "converted", "bad", "complaint"),
    [
        (str, STRING, "a", "a", 1, "x must be a string, not 1"),
        (int, INTEGER, 2.0, 2, True, "x must be an integer, not true"),
        (float, {"type": "number"}, 2, 2.0, 10**400, "x must be a number"),
        (bool, {"type": "boolean"}, False, False, "no", 'x must be true or false, not "no"'),
        (Path, STRING, "a/b", Path("a/b"), None, "x must be a path, not null"),
        (list[int], {"type": "array", "items": INTEGER}, [1], [1], [1, "2"], "x[1] must be an integer"),
        (tuple[int, ...], {"type": "array", "items": INTEGER}, [1], (1,), 1, "x must be an array"),
        (dict[str, Any], {"type": "object"}, {"a": None}, {"a": None}, [], "x must be an object"),
        (dict[str, int], {"type": "object", "additionalProperties": INTEGER}, {}, {}, {"a": ""}, "x.a must be"),
        (Literal[1, 2], {"type": "integer", "enum": [1, 2]}, 1, 1, True, "x must be one of 1, 2, not true"),
        (Colour, {"type": "string", "enum": ["red", "blue"]}, "red", Colour.RED, "RED", 'one of "red", "blue"'),
        (int | str, {"anyOf": [INTEGER, STRING]}, "a", "a", 1.5, "x must be an integer or a string"),
        (Optional[Edit], {"anyOf": [EDIT, {"type": "null"}]}, None, None, {}, "x.line is missing"),  # noqa: UP045
        (Annotated[int, "A count."], {**INTEGER, "description": "A count."}, 1, 1, "1", "x must be an integer"),
        (Span, {"type": "object", "properties": {"start": INTEGER}}, {}, {}, {"end": 1}, "x.end is unknown"),
        (Edit, EDIT, {"line": 1}, Edit(1), {"line": 0}, "x: lines count from 1"),
    ],
)
def test_a_type_gives_a_schema_and_a_check(annotation, schema, good, converted, bad, complaint):
    tool = taking(annotation)
    assert tool.schema == {"type": "object", "properties": {"x": schema}, "required": ["x"]}
    assert run(tool, json.dumps({"x": good})) == harness.Result("id", repr(converted))
    refused = run(tool, json.dumps({"x": bad}))
    assert refused.is_error and complaint in refused.output


@pytest.mark.parametrize(
    ("raw_arguments", "complaint"),
    [
        ('{"x": ', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("[]", "the arguments must be an object"),
        ("", "x is missing; it must be an integer"),
        ('{"x": 1, "y": 2}', "y is unknown; the names are: x"),
    ],
    ids=range(5),
)
def test_bad_arguments_go_back_to_the_model(raw_arguments, complaint):
    refused = run(taking(int), raw_arguments)
    assert refused.is_error and complaint in refused.output


def test_a_default_is_shown_and_stands_in_for_null():
    def paint(colour: Colour = Colour.RED, coats=2, when: str | None = "now"):
        return [colour, coats, when]

    tool = harness.Tool(paint)
    assert "required" not in tool.schema
    assert tool.schema["properties"]["colour"]["default"] == "red"
    assert tool.schema["properties"]["coats"] == {"type": "integer", "default": 2}
    assert run(tool, '{"coats": null, "when": null}').output == '["red", 2, null]'


@pytest.mark.parametrize(
    "docstring",
    [
        "Find it.\n\nArgs:\n    x (int): How far,\n        as in: 3.\n\n    y: Why.\n\nBe brief.",
        "Find it.\n\n:param int x: How far,\n    as in: 3.\n:param y: Why.\n\nBe brief.",
    ],
)
def test_a_docstring_describes_the_tool_and_its_parameters(docstring):
    def find(x: int, y: str): ...

    find.__doc__ = docstring
    tool = harness.Tool(find)
    assert tool.description == "Find it.\n\nBe brief."
    assert [p["description"] for p in tool.schema["properties"].values()] == ["How far, as in: 3.", "Why."]


def test_a_method_and_a_partial_function_are_tools_too():
    class Shelf:
        def add(self, x: int, y: int) -> int:
            """Add."""
            return x + y

    assert run(harness.Tool(Shelf().add), '{"x": 1, "y": 2}').output == "3"
    add_five = harness.Tool(functools.partial(Shelf().add, 5), name="add_five")
    assert (add_five.description, run(add_five, '{"y": 2}').output) == ("Add.", "7")


@pytest.mark.parametrize(
    ("make", "advice"),
    [
        (lambda: taking(bytes), "x of the tool function .*cannot send a <class 'bytes'>; use str"),
        (lambda: taking(dict[int, str]), "cannot send"),
        (lambda: taking(Tree), "Tree contains itself"),
        (lambda: taking("Later"), "define it at the top level, above the tool"),
        (lambda: harness.Tool(lambda x: x, name="f"), "has no type; write one"),
        (lambda: harness.Tool(lambda self: self, name="f"), "is a method; register it from an instance"),
        (lambda: harness.Tool(functools.cache(taking)), r"taking \(test_tool_schemas.py:\d+\) has no type"),
        (lambda: harness.Tool(lambda *x: x, name="f"), "make x of .* a plain parameter"),
        (lambda: harness.Tool(lambda: ""), "pass name="),
        (lambda: harness.Tool(repr, schema='{"type": "object"}'), "must be a dict"),
        (lambda: harness.Tool({"name": "f"}), "must be a function"),
    ],
)
def test_a_function_that_cannot_be_a_tool_is_refused_with_advice(make, advice):
    with pytest.raises((TypeError, ValueError), match=advice):
        make()
