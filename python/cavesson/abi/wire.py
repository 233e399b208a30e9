"""What the generated messages share: the Protocol Buffers wire format, and values that refuse to be changed.

Text is UTF-8 with the `surrogateescape` handler, so bytes that are not valid UTF-8 come back as they were.
"""

from __future__ import annotations

import json
import struct
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, TypeVar

T = TypeVar("T")

blank = object.__new__
"""Makes a message without running its constructor. Its fields have their class's defaults."""


def _refuse_list(*_: object, **__: object) -> NoReturn:
    raise TypeError(
        "changing this list would decide nothing; call a method of the event, such as request.append(text) or "
        "request.replace(start, stop, messages), or copy it with list(...)"
    )


class FrozenList(list[T]):
    """A list that cannot be changed. Its copies and slices are ordinary lists."""

    __slots__ = ()

    if not TYPE_CHECKING:
        append = extend = insert = pop = remove = clear = sort = reverse = _refuse_list
        __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse_list

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


EMPTY: FrozenList[Any] = FrozenList()


def _refuse_dict(*_: object, **__: object) -> NoReturn:
    raise TypeError(
        "changing a call's arguments would decide nothing; use call.rewrite(command) for a shell, or "
        'call.rewrite_arguments({**call.arguments, "name": value}), or copy them with dict(...)'
    )


class FrozenArguments(dict[str, Any]):
    """A dict that cannot be changed. Its copies are ordinary dicts."""

    __slots__ = ()

    if not TYPE_CHECKING:
        pop = popitem = clear = update = setdefault = __setitem__ = __delitem__ = __ior__ = _refuse_dict

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class Record:
    """A message. Two are equal if their fields are."""

    _fields: ClassVar[tuple[str, ...]] = ()

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(getattr(self, name) == getattr(other, name) for name in self._fields)

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name in self._fields if (value := getattr(self, name)))
        return f"{type(self).__name__}({', '.join(shown)})"


class Frozen(Record):
    """A message that cannot be changed."""

    def __hash__(self) -> int:
        return hash(repr(self))

    if not TYPE_CHECKING:  # a type checker would take these as leave to use any name

        def __setattr__(self, name, value):
            kind = type(self).__name__
            raise AttributeError(
                f"assigning to {kind}.{name} would decide nothing; make a new one, as with .copy({name}=...), "
                "and pass it to a method of the event, such as request.replace(start, stop, messages)"
            )

        def __getitem__(self, name):
            raise TypeError(f"a {type(self).__name__} is not a dict or a tuple; read ." + ", .".join(self._fields))

    def copy(self: F, **changes: Any) -> F:
        """Return a copy in which these fields differ."""
        return type(self)(**{name: getattr(self, name) for name in self._fields} | changes)


F = TypeVar("F", bound=Frozen)


class WithArguments(Frozen):
    """The part of ToolCall that parses its arguments."""

    raw_arguments: str

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """The arguments, parsed. It is empty if what the model wrote is not a JSON object."""
        try:
            parsed = json.loads(self.raw_arguments)
        except (ValueError, RecursionError):
            parsed = None
        return FrozenArguments(parsed if isinstance(parsed, dict) else {})


def to_bytes(value: str) -> bytes:
    """Encode text. A lone surrogate that stands for no byte becomes U+FFFD."""
    try:
        return value.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        strays = [*range(0xD800, 0xDC80), *range(0xDD00, 0xE000)]
        return value.translate(dict.fromkeys(strays, 0xFFFD)).encode("utf-8", "surrogateescape")


_BYTES = [bytes([value]) for value in range(256)]


def number(tag: bytes, value: int) -> bytes:
    """Encode a tag and a varint."""
    if value < 0:
        value += 1 << 64
    while value > 127:
        tag += _BYTES[value & 127 | 128]
        value >>= 7
    return tag + _BYTES[value]


def span(tag: bytes, data: bytes) -> bytes:
    """Encode a length-delimited field."""
    size = len(data)
    return b"".join((tag, _BYTES[size], data)) if size < 128 else number(tag, size) + data


def text(tag: bytes, value: str) -> bytes:
    try:
        return span(tag, value.encode())
    except UnicodeEncodeError:
        return span(tag, to_bytes(value))


def double(tag: bytes, value: float) -> bytes:
    return tag + struct.pack("<d", value)


def malformed() -> ValueError:
    return ValueError("not a valid Protocol Buffers message")


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """Return the varint that starts at `at`, and where it ends."""
    value = data[at]
    if value < 128:
        return value, at + 1
    value -= 128
    weight = 128  # the interpreter has fast paths for multiplication, and none for shifts
    while (byte := data[at := at + 1]) > 127:
        value += (byte - 128) * weight
        weight *= 128
    return value + byte * weight, at + 1


def odd_field(data: bytes, at: int) -> tuple[int, int, int]:
    """Read a field whose tag is long or whose width is fixed. Return its tag, its number or length, and their end."""
    tag, at = read_varint(data, at)
    if not tag & 5:
        return tag, *read_varint(data, at)
    if tag & 3 != 1:
        raise malformed()
    end = at + (4 if tag & 4 else 8)
    return tag, int.from_bytes(data[at:end], "little"), end


def read_double(bits: int) -> float:
    value: float = struct.unpack("<d", bits.to_bytes(8, "little"))[0]
    return value


def add(fields: dict[str, Any], name: str, item: object) -> None:
    """Add an item to a repeated field of the message being decoded."""
    if name not in fields:
        fields[name] = FrozenList()
    list.append(fields[name], item)


def add_packed(fields: dict[str, Any], name: str, names: tuple[str, ...], data: bytes) -> None:
    """Add the values of a packed enum."""
    at = 0
    while at < len(data):
        value, at = read_varint(data, at)
        add(fields, name, names[value if value < len(names) else 0])
