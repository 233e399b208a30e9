"""Python's types as JSON Schemas, each with a function that checks a model's value and converts it."""

from __future__ import annotations

import dataclasses
import enum
import json
import os
import types
import typing
from collections import abc
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple, Union

from ..abi import wire


class Mismatch(Exception):
    """A value does not fit its type. The message is for the model."""


class Shape(NamedTuple):
    """A type's schema, the words for it, and a function of a JSON value and its path that returns the Python value."""

    schema: dict[str, Any]
    wanted: str
    convert: Callable[[Any, str], Any]


class Field(NamedTuple):
    """A parameter of a function, or a field of a TypedDict or a dataclass."""

    name: str
    shape: Shape
    required: bool
    default: object = None
    description: str = ""


def _mismatch(path: str, wanted: str, value: object) -> Mismatch:
    return Mismatch(f"{path or 'the arguments'} must be {wanted}, not {json.dumps(value)[:80]}")


def _scalar(name: str, wanted: str, fits: Callable[[Any], bool], make: Callable[[Any], Any] = lambda v: v) -> Shape:
    def convert(value: Any, path: str) -> Any:
        if not fits(value):
            raise _mismatch(path, wanted, value)
        return make(value)

    return Shape({"type": name}, wanted, convert)


_ANY = Shape({}, "any value", lambda value, _: value)
_SCALARS = {
    str: _scalar("string", "a string", lambda v: type(v) is str),
    int: _scalar("integer", "an integer", lambda v: type(v) is int or (type(v) is float and v.is_integer()), int),
    float: _scalar("number", "a number", lambda v: type(v) in (int, float) and abs(v) < 1e308, float),
    bool: _scalar("boolean", "true or false", lambda v: type(v) is bool),
    type(None): _scalar("null", "null", lambda v: v is None),
}
_CONTAINERS: dict[type, str] = {list: "array", dict: "object"}
_ARRAYS = {list: list, abc.Sequence: list, abc.Iterable: list, tuple: tuple, set: set, frozenset: frozenset}


def type_hints(owner: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner, include_extras=True)
    except NameError as error:
        raise TypeError(
            f"a type in {owner.__name__} is unknown ({error}); import or define it at the top level, above the tool"
        ) from None


def allows_none(annotation: object) -> bool:
    return annotation is type(None) or type(None) in typing.get_args(annotation)


def shape_of(annotation: Any, within: tuple[object, ...] = ()) -> Shape:
    """Return a type's shape. `within` holds the types that this one is part of."""
    if annotation in within:
        raise TypeError(f"{annotation.__name__} contains itself, which not every provider takes; use dict there")
    within += (annotation,)
    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin is Annotated:
        shape = shape_of(arguments[0], within)
        description = " ".join(item for item in arguments[1:] if isinstance(item, str))
        return shape._replace(schema={**shape.schema, "description": description}) if description else shape
    if origin is Any or origin is object:
        return _ANY
    if origin in _SCALARS:
        return _SCALARS[origin]
    if origin is Literal:
        return _choices(arguments)
    if origin is Union or origin is types.UnionType:
        return _union([shape_of(argument, within) for argument in arguments])
    if origin in _ARRAYS and (origin is not tuple or arguments[1:] in ((), (...,))):
        return _array(shape_of(arguments[0], within) if arguments else _ANY, _ARRAYS[origin])
    if origin in (dict, abc.Mapping) and arguments[:1] in ((), (str,)):
        return _mapping(shape_of(arguments[1], within) if arguments else _ANY)
    if isinstance(origin, type) and issubclass(origin, enum.Enum):
        return _choices(tuple(origin))
    if isinstance(origin, type) and issubclass(origin, os.PathLike):
        return _scalar("string", "a path", lambda v: type(v) is str, origin)
    if typing.is_typeddict(origin):
        return record(_typed_dict_fields(origin, within), dict)
    if isinstance(origin, type) and dataclasses.is_dataclass(origin):
        return record(_dataclass_fields(origin, within), origin)
    for alias in ("__value__", "__supertype__"):  # of a `type` statement, and of NewType
        if hasattr(origin, alias):
            return shape_of(getattr(origin, alias), within)
    raise TypeError(
        f"a model cannot send a {annotation!r}; use str, int, float, bool, list[T], dict[str, T], Literal, an Enum, "
        "a TypedDict, a dataclass or a union of these"
    )


def _choices(members: tuple[Any, ...]) -> Shape:
    values = [member.value if isinstance(member, enum.Enum) else member for member in members]
    kinds = {type(value) for value in values}
    if not values or not kinds <= _SCALARS.keys():
        raise TypeError(f"the choices {values!r} must be strings, numbers or booleans, and at least one")
    wanted = "one of " + ", ".join(map(json.dumps, values))

    def convert(value: Any, path: str) -> Any:
        for member, known in zip(members, values, strict=True):
            if known == value and isinstance(known, bool) == isinstance(value, bool):
                return member
        raise _mismatch(path, wanted, value)

    schema = _SCALARS[kinds.pop()].schema if len(kinds) == 1 else {}
    return Shape({**schema, "enum": values}, wanted, convert)


def _union(shapes: list[Shape]) -> Shape:
    wanted = " or ".join(shape.wanted for shape in shapes)

    def convert(value: Any, path: str) -> Any:
        deeper = []  # mismatches inside an array or an object, which say more than a list of the choices
        for shape in shapes:
            try:
                return shape.convert(value, path)
            except Mismatch as error:
                if shape.schema.get("type") == _CONTAINERS.get(type(value), ""):
                    deeper.append(str(error))
        raise Mismatch(", or ".join(deeper)) if deeper else _mismatch(path, wanted, value)

    return Shape({"anyOf": [shape.schema for shape in shapes]}, wanted, convert)


def _array(item: Shape, make: Callable[[list[Any]], Any]) -> Shape:
    def convert(value: Any, path: str) -> Any:
        if type(value) is not list:
            raise _mismatch(path, "an array", value)
        items = [item.convert(entry, f"{path}[{index}]") for index, entry in enumerate(value)]
        try:
            return make(items)
        except TypeError:  # a set of arrays or objects
            raise _mismatch(path, "an array of plain values", value) from None

    return Shape({"type": "array", "items": item.schema}, "an array", convert)


def _mapping(item: Shape) -> Shape:
    def convert(value: Any, path: str) -> Any:
        if type(value) is not dict:
            raise _mismatch(path, "an object", value)
        return {key: item.convert(entry, f"{path}.{key}") for key, entry in value.items()}

    schema = {"type": "object", "additionalProperties": item.schema} if item.schema else {"type": "object"}
    return Shape(schema, "an object", convert)


def _typed_dict_fields(kind: Any, within: tuple[object, ...]) -> list[Field]:
    fields = []
    for name, annotation in type_hints(kind).items():
        required = name in kind.__required_keys__
        # With postponed annotations, __required_keys__ knows nothing of these qualifiers.
        while (qualifier := getattr(typing.get_origin(annotation), "_name", None)) in _QUALIFIERS:
            required = _QUALIFIERS[qualifier](required)
            (annotation,) = typing.get_args(annotation)
        fields.append(Field(name, shape_of(annotation, within), required))
    return fields


_QUALIFIERS: dict[str | None, Callable[[bool], bool]] = {
    "Required": lambda _: True,
    "NotRequired": lambda _: False,
    "ReadOnly": lambda required: required,
}


def _dataclass_fields(kind: type, within: tuple[object, ...]) -> list[Field]:
    hints, fields = type_hints(kind), []
    for field in dataclasses.fields(kind):
        if field.init:
            required = field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING
            fields.append(Field(field.name, shape_of(hints[field.name], within), required, field.default))
    return fields


def record(fields: list[Field], make: Callable[..., Any], *, takes_others: bool = False) -> Shape:
    """Return the shape of an object with named fields. `make` gets them as keyword arguments."""
    by_name = {field.name: field for field in fields}

    def convert(value: Any, path: str) -> Any:
        if type(value) is not dict:
            raise _mismatch(path, "an object", value)
        prefix, converted = path and path + ".", {}
        for name, entry in value.items():
            if name not in by_name:
                if not takes_others:
                    raise Mismatch(f"{prefix}{name} is unknown; the names are: {', '.join(by_name) or 'none'}")
                converted[name] = entry
                continue
            try:
                converted[name] = by_name[name].shape.convert(entry, prefix + name)
            except Mismatch:
                if entry is not None or by_name[name].required:  # models send null for what they mean to leave out
                    raise
        for field in fields:
            if field.required and field.name not in converted:
                raise Mismatch(f"{prefix}{field.name} is missing; it must be {field.shape.wanted}")
        try:
            return make(**converted)
        except ValueError as error:  # a dataclass's own check
            raise Mismatch(f"{path}: {error}") from None

    schema: dict[str, Any] = {"type": "object", "properties": {field.name: _property(field) for field in fields}}
    if required := [field.name for field in fields if field.required]:
        schema["required"] = required
    return Shape(schema, "an object", convert)


def _property(field: Field) -> dict[str, Any]:
    schema = dict(field.shape.schema)
    if field.description:
        schema.setdefault("description", field.description)
    if not field.required and field.default is not None:
        try:
            schema["default"] = json.loads(json.dumps(field.default, default=to_json, allow_nan=False))
        except (TypeError, ValueError):
            return schema  # JSON cannot show this default, which applies all the same
    return schema


def to_json(value: object) -> object:
    """Convert a value that the json module does not know."""
    if isinstance(value, enum.Enum):
        return value.value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, wire.Record):
        return {name: getattr(value, name) for name in value._fields}
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=str)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"JSON has no form for a {type(value).__name__}")
