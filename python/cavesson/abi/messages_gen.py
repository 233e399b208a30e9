# Code generated from hooks.proto. DO NOT EDIT.
# ruff: noqa: E501
# fmt: off
"""The messages of hooks.proto, each with its own encoder and decoder."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Final, Literal

from . import wire

REVISION: Final = 2
"""The revision of the ABI that this SDK speaks."""

Hook = Literal["unspecified", "start", "before_model", "after_model", "before_tool", "after_tool", "stop", "learn"]
"""Hook is a point where a harness is called."""
HOOK_NAMES: Final[tuple[Hook, ...]] = ("unspecified", "start", "before_model", "after_model", "before_tool", "after_tool", "stop", "learn")

Effect = Literal["unspecified", "exec", "model", "attempt", "files", "agent"]
"""Effect is work that the host does for a harness, if the harness declared it and the operator granted it."""
EFFECT_NAMES: Final[tuple[Effect, ...]] = ("unspecified", "exec", "model", "attempt", "files", "agent")

Role = Literal["unspecified", "user", "assistant", "system"]
"""Role is the author of a message."""
ROLE_NAMES: Final[tuple[Role, ...]] = ("unspecified", "user", "assistant", "system")

ToolKind = Literal["other", "shell", "read", "edit"]
"""ToolKind says what a tool does, whatever the agent calls it."""
TOOLKIND_NAMES: Final[tuple[ToolKind, ...]] = ("other", "shell", "read", "edit")

Effort = Literal["unspecified", "low", "medium", "high"]
"""Effort is how hard a reasoning model should think. Levels may be added, so the numbers carry no order."""
EFFORT_NAMES: Final[tuple[Effort, ...]] = ("unspecified", "low", "medium", "high")

Finish = Literal["other", "done", "tool_calls", "length", "refused"]
"""Finish is why a model's reply ended."""
FINISH_NAMES: Final[tuple[Finish, ...]] = ("other", "done", "tool_calls", "length", "refused")

ErrorKind = Literal["other", "invalid", "too_long", "budget", "not_found"]
"""ErrorKind says why a model call or an effect failed. An outage is not among them: it ends the trial."""
ERRORKIND_NAMES: Final[tuple[ErrorKind, ...]] = ("other", "invalid", "too_long", "budget", "not_found")


class Manifest(wire.Frozen):
    """Manifest is what a module says about itself."""

    _fields = ("revision", "name", "hooks", "tools", "effects",)
    revision: int = 0
    """The revision of this file that the module was built with. A host refuses one that is newer than its own."""
    name: str = ""
    """What the module calls itself. It may be empty; runs name a harness after its file."""
    hooks: list[Hook] = wire.EMPTY
    """The hooks to call. There must be at least one."""
    effects: list[Effect] = wire.EMPTY
    """The effects that the module may use."""

    def __init__(self, revision: int = 0, name: str = "", hooks: Iterable[Hook] = wire.EMPTY, tools: Iterable[Tool] = wire.EMPTY, effects: Iterable[Effect] = wire.EMPTY) -> None:
        self.__dict__.update(revision=revision, name=name, hooks=wire.FrozenList(hooks), tools=wire.FrozenList(tools), effects=wire.FrozenList(effects))

    @cached_property
    def tools(self) -> list[Tool]:
        """Tools to offer the model. The harness answers their calls in before_tool."""
        return wire.FrozenList(map(Tool.decode, self.__dict__.pop("_tools", ())))

    def encode(self) -> bytes:
        out = b""
        if self.revision:
            out += wire.number(b"\x08", self.revision)
        if self.name:
            out += wire.text(b"\x12", self.name)
        if self.hooks:
            out += wire.span(b"\x1a", bytes(map(HOOK_NAMES.index, self.hooks)))
        if self.tools:
            out += b"".join([wire.span(b"\x22", item.encode()) for item in self.tools])
        if self.effects:
            out += wire.span(b"\x2a", bytes(map(EFFECT_NAMES.index, self.effects)))
        return out

    @staticmethod
    def decode(data: bytes) -> Manifest:
        message = wire.blank(Manifest)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 8:
                fields["revision"] = value
            elif tag == 18:
                span = data[at:(at := at + value)]
                try:
                    fields["name"] = span.decode()
                except UnicodeDecodeError:
                    fields["name"] = span.decode("utf-8", "surrogateescape")
            elif tag == 26:
                wire.add_packed(fields, "hooks", HOOK_NAMES, data[at:(at := at + value)])
            elif tag == 24:
                wire.add(fields, "hooks", HOOK_NAMES[value if value < 8 else 0])
            elif tag == 34:
                fields.setdefault("_tools", []).append(data[at:(at := at + value)])
            elif tag == 42:
                wire.add_packed(fields, "effects", EFFECT_NAMES, data[at:(at := at + value)])
            elif tag == 40:
                wire.add(fields, "effects", EFFECT_NAMES[value if value < 6 else 0])
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class Tool(wire.Frozen):
    """Tool is a tool that a harness offers the model."""

    _fields = ("name", "description", "schema",)
    name: str = ""
    """From 1 to 64 letters, digits, `_` and `-`."""
    description: str = ""
    schema: str = ""
    """A JSON Schema of type "object". Empty means no arguments."""

    def __init__(self, name: str = "", description: str = "", schema: str = "") -> None:
        self.__dict__.update(name=name, description=description, schema=schema)

    def encode(self) -> bytes:
        out = b""
        if self.name:
            out += wire.text(b"\x0a", self.name)
        if self.description:
            out += wire.text(b"\x12", self.description)
        if self.schema:
            out += wire.text(b"\x1a", self.schema)
        return out

    @staticmethod
    def decode(data: bytes) -> Tool:
        message = wire.blank(Tool)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["name"] = span.decode()
                except UnicodeDecodeError:
                    fields["name"] = span.decode("utf-8", "surrogateescape")
            elif tag == 18:
                span = data[at:(at := at + value)]
                try:
                    fields["description"] = span.decode()
                except UnicodeDecodeError:
                    fields["description"] = span.decode("utf-8", "surrogateescape")
            elif tag == 26:
                span = data[at:(at := at + value)]
                try:
                    fields["schema"] = span.decode()
                except UnicodeDecodeError:
                    fields["schema"] = span.decode("utf-8", "surrogateescape")
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class ToolCall(wire.WithArguments):
    """ToolCall is the model's request to use a tool."""

    _fields = ("id", "name", "raw_arguments", "kind", "command",)
    id: str = ""
    name: str = ""
    raw_arguments: str = ""
    """JSON, as the model wrote it: it may not parse."""
    kind: ToolKind = "other"
    command: str = ""
    """The shell line of a shell tool."""

    def __init__(self, id: str = "", name: str = "", raw_arguments: str = "", kind: ToolKind = "other", command: str = "") -> None:
        self.__dict__.update(id=id, name=name, raw_arguments=raw_arguments, kind=kind, command=command)

    def encode(self) -> bytes:
        out = b""
        if self.id:
            out += wire.text(b"\x0a", self.id)
        if self.name:
            out += wire.text(b"\x12", self.name)
        if self.raw_arguments:
            out += wire.text(b"\x1a", self.raw_arguments)
        if self.kind != "other":
            out += wire.number(b"\x20", TOOLKIND_NAMES.index(self.kind))
        if self.command:
            out += wire.text(b"\x2a", self.command)
        return out

    @staticmethod
    def decode(data: bytes) -> ToolCall:
        message = wire.blank(ToolCall)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["id"] = span.decode()
                except UnicodeDecodeError:
                    fields["id"] = span.decode("utf-8", "surrogateescape")
            elif tag == 18:
                span = data[at:(at := at + value)]
                try:
                    fields["name"] = span.decode()
                except UnicodeDecodeError:
                    fields["name"] = span.decode("utf-8", "surrogateescape")
            elif tag == 26:
                span = data[at:(at := at + value)]
                try:
                    fields["raw_arguments"] = span.decode()
                except UnicodeDecodeError:
                    fields["raw_arguments"] = span.decode("utf-8", "surrogateescape")
            elif tag == 32:
                fields["kind"] = TOOLKIND_NAMES[value if value < 4 else 0]
            elif tag == 42:
                span = data[at:(at := at + value)]
                try:
                    fields["command"] = span.decode()
                except UnicodeDecodeError:
                    fields["command"] = span.decode("utf-8", "surrogateescape")
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class ToolResult(wire.Frozen):
    """ToolResult is what the model is told of a tool call."""

    _fields = ("call_id", "output", "is_error",)
    call_id: str = ""
    output: str = ""
    is_error: bool = False

    def __init__(self, call_id: str = "", output: str = "", is_error: bool = False) -> None:
        self.__dict__.update(call_id=call_id, output=output, is_error=is_error)

    def encode(self) -> bytes:
        out = b""
        if self.call_id:
            out += wire.text(b"\x0a", self.call_id)
        if self.output:
            out += wire.text(b"\x12", self.output)
        if self.is_error:
            out += wire.number(b"\x18", self.is_error)
        return out

    @staticmethod
    def decode(data: bytes) -> ToolResult:
        message = wire.blank(ToolResult)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["call_id"] = span.decode()
                except UnicodeDecodeError:
                    fields["call_id"] = span.decode("utf-8", "surrogateescape")
            elif tag == 18:
                span = data[at:(at := at + value)]
                try:
                    fields["output"] = span.decode()
                except UnicodeDecodeError:
                    fields["output"] = span.decode("utf-8", "surrogateescape")
            elif tag == 24:
                fields["is_error"] = value != 0
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class Image(wire.Frozen):
    """Image is a picture for the model effect."""

    _fields = ("media_type", "data",)
    media_type: str = ""
    """Such as "image/png"."""
    data: bytes = b""

    def __init__(self, media_type: str = "", data: bytes = b"") -> None:
        self.__dict__.update(media_type=media_type, data=data)

    def encode(self) -> bytes:
        out = b""
        if self.media_type:
            out += wire.text(b"\x0a", self.media_type)
        if self.data:
            out += wire.span(b"\x12", self.data)
        return out

    @staticmethod
    def decode(data: bytes) -> Image:
        message = wire.blank(Image)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["media_type"] = span.decode()
                except UnicodeDecodeError:
                    fields["media_type"] = span.decode("utf-8", "surrogateescape")
            elif tag == 18:
                fields["data"] = data[at:(at := at + value)]
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class Message(wire.Frozen):
    """Message is one entry of a conversation."""

    _fields = ("role", "text", "tool_calls", "tool_results", "images",)
    role: Role = "unspecified"
    text: str = ""

    def __init__(self, role: Role = "unspecified", text: str = "", tool_calls: Iterable[ToolCall] = wire.EMPTY, tool_results: Iterable[ToolResult] = wire.EMPTY, images: Iterable[Image] = wire.EMPTY) -> None:
        self.__dict__.update(role=role, text=text, tool_calls=wire.FrozenList(tool_calls), tool_results=wire.FrozenList(tool_results), images=wire.FrozenList(images))

    @cached_property
    def tool_calls(self) -> list[ToolCall]:
        return wire.FrozenList(map(ToolCall.decode, self.__dict__.pop("_tool_calls", ())))

    @cached_property
    def tool_results(self) -> list[ToolResult]:
        return wire.FrozenList(map(ToolResult.decode, self.__dict__.pop("_tool_results", ())))

    @cached_property
    def images(self) -> list[Image]:
        """Only messages that a harness writes have images."""
        return wire.FrozenList(map(Image.decode, self.__dict__.pop("_images", ())))

    def encode(self) -> bytes:
        out = b""
        if self.role != "unspecified":
            out += wire.number(b"\x08", ROLE_NAMES.index(self.role))
        if self.text:
            out += wire.text(b"\x12", self.text)
        if self.tool_calls:
            out += b"".join([wire.span(b"\x1a", item.encode()) for item in self.tool_calls])
        if self.tool_results:
            out += b"".join([wire.span(b"\x22", item.encode()) for item in self.tool_results])
        if self.images:
            out += b"".join([wire.span(b"\x2a", item.encode()) for item in self.images])
        return out

    @staticmethod
    def decode(data: bytes) -> Message:
        message = wire.blank(Message)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 8:
                fields["role"] = ROLE_NAMES[value if value < 4 else 0]
            elif tag == 18:
                span = data[at:(at := at + value)]
                try:
                    fields["text"] = span.decode()
                except UnicodeDecodeError:
                    fields["text"] = span.decode("utf-8", "surrogateescape")
            elif tag == 26:
                fields.setdefault("_tool_calls", []).append(data[at:(at := at + value)])
            elif tag == 34:
                fields.setdefault("_tool_results", []).append(data[at:(at := at + value)])
            elif tag == 42:
                fields.setdefault("_images", []).append(data[at:(at := at + value)])
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class ModelParams(wire.Frozen):
    """ModelParams changes how a model is called. A field that is not set changes nothing."""

    _fields = ("model", "effort", "temperature", "max_output_tokens",)
    model: str = ""
    """One of the aliases in Start.models."""
    effort: Effort = "unspecified"
    temperature: float | None = None
    max_output_tokens: int = 0

    def __init__(self, model: str = "", effort: Effort = "unspecified", temperature: float | None = None, max_output_tokens: int = 0) -> None:
        self.__dict__.update(model=model, effort=effort, temperature=temperature, max_output_tokens=max_output_tokens)

    def encode(self) -> bytes:
        out = b""
        if self.model:
            out += wire.text(b"\x0a", self.model)
        if self.effort != "unspecified":
            out += wire.number(b"\x10", EFFORT_NAMES.index(self.effort))
        if self.temperature is not None:
            out += wire.double(b"\x19", self.temperature)
        if self.max_output_tokens:
            out += wire.number(b"\x20", self.max_output_tokens)
        return out

    @staticmethod
    def decode(data: bytes) -> ModelParams:
        message = wire.blank(ModelParams)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["model"] = span.decode()
                except UnicodeDecodeError:
                    fields["model"] = span.decode("utf-8", "surrogateescape")
            elif tag == 16:
                fields["effort"] = EFFORT_NAMES[value if value < 4 else 0]
            elif tag == 25:
                fields["temperature"] = wire.read_double(value)
            elif tag == 32:
                fields["max_output_tokens"] = value
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class Error(wire.Frozen):
    """Error is a failed model call or effect."""

    _fields = ("kind", "message",)
    kind: ErrorKind = "other"
    message: str = ""

    def __init__(self, kind: ErrorKind = "other", message: str = "") -> None:
        self.__dict__.update(kind=kind, message=message)

    def encode(self) -> bytes:
        out = b""
        if self.kind != "other":
            out += wire.number(b"\x08", ERRORKIND_NAMES.index(self.kind))
        if self.message:
            out += wire.text(b"\x12", self.message)
        return out

    @staticmethod
    def decode(data: bytes) -> Error:
        message = wire.blank(Error)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 8:
                fields["kind"] = ERRORKIND_NAMES[value if value < 5 else 0]
            elif tag == 18:
                span = data[at:(at := at + value)]
                try:
                    fields["message"] = span.decode()
                except UnicodeDecodeError:
                    fields["message"] = span.decode("utf-8", "surrogateescape")
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class Budget(wire.Frozen):
    """Budget is what an episode may still spend. The agent and the harness's effects share it."""

    _fields = ("model_calls", "tokens", "time_ms",)
    model_calls: int = 0
    tokens: int = 0
    time_ms: int = 0

    def __init__(self, model_calls: int = 0, tokens: int = 0, time_ms: int = 0) -> None:
        self.__dict__.update(model_calls=model_calls, tokens=tokens, time_ms=time_ms)

    def encode(self) -> bytes:
        out = b""
        if self.model_calls:
            out += wire.number(b"\x08", self.model_calls)
        if self.tokens:
            out += wire.number(b"\x10", self.tokens)
        if self.time_ms:
            out += wire.number(b"\x18", self.time_ms)
        return out

    @staticmethod
    def decode(data: bytes) -> Budget:
        message = wire.blank(Budget)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 8:
                fields["model_calls"] = value
            elif tag == 16:
                fields["tokens"] = value
            elif tag == 24:
                fields["time_ms"] = value
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class Event(wire.Frozen):
    """Event is what a hook is told. Of the fields from 16 on, only the one for its hook is set."""

    _fields = ("hook", "turn", "elapsed_ms", "left", "seed", "conversation", "sub_agent", "start", "before_model", "after_model", "before_tool", "after_tool", "stop", "learn",)
    hook: Hook = "unspecified"
    turn: int = 0
    """The agent's model call that this event belongs to, from 1. It is 0 at start."""
    elapsed_ms: int = 0
    """The episode's time so far."""
    seed: int = 0
    """The same for every harness on one task and repetition of a run."""
    conversation: str = ""
    """"main", unless the agent holds several conversations."""
    sub_agent: bool = False
    """The conversation is a sub-agent's. Only before_tool and after_tool fire for those."""

    def __init__(self, hook: Hook = "unspecified", turn: int = 0, elapsed_ms: int = 0, left: Budget | None = None, seed: int = 0, conversation: str = "", sub_agent: bool = False, start: Start | None = None, before_model: BeforeModel | None = None, after_model: AfterModel | None = None, before_tool: ToolCall | None = None, after_tool: AfterTool | None = None, stop: Stop | None = None, learn: Learn | None = None) -> None:
        self.__dict__.update(hook=hook, turn=turn, elapsed_ms=elapsed_ms, left=left, seed=seed, conversation=conversation, sub_agent=sub_agent, start=start, before_model=before_model, after_model=after_model, before_tool=before_tool, after_tool=after_tool, stop=stop, learn=learn)

    @cached_property
    def left(self) -> Budget | None:
        data = self.__dict__.pop("_left", None)
        return None if data is None else Budget.decode(data)

    @cached_property
    def start(self) -> Start | None:
        data = self.__dict__.pop("_start", None)
        return None if data is None else Start.decode(data)

    @cached_property
    def before_model(self) -> BeforeModel | None:
        data = self.__dict__.pop("_before_model", None)
        return None if data is None else BeforeModel.decode(data)

    @cached_property
    def after_model(self) -> AfterModel | None:
        data = self.__dict__.pop("_after_model", None)
        return None if data is None else AfterModel.decode(data)

    @cached_property
    def before_tool(self) -> ToolCall | None:
        data = self.__dict__.pop("_before_tool", None)
        return None if data is None else ToolCall.decode(data)

    @cached_property
    def after_tool(self) -> AfterTool | None:
        data = self.__dict__.pop("_after_tool", None)
        return None if data is None else AfterTool.decode(data)

    @cached_property
    def stop(self) -> Stop | None:
        data = self.__dict__.pop("_stop", None)
        return None if data is None else Stop.decode(data)

    @cached_property
    def learn(self) -> Learn | None:
        data = self.__dict__.pop("_learn", None)
        return None if data is None else Learn.decode(data)

    def encode(self) -> bytes:
        out = b""
        if self.hook != "unspecified":
            out += wire.number(b"\x08", HOOK_NAMES.index(self.hook))
        if self.turn:
            out += wire.number(b"\x10", self.turn)
        if self.elapsed_ms:
            out += wire.number(b"\x18", self.elapsed_ms)
        if self.left is not None:
            out += wire.span(b"\x22", self.left.encode())
        if self.seed:
            out += wire.number(b"\x28", self.seed)
        if self.conversation:
            out += wire.text(b"\x32", self.conversation)
        if self.sub_agent:
            out += wire.number(b"\x38", self.sub_agent)
        if self.start is not None:
            out += wire.span(b"\x82\x01", self.start.encode())
        if self.before_model is not None:
            out += wire.span(b"\x8a\x01", self.before_model.encode())
        if self.after_model is not None:
            out += wire.span(b"\x92\x01", self.after_model.encode())
        if self.before_tool is not None:
            out += wire.span(b"\x9a\x01", self.before_tool.encode())
        if self.after_tool is not None:
            out += wire.span(b"\xa2\x01", self.after_tool.encode())
        if self.stop is not None:
            out += wire.span(b"\xaa\x01", self.stop.encode())
        if self.learn is not None:
            out += wire.span(b"\xb2\x01", self.learn.encode())
        return out

    @staticmethod
    def decode(data: bytes) -> Event:
        message = wire.blank(Event)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 8:
                fields["hook"] = HOOK_NAMES[value if value < 8 else 0]
            elif tag == 16:
                fields["turn"] = value
            elif tag == 24:
                fields["elapsed_ms"] = value
            elif tag == 34:
                fields["_left"] = data[at:(at := at + value)]
            elif tag == 40:
                fields["seed"] = value
            elif tag == 50:
                span = data[at:(at := at + value)]
                try:
                    fields["conversation"] = span.decode()
                except UnicodeDecodeError:
                    fields["conversation"] = span.decode("utf-8", "surrogateescape")
            elif tag == 56:
                fields["sub_agent"] = value != 0
            elif tag == 130:
                fields["_start"] = data[at:(at := at + value)]
            elif tag == 138:
                fields["_before_model"] = data[at:(at := at + value)]
            elif tag == 146:
                fields["_after_model"] = data[at:(at := at + value)]
            elif tag == 154:
                fields["_before_tool"] = data[at:(at := at + value)]
            elif tag == 162:
                fields["_after_tool"] = data[at:(at := at + value)]
            elif tag == 170:
                fields["_stop"] = data[at:(at := at + value)]
            elif tag == 178:
                fields["_learn"] = data[at:(at := at + value)]
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class Start(wire.Frozen):
    """Start tells the task and what this agent supports."""

    _fields = ("instruction", "agent", "hooks", "effects", "tools", "can_define_tools", "models", "workdir", "memory", "attempt", "attempt_input", "context_window",)
    instruction: str = ""
    agent: str = ""
    """The kind of agent, such as "builtin"."""
    hooks: list[Hook] = wire.EMPTY
    """The hooks that this agent fires."""
    effects: list[Effect] = wire.EMPTY
    """The effects that the operator granted."""
    tools: list[str] = wire.EMPTY
    """The agent's own tools, as far as they are known."""
    can_define_tools: bool = False
    """Whether the agent can call a harness's tools."""
    models: list[str] = wire.EMPTY
    """The model aliases that the operator set up."""
    workdir: str = ""
    """Where the workspace is, inside the fence."""
    memory: str = ""
    """What the learn hook kept. It never comes from this episode's own task."""
    attempt: int = 0
    """The number of the attempt that this instance serves, from 1. It is 0 in the episode itself."""
    attempt_input: str = ""
    """The attempt's AttemptCall.input."""
    context_window: int = 0
    """The most input tokens that the agent's model accepts, or 0 if that is not known."""

    def __init__(self, instruction: str = "", agent: str = "", hooks: Iterable[Hook] = wire.EMPTY, effects: Iterable[Effect] = wire.EMPTY, tools: Iterable[str] = wire.EMPTY, can_define_tools: bool = False, models: Iterable[str] = wire.EMPTY, workdir: str = "", memory: str = "", attempt: int = 0, attempt_input: str = "", context_window: int = 0) -> None:
        self.__dict__.update(instruction=instruction, agent=agent, hooks=wire.FrozenList(hooks), effects=wire.FrozenList(effects), tools=wire.FrozenList(tools), can_define_tools=can_define_tools, models=wire.FrozenList(models), workdir=workdir, memory=memory, attempt=attempt, attempt_input=attempt_input, context_window=context_window)

    def encode(self) -> bytes:
        out = b""
        if self.instruction:
            out += wire.text(b"\x0a", self.instruction)
        if self.agent:
            out += wire.text(b"\x12", self.agent)
        if self.hooks:
            out += wire.span(b"\x1a", bytes(map(HOOK_NAMES.index, self.hooks)))
        if self.effects:
            out += wire.span(b"\x22", bytes(map(EFFECT_NAMES.index, self.effects)))
        if self.tools:
            out += b"".join([wire.text(b"\x2a", item) for item in self.tools])
        if self.can_define_tools:
            out += wire.number(b"\x30", self.can_define_tools)
        if self.models:
            out += b"".join([wire.text(b"\x3a", item) for item in self.models])
        if self.workdir:
            out += wire.text(b"\x42", self.workdir)
        if self.memory:
            out += wire.text(b"\x4a", self.memory)
        if self.attempt:
            out += wire.number(b"\x50", self.attempt)
        if self.attempt_input:
            out += wire.text(b"\x5a", self.attempt_input)
        if self.context_window:
            out += wire.number(b"\x60", self.context_window)
        return out

    @staticmethod
    def decode(data: bytes) -> Start:
        message = wire.blank(Start)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["instruction"] = span.decode()
                except UnicodeDecodeError:
                    fields["instruction"] = span.decode("utf-8", "surrogateescape")
            elif tag == 18:
                span = data[at:(at := at + value)]
                try:
                    fields["agent"] = span.decode()
                except UnicodeDecodeError:
                    fields["agent"] = span.decode("utf-8", "surrogateescape")
            elif tag == 26:
                wire.add_packed(fields, "hooks", HOOK_NAMES, data[at:(at := at + value)])
            elif tag == 24:
                wire.add(fields, "hooks", HOOK_NAMES[value if value < 8 else 0])
            elif tag == 34:
                wire.add_packed(fields, "effects", EFFECT_NAMES, data[at:(at := at + value)])
            elif tag == 32:
                wire.add(fields, "effects", EFFECT_NAMES[value if value < 6 else 0])
            elif tag == 42:
                wire.add(fields, "tools", data[at:(at := at + value)].decode("utf-8", "surrogateescape"))
            elif tag == 48:
                fields["can_define_tools"] = value != 0
            elif tag == 58:
                wire.add(fields, "models", data[at:(at := at + value)].decode("utf-8", "surrogateescape"))
            elif tag == 66:
                span = data[at:(at := at + value)]
                try:
                    fields["workdir"] = span.decode()
                except UnicodeDecodeError:
                    fields["workdir"] = span.decode("utf-8", "surrogateescape")
            elif tag == 74:
                span = data[at:(at := at + value)]
                try:
                    fields["memory"] = span.decode()
                except UnicodeDecodeError:
                    fields["memory"] = span.decode("utf-8", "surrogateescape")
            elif tag == 80:
                fields["attempt"] = value
            elif tag == 90:
                span = data[at:(at := at + value)]
                try:
                    fields["attempt_input"] = span.decode()
                except UnicodeDecodeError:
                    fields["attempt_input"] = span.decode("utf-8", "surrogateescape")
            elif tag == 96:
                fields["context_window"] = value
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class BeforeModel(wire.Frozen):
    """BeforeModel tells what the model is about to be sent."""

    _fields = ("messages", "tokens_used", "context_tokens", "dropped", "context_window",)
    tokens_used: int = 0
    """Input and output tokens of the whole episode so far."""
    context_tokens: int = 0
    """Input and output tokens of this conversation's last call: about the size of the context."""
    dropped: int = 0
    """How many messages leave the end of the history before these join it. Some agents end each request with a message that the next one no longer has."""
    context_window: int = 0
    """The most input tokens that the model about to be called accepts, or 0 if that is not known."""

    def __init__(self, messages: Iterable[Message] = wire.EMPTY, tokens_used: int = 0, context_tokens: int = 0, dropped: int = 0, context_window: int = 0) -> None:
        self.__dict__.update(messages=wire.FrozenList(messages), tokens_used=tokens_used, context_tokens=context_tokens, dropped=dropped, context_window=context_window)

    @cached_property
    def messages(self) -> list[Message]:
        """What has joined this conversation since the last before_model, less the edits that the harness decided there."""
        return wire.FrozenList(map(Message.decode, self.__dict__.pop("_messages", ())))

    def encode(self) -> bytes:
        out = b""
        if self.messages:
            out += b"".join([wire.span(b"\x0a", item.encode()) for item in self.messages])
        if self.tokens_used:
            out += wire.number(b"\x10", self.tokens_used)
        if self.context_tokens:
            out += wire.number(b"\x18", self.context_tokens)
        if self.dropped:
            out += wire.number(b"\x20", self.dropped)
        if self.context_window:
            out += wire.number(b"\x28", self.context_window)
        return out

    @staticmethod
    def decode(data: bytes) -> BeforeModel:
        message = wire.blank(BeforeModel)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                fields.setdefault("_messages", []).append(data[at:(at := at + value)])
            elif tag == 16:
                fields["tokens_used"] = value
            elif tag == 24:
                fields["context_tokens"] = value
            elif tag == 32:
                fields["dropped"] = value
            elif tag == 40:
                fields["context_window"] = value
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class AfterModel(wire.Frozen):
    """AfterModel tells the model's reply, or why there is none."""

    _fields = ("reply", "finish", "error", "input_tokens", "output_tokens",)
    finish: Finish = "other"
    input_tokens: int = 0
    output_tokens: int = 0

    def __init__(self, reply: Message | None = None, finish: Finish = "other", error: Error | None = None, input_tokens: int = 0, output_tokens: int = 0) -> None:
        self.__dict__.update(reply=reply, finish=finish, error=error, input_tokens=input_tokens, output_tokens=output_tokens)

    @cached_property
    def reply(self) -> Message | None:
        data = self.__dict__.pop("_reply", None)
        return None if data is None else Message.decode(data)

    @cached_property
    def error(self) -> Error | None:
        data = self.__dict__.pop("_error", None)
        return None if data is None else Error.decode(data)

    def encode(self) -> bytes:
        out = b""
        if self.reply is not None:
            out += wire.span(b"\x0a", self.reply.encode())
        if self.finish != "other":
            out += wire.number(b"\x10", FINISH_NAMES.index(self.finish))
        if self.error is not None:
            out += wire.span(b"\x1a", self.error.encode())
        if self.input_tokens:
            out += wire.number(b"\x20", self.input_tokens)
        if self.output_tokens:
            out += wire.number(b"\x28", self.output_tokens)
        return out

    @staticmethod
    def decode(data: bytes) -> AfterModel:
        message = wire.blank(AfterModel)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                fields["_reply"] = data[at:(at := at + value)]
            elif tag == 16:
                fields["finish"] = FINISH_NAMES[value if value < 5 else 0]
            elif tag == 26:
                fields["_error"] = data[at:(at := at + value)]
            elif tag == 32:
                fields["input_tokens"] = value
            elif tag == 40:
                fields["output_tokens"] = value
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class AfterTool(wire.Frozen):
    """AfterTool tells what a tool did."""

    _fields = ("call", "output", "exit_code", "duration_ms",)
    output: str = ""
    exit_code: int = 0
    duration_ms: int = 0

    def __init__(self, call: ToolCall | None = None, output: str = "", exit_code: int = 0, duration_ms: int = 0) -> None:
        self.__dict__.update(call=call, output=output, exit_code=exit_code, duration_ms=duration_ms)

    @cached_property
    def call(self) -> ToolCall | None:
        """The call as it ran, after any rewrite."""
        data = self.__dict__.pop("_call", None)
        return None if data is None else ToolCall.decode(data)

    def encode(self) -> bytes:
        out = b""
        if self.call is not None:
            out += wire.span(b"\x0a", self.call.encode())
        if self.output:
            out += wire.text(b"\x12", self.output)
        if self.exit_code:
            out += wire.number(b"\x18", self.exit_code)
        if self.duration_ms:
            out += wire.number(b"\x20", self.duration_ms)
        return out

    @staticmethod
    def decode(data: bytes) -> AfterTool:
        message = wire.blank(AfterTool)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                fields["_call"] = data[at:(at := at + value)]
            elif tag == 18:
                span = data[at:(at := at + value)]
                try:
                    fields["output"] = span.decode()
                except UnicodeDecodeError:
                    fields["output"] = span.decode("utf-8", "surrogateescape")
            elif tag == 24:
                fields["exit_code"] = value if value < 1 << 63 else value - (1 << 64)
            elif tag == 32:
                fields["duration_ms"] = value
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class Stop(wire.Frozen):
    """Stop tells that the agent wants to finish."""

    _fields = ("final_text", "refused",)
    final_text: str = ""
    refused: int = 0
    """The stops that the harness has refused so far."""

    def __init__(self, final_text: str = "", refused: int = 0) -> None:
        self.__dict__.update(final_text=final_text, refused=refused)

    def encode(self) -> bytes:
        out = b""
        if self.final_text:
            out += wire.text(b"\x0a", self.final_text)
        if self.refused:
            out += wire.number(b"\x10", self.refused)
        return out

    @staticmethod
    def decode(data: bytes) -> Stop:
        message = wire.blank(Stop)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["final_text"] = span.decode()
                except UnicodeDecodeError:
                    fields["final_text"] = span.decode("utf-8", "surrogateescape")
            elif tag == 16:
                fields["refused"] = value
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class Learn(wire.Frozen):
    """Learn tells a batch of training tasks."""

    _fields = ("examples", "memory", "max_memory_bytes",)
    memory: str = ""
    """What was kept after the batch before. It starts empty."""
    max_memory_bytes: int = 0
    """The size of the largest memory that may be kept."""

    def __init__(self, examples: Iterable[Example] = wire.EMPTY, memory: str = "", max_memory_bytes: int = 0) -> None:
        self.__dict__.update(examples=wire.FrozenList(examples), memory=memory, max_memory_bytes=max_memory_bytes)

    @cached_property
    def examples(self) -> list[Example]:
        return wire.FrozenList(map(Example.decode, self.__dict__.pop("_examples", ())))

    def encode(self) -> bytes:
        out = b""
        if self.examples:
            out += b"".join([wire.span(b"\x0a", item.encode()) for item in self.examples])
        if self.memory:
            out += wire.text(b"\x12", self.memory)
        if self.max_memory_bytes:
            out += wire.number(b"\x18", self.max_memory_bytes)
        return out

    @staticmethod
    def decode(data: bytes) -> Learn:
        message = wire.blank(Learn)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                fields.setdefault("_examples", []).append(data[at:(at := at + value)])
            elif tag == 18:
                span = data[at:(at := at + value)]
                try:
                    fields["memory"] = span.decode()
                except UnicodeDecodeError:
                    fields["memory"] = span.decode("utf-8", "surrogateescape")
            elif tag == 24:
                fields["max_memory_bytes"] = value
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class Example(wire.Frozen):
    """Example is a training task."""

    _fields = ("instruction", "labels", "episode",)
    instruction: str = ""
    labels: list[str] = wire.EMPTY
    """The answers that its tests accept, if the operator released them."""

    def __init__(self, instruction: str = "", labels: Iterable[str] = wire.EMPTY, episode: Episode | None = None) -> None:
        self.__dict__.update(instruction=instruction, labels=wire.FrozenList(labels), episode=episode)

    @cached_property
    def episode(self) -> Episode | None:
        """How the agent fared under this harness with an empty memory, if the operator asked for that."""
        data = self.__dict__.pop("_episode", None)
        return None if data is None else Episode.decode(data)

    def encode(self) -> bytes:
        out = b""
        if self.instruction:
            out += wire.text(b"\x0a", self.instruction)
        if self.labels:
            out += b"".join([wire.text(b"\x12", item) for item in self.labels])
        if self.episode is not None:
            out += wire.span(b"\x1a", self.episode.encode())
        return out

    @staticmethod
    def decode(data: bytes) -> Example:
        message = wire.blank(Example)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["instruction"] = span.decode()
                except UnicodeDecodeError:
                    fields["instruction"] = span.decode("utf-8", "surrogateescape")
            elif tag == 18:
                wire.add(fields, "labels", data[at:(at := at + value)].decode("utf-8", "surrogateescape"))
            elif tag == 26:
                fields["_episode"] = data[at:(at := at + value)]
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class Episode(wire.Frozen):
    """Episode is a finished training episode."""

    _fields = ("messages", "final_text", "reward", "notes", "ended_by",)
    final_text: str = ""
    reward: float = 0.0
    notes: list[str] = wire.EMPTY
    """The notes that the harness made."""
    ended_by: str = ""
    """As in a trial's result, such as "agent" or "time"."""

    def __init__(self, messages: Iterable[Message] = wire.EMPTY, final_text: str = "", reward: float = 0.0, notes: Iterable[str] = wire.EMPTY, ended_by: str = "") -> None:
        self.__dict__.update(messages=wire.FrozenList(messages), final_text=final_text, reward=reward, notes=wire.FrozenList(notes), ended_by=ended_by)

    @cached_property
    def messages(self) -> list[Message]:
        """The main conversation. A long one, and each long text in it, lacks its middle."""
        return wire.FrozenList(map(Message.decode, self.__dict__.pop("_messages", ())))

    def encode(self) -> bytes:
        out = b""
        if self.messages:
            out += b"".join([wire.span(b"\x0a", item.encode()) for item in self.messages])
        if self.final_text:
            out += wire.text(b"\x12", self.final_text)
        if self.reward:
            out += wire.double(b"\x19", self.reward)
        if self.notes:
            out += b"".join([wire.text(b"\x22", item) for item in self.notes])
        if self.ended_by:
            out += wire.text(b"\x2a", self.ended_by)
        return out

    @staticmethod
    def decode(data: bytes) -> Episode:
        message = wire.blank(Episode)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                fields.setdefault("_messages", []).append(data[at:(at := at + value)])
            elif tag == 18:
                span = data[at:(at := at + value)]
                try:
                    fields["final_text"] = span.decode()
                except UnicodeDecodeError:
                    fields["final_text"] = span.decode("utf-8", "surrogateescape")
            elif tag == 25:
                fields["reward"] = wire.read_double(value)
            elif tag == 34:
                wire.add(fields, "notes", data[at:(at := at + value)].decode("utf-8", "surrogateescape"))
            elif tag == 42:
                span = data[at:(at := at + value)]
                try:
                    fields["ended_by"] = span.decode()
                except UnicodeDecodeError:
                    fields["ended_by"] = span.decode("utf-8", "surrogateescape")
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class Decision(wire.Record):
    """Decision is what a hook answers. An empty one changes nothing. Of the fields from 16 on, only the one for the event's hook may be set."""

    _fields = ("notes", "end", "adopt", "start", "before_model", "after_model", "before_tool", "after_tool", "stop", "learn",)
    notes: Sequence[str] = wire.EMPTY
    """Lines for the trace. The model never sees them."""
    end: str | None = None
    """End the episode now, with this final text. The work so far is graded."""
    adopt: int = 0
    """With end: have the workspace of the attempt with this number graded, in place of the episode's own."""
    start: StartDecision | None = None
    before_model: BeforeModelDecision | None = None
    after_model: AfterModelDecision | None = None
    before_tool: BeforeToolDecision | None = None
    after_tool: AfterToolDecision | None = None
    stop: StopDecision | None = None
    learn: LearnDecision | None = None

    def __init__(self, notes: Sequence[str] = wire.EMPTY, end: str | None = None, adopt: int = 0, start: StartDecision | None = None, before_model: BeforeModelDecision | None = None, after_model: AfterModelDecision | None = None, before_tool: BeforeToolDecision | None = None, after_tool: AfterToolDecision | None = None, stop: StopDecision | None = None, learn: LearnDecision | None = None) -> None:
        self.notes = notes
        self.end = end
        self.adopt = adopt
        self.start = start
        self.before_model = before_model
        self.after_model = after_model
        self.before_tool = before_tool
        self.after_tool = after_tool
        self.stop = stop
        self.learn = learn

    def encode(self) -> bytes:
        out = b""
        if self.notes:
            out += b"".join([wire.text(b"\x0a", item) for item in self.notes])
        if self.end is not None:
            out += wire.text(b"\x12", self.end)
        if self.adopt:
            out += wire.number(b"\x18", self.adopt)
        if self.start is not None:
            out += wire.span(b"\x82\x01", self.start.encode())
        if self.before_model is not None:
            out += wire.span(b"\x8a\x01", self.before_model.encode())
        if self.after_model is not None:
            out += wire.span(b"\x92\x01", self.after_model.encode())
        if self.before_tool is not None:
            out += wire.span(b"\x9a\x01", self.before_tool.encode())
        if self.after_tool is not None:
            out += wire.span(b"\xa2\x01", self.after_tool.encode())
        if self.stop is not None:
            out += wire.span(b"\xaa\x01", self.stop.encode())
        if self.learn is not None:
            out += wire.span(b"\xb2\x01", self.learn.encode())
        return out

    @staticmethod
    def decode(data: bytes) -> Decision:
        message = wire.blank(Decision)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                wire.add(fields, "notes", data[at:(at := at + value)].decode("utf-8", "surrogateescape"))
            elif tag == 18:
                span = data[at:(at := at + value)]
                try:
                    fields["end"] = span.decode()
                except UnicodeDecodeError:
                    fields["end"] = span.decode("utf-8", "surrogateescape")
            elif tag == 24:
                fields["adopt"] = value
            elif tag == 130:
                fields["start"] = StartDecision.decode(data[at:(at := at + value)])
            elif tag == 138:
                fields["before_model"] = BeforeModelDecision.decode(data[at:(at := at + value)])
            elif tag == 146:
                fields["after_model"] = AfterModelDecision.decode(data[at:(at := at + value)])
            elif tag == 154:
                fields["before_tool"] = BeforeToolDecision.decode(data[at:(at := at + value)])
            elif tag == 162:
                fields["after_tool"] = AfterToolDecision.decode(data[at:(at := at + value)])
            elif tag == 170:
                fields["stop"] = StopDecision.decode(data[at:(at := at + value)])
            elif tag == 178:
                fields["learn"] = LearnDecision.decode(data[at:(at := at + value)])
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class StartDecision(wire.Record):
    """StartDecision holds for the whole episode. An addition follows its replacement, after an empty line."""

    _fields = ("system", "append_system", "task", "append_task", "tools", "hide_tools", "params",)
    system: str | None = None
    """Replaces the agent's system prompt."""
    append_system: str = ""
    task: str | None = None
    """Replaces the task's instruction."""
    append_task: str = ""
    tools: Sequence[Tool] = wire.EMPTY
    """Tools to offer beside those of the manifest."""
    hide_tools: Sequence[str] = wire.EMPTY
    """Names of tools to keep from the model."""
    params: ModelParams | None = None

    def __init__(self, system: str | None = None, append_system: str = "", task: str | None = None, append_task: str = "", tools: Sequence[Tool] = wire.EMPTY, hide_tools: Sequence[str] = wire.EMPTY, params: ModelParams | None = None) -> None:
        self.system = system
        self.append_system = append_system
        self.task = task
        self.append_task = append_task
        self.tools = tools
        self.hide_tools = hide_tools
        self.params = params

    def encode(self) -> bytes:
        out = b""
        if self.system is not None:
            out += wire.text(b"\x0a", self.system)
        if self.append_system:
            out += wire.text(b"\x12", self.append_system)
        if self.task is not None:
            out += wire.text(b"\x1a", self.task)
        if self.append_task:
            out += wire.text(b"\x22", self.append_task)
        if self.tools:
            out += b"".join([wire.span(b"\x2a", item.encode()) for item in self.tools])
        if self.hide_tools:
            out += b"".join([wire.text(b"\x32", item) for item in self.hide_tools])
        if self.params is not None:
            out += wire.span(b"\x3a", self.params.encode())
        return out

    @staticmethod
    def decode(data: bytes) -> StartDecision:
        message = wire.blank(StartDecision)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["system"] = span.decode()
                except UnicodeDecodeError:
                    fields["system"] = span.decode("utf-8", "surrogateescape")
            elif tag == 18:
                span = data[at:(at := at + value)]
                try:
                    fields["append_system"] = span.decode()
                except UnicodeDecodeError:
                    fields["append_system"] = span.decode("utf-8", "surrogateescape")
            elif tag == 26:
                span = data[at:(at := at + value)]
                try:
                    fields["task"] = span.decode()
                except UnicodeDecodeError:
                    fields["task"] = span.decode("utf-8", "surrogateescape")
            elif tag == 34:
                span = data[at:(at := at + value)]
                try:
                    fields["append_task"] = span.decode()
                except UnicodeDecodeError:
                    fields["append_task"] = span.decode("utf-8", "surrogateescape")
            elif tag == 42:
                wire.add(fields, "tools", Tool.decode(data[at:(at := at + value)]))
            elif tag == 50:
                wire.add(fields, "hide_tools", data[at:(at := at + value)].decode("utf-8", "surrogateescape"))
            elif tag == 58:
                fields["params"] = ModelParams.decode(data[at:(at := at + value)])
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class HistoryEdit(wire.Record):
    """HistoryEdit replaces the messages from index `from` up to, but not including, index `to`."""

    _fields = ("from_", "to", "messages",)
    from_: int = 0
    to: int = 0
    messages: Sequence[Message] = wire.EMPTY

    def __init__(self, from_: int = 0, to: int = 0, messages: Sequence[Message] = wire.EMPTY) -> None:
        self.from_ = from_
        self.to = to
        self.messages = messages

    def encode(self) -> bytes:
        out = b""
        if self.from_:
            out += wire.number(b"\x08", self.from_)
        if self.to:
            out += wire.number(b"\x10", self.to)
        if self.messages:
            out += b"".join([wire.span(b"\x1a", item.encode()) for item in self.messages])
        return out

    @staticmethod
    def decode(data: bytes) -> HistoryEdit:
        message = wire.blank(HistoryEdit)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 8:
                fields["from_"] = value
            elif tag == 16:
                fields["to"] = value
            elif tag == 26:
                wire.add(fields, "messages", Message.decode(data[at:(at := at + value)]))
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class BeforeModelDecision(wire.Record):
    """BeforeModelDecision edits the conversation for good, or this call alone. It may not part a tool call from its result."""

    _fields = ("edits", "append", "params", "append_once", "system", "append_system", "tools",)
    edits: Sequence[HistoryEdit] = wire.EMPTY
    """Applied in order, each to the outcome of the one before."""
    append: Sequence[Message] = wire.EMPTY
    """Added at the end, after the edits."""
    params: ModelParams | None = None
    """For this call only."""
    append_once: Sequence[Message] = wire.EMPTY
    """Sent after the history, in this call only."""
    system: str | None = None
    """Replaces the system prompt, in this call only."""
    append_system: str = ""
    """Follows the system prompt, after an empty line, in this call only."""
    tools: ToolList | None = None
    """Replaces the list of tools, in this call only."""

    def __init__(self, edits: Sequence[HistoryEdit] = wire.EMPTY, append: Sequence[Message] = wire.EMPTY, params: ModelParams | None = None, append_once: Sequence[Message] = wire.EMPTY, system: str | None = None, append_system: str = "", tools: ToolList | None = None) -> None:
        self.edits = edits
        self.append = append
        self.params = params
        self.append_once = append_once
        self.system = system
        self.append_system = append_system
        self.tools = tools

    def encode(self) -> bytes:
        out = b""
        if self.edits:
            out += b"".join([wire.span(b"\x0a", item.encode()) for item in self.edits])
        if self.append:
            out += b"".join([wire.span(b"\x12", item.encode()) for item in self.append])
        if self.params is not None:
            out += wire.span(b"\x1a", self.params.encode())
        if self.append_once:
            out += b"".join([wire.span(b"\x22", item.encode()) for item in self.append_once])
        if self.system is not None:
            out += wire.text(b"\x2a", self.system)
        if self.append_system:
            out += wire.text(b"\x32", self.append_system)
        if self.tools is not None:
            out += wire.span(b"\x3a", self.tools.encode())
        return out

    @staticmethod
    def decode(data: bytes) -> BeforeModelDecision:
        message = wire.blank(BeforeModelDecision)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                wire.add(fields, "edits", HistoryEdit.decode(data[at:(at := at + value)]))
            elif tag == 18:
                wire.add(fields, "append", Message.decode(data[at:(at := at + value)]))
            elif tag == 26:
                fields["params"] = ModelParams.decode(data[at:(at := at + value)])
            elif tag == 34:
                wire.add(fields, "append_once", Message.decode(data[at:(at := at + value)]))
            elif tag == 42:
                span = data[at:(at := at + value)]
                try:
                    fields["system"] = span.decode()
                except UnicodeDecodeError:
                    fields["system"] = span.decode("utf-8", "surrogateescape")
            elif tag == 50:
                span = data[at:(at := at + value)]
                try:
                    fields["append_system"] = span.decode()
                except UnicodeDecodeError:
                    fields["append_system"] = span.decode("utf-8", "surrogateescape")
            elif tag == 58:
                fields["tools"] = ToolList.decode(data[at:(at := at + value)])
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class ToolList(wire.Frozen):
    """ToolList is the tools that one model call offers. An empty list offers none."""

    _fields = ("keep", "add",)
    keep: list[str] = wire.EMPTY
    """The names of the agent's tools and the harness's own to offer. They may be tools that start has hidden."""

    def __init__(self, keep: Iterable[str] = wire.EMPTY, add: Iterable[Tool] = wire.EMPTY) -> None:
        self.__dict__.update(keep=wire.FrozenList(keep), add=wire.FrozenList(add))

    @cached_property
    def add(self) -> list[Tool]:
        """More tools. The harness answers their calls in before_tool."""
        return wire.FrozenList(map(Tool.decode, self.__dict__.pop("_add", ())))

    def encode(self) -> bytes:
        out = b""
        if self.keep:
            out += b"".join([wire.text(b"\x0a", item) for item in self.keep])
        if self.add:
            out += b"".join([wire.span(b"\x12", item.encode()) for item in self.add])
        return out

    @staticmethod
    def decode(data: bytes) -> ToolList:
        message = wire.blank(ToolList)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                wire.add(fields, "keep", data[at:(at := at + value)].decode("utf-8", "surrogateescape"))
            elif tag == 18:
                fields.setdefault("_add", []).append(data[at:(at := at + value)])
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class AfterModelDecision(wire.Record):
    """AfterModelDecision may edit a reply, or keep it from the agent. It cannot do both."""

    _fields = ("retry", "text", "tool_calls",)
    retry: str | None = None
    """Call the model again. Unless this is blank, the reply's text and then this, from the user, join the history."""
    text: str | None = None
    """Replaces the reply's text."""
    tool_calls: ToolCallList | None = None
    """Replaces the reply's tool calls."""

    def __init__(self, retry: str | None = None, text: str | None = None, tool_calls: ToolCallList | None = None) -> None:
        self.retry = retry
        self.text = text
        self.tool_calls = tool_calls

    def encode(self) -> bytes:
        out = b""
        if self.retry is not None:
            out += wire.text(b"\x0a", self.retry)
        if self.text is not None:
            out += wire.text(b"\x12", self.text)
        if self.tool_calls is not None:
            out += wire.span(b"\x1a", self.tool_calls.encode())
        return out

    @staticmethod
    def decode(data: bytes) -> AfterModelDecision:
        message = wire.blank(AfterModelDecision)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["retry"] = span.decode()
                except UnicodeDecodeError:
                    fields["retry"] = span.decode("utf-8", "surrogateescape")
            elif tag == 18:
                span = data[at:(at := at + value)]
                try:
                    fields["text"] = span.decode()
                except UnicodeDecodeError:
                    fields["text"] = span.decode("utf-8", "surrogateescape")
            elif tag == 26:
                fields["tool_calls"] = ToolCallList.decode(data[at:(at := at + value)])
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class ToolCallList(wire.Frozen):
    """ToolCallList is the tool calls of an edited reply. It may be empty."""

    _fields = ("calls",)

    def __init__(self, calls: Iterable[ToolCall] = wire.EMPTY) -> None:
        self.__dict__.update(calls=wire.FrozenList(calls))

    @cached_property
    def calls(self) -> list[ToolCall]:
        """A call without an id is given one. A shell call needs only its kind and its command."""
        return wire.FrozenList(map(ToolCall.decode, self.__dict__.pop("_calls", ())))

    def encode(self) -> bytes:
        out = b""
        if self.calls:
            out += b"".join([wire.span(b"\x0a", item.encode()) for item in self.calls])
        return out

    @staticmethod
    def decode(data: bytes) -> ToolCallList:
        message = wire.blank(ToolCallList)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                fields.setdefault("_calls", []).append(data[at:(at := at + value)])
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class BeforeToolDecision(wire.Record):
    """BeforeToolDecision rewrites, denies or answers a call. At most one field may be set."""

    _fields = ("command", "arguments", "deny", "answer",)
    command: str | None = None
    """Run this shell line instead."""
    arguments: str | None = None
    """Run the tool with this JSON object instead. Not for a shell tool, whose arguments differ between agents."""
    deny: str | None = None
    """Do not run it, and tell the model this as an error."""
    answer: str | None = None
    """Do not run it, and tell the model this as its output."""

    def __init__(self, command: str | None = None, arguments: str | None = None, deny: str | None = None, answer: str | None = None) -> None:
        self.command = command
        self.arguments = arguments
        self.deny = deny
        self.answer = answer

    def encode(self) -> bytes:
        out = b""
        if self.command is not None:
            out += wire.text(b"\x0a", self.command)
        if self.arguments is not None:
            out += wire.text(b"\x12", self.arguments)
        if self.deny is not None:
            out += wire.text(b"\x1a", self.deny)
        if self.answer is not None:
            out += wire.text(b"\x22", self.answer)
        return out

    @staticmethod
    def decode(data: bytes) -> BeforeToolDecision:
        message = wire.blank(BeforeToolDecision)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["command"] = span.decode()
                except UnicodeDecodeError:
                    fields["command"] = span.decode("utf-8", "surrogateescape")
            elif tag == 18:
                span = data[at:(at := at + value)]
                try:
                    fields["arguments"] = span.decode()
                except UnicodeDecodeError:
                    fields["arguments"] = span.decode("utf-8", "surrogateescape")
            elif tag == 26:
                span = data[at:(at := at + value)]
                try:
                    fields["deny"] = span.decode()
                except UnicodeDecodeError:
                    fields["deny"] = span.decode("utf-8", "surrogateescape")
            elif tag == 34:
                span = data[at:(at := at + value)]
                try:
                    fields["answer"] = span.decode()
                except UnicodeDecodeError:
                    fields["answer"] = span.decode("utf-8", "surrogateescape")
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class AfterToolDecision(wire.Record):
    """AfterToolDecision edits what the model is told of a tool's output."""

    _fields = ("output", "append",)
    output: str | None = None
    append: str = ""
    """Follows the output, on a line of its own."""

    def __init__(self, output: str | None = None, append: str = "") -> None:
        self.output = output
        self.append = append

    def encode(self) -> bytes:
        out = b""
        if self.output is not None:
            out += wire.text(b"\x0a", self.output)
        if self.append:
            out += wire.text(b"\x12", self.append)
        return out

    @staticmethod
    def decode(data: bytes) -> AfterToolDecision:
        message = wire.blank(AfterToolDecision)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["output"] = span.decode()
                except UnicodeDecodeError:
                    fields["output"] = span.decode("utf-8", "surrogateescape")
            elif tag == 18:
                span = data[at:(at := at + value)]
                try:
                    fields["append"] = span.decode()
                except UnicodeDecodeError:
                    fields["append"] = span.decode("utf-8", "surrogateescape")
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class StopDecision(wire.Record):
    """StopDecision may refuse a stop."""

    _fields = ("continue_with",)
    continue_with: str | None = None
    """Send the agent back to work with this message, which may not be empty."""

    def __init__(self, continue_with: str | None = None) -> None:
        self.continue_with = continue_with

    def encode(self) -> bytes:
        out = b""
        if self.continue_with is not None:
            out += wire.text(b"\x0a", self.continue_with)
        return out

    @staticmethod
    def decode(data: bytes) -> StopDecision:
        message = wire.blank(StopDecision)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["continue_with"] = span.decode()
                except UnicodeDecodeError:
                    fields["continue_with"] = span.decode("utf-8", "surrogateescape")
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class LearnDecision(wire.Record):
    """LearnDecision may change the memory."""

    _fields = ("memory",)
    memory: str | None = None
    """Replaces it."""

    def __init__(self, memory: str | None = None) -> None:
        self.memory = memory

    def encode(self) -> bytes:
        out = b""
        if self.memory is not None:
            out += wire.text(b"\x0a", self.memory)
        return out

    @staticmethod
    def decode(data: bytes) -> LearnDecision:
        message = wire.blank(LearnDecision)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["memory"] = span.decode()
                except UnicodeDecodeError:
                    fields["memory"] = span.decode("utf-8", "surrogateescape")
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class EffectCall(wire.Frozen):
    """EffectCall asks the host for one effect. Exactly one field is set."""

    _fields = ("exec", "model", "attempt", "read_file", "write_file", "agent",)

    def __init__(self, exec: ExecCall | None = None, model: ModelCall | None = None, attempt: AttemptCall | None = None, read_file: ReadFileCall | None = None, write_file: WriteFileCall | None = None, agent: AgentCall | None = None) -> None:
        self.__dict__.update(exec=exec, model=model, attempt=attempt, read_file=read_file, write_file=write_file, agent=agent)

    @cached_property
    def exec(self) -> ExecCall | None:
        data = self.__dict__.pop("_exec", None)
        return None if data is None else ExecCall.decode(data)

    @cached_property
    def model(self) -> ModelCall | None:
        data = self.__dict__.pop("_model", None)
        return None if data is None else ModelCall.decode(data)

    @cached_property
    def attempt(self) -> AttemptCall | None:
        data = self.__dict__.pop("_attempt", None)
        return None if data is None else AttemptCall.decode(data)

    @cached_property
    def read_file(self) -> ReadFileCall | None:
        data = self.__dict__.pop("_read_file", None)
        return None if data is None else ReadFileCall.decode(data)

    @cached_property
    def write_file(self) -> WriteFileCall | None:
        data = self.__dict__.pop("_write_file", None)
        return None if data is None else WriteFileCall.decode(data)

    @cached_property
    def agent(self) -> AgentCall | None:
        data = self.__dict__.pop("_agent", None)
        return None if data is None else AgentCall.decode(data)

    def encode(self) -> bytes:
        out = b""
        if self.exec is not None:
            out += wire.span(b"\x0a", self.exec.encode())
        if self.model is not None:
            out += wire.span(b"\x12", self.model.encode())
        if self.attempt is not None:
            out += wire.span(b"\x1a", self.attempt.encode())
        if self.read_file is not None:
            out += wire.span(b"\x22", self.read_file.encode())
        if self.write_file is not None:
            out += wire.span(b"\x2a", self.write_file.encode())
        if self.agent is not None:
            out += wire.span(b"\x32", self.agent.encode())
        return out

    @staticmethod
    def decode(data: bytes) -> EffectCall:
        message = wire.blank(EffectCall)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                fields["_exec"] = data[at:(at := at + value)]
            elif tag == 18:
                fields["_model"] = data[at:(at := at + value)]
            elif tag == 26:
                fields["_attempt"] = data[at:(at := at + value)]
            elif tag == 34:
                fields["_read_file"] = data[at:(at := at + value)]
            elif tag == 42:
                fields["_write_file"] = data[at:(at := at + value)]
            elif tag == 50:
                fields["_agent"] = data[at:(at := at + value)]
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class EffectReply(wire.Frozen):
    """EffectReply holds the effect's result, or an error. A file that was written has an empty reply."""

    _fields = ("exec", "model", "attempt", "read_file", "agent", "error",)

    def __init__(self, exec: ExecReply | None = None, model: ModelReply | None = None, attempt: AttemptReply | None = None, read_file: ReadFileReply | None = None, agent: AgentReply | None = None, error: Error | None = None) -> None:
        self.__dict__.update(exec=exec, model=model, attempt=attempt, read_file=read_file, agent=agent, error=error)

    @cached_property
    def exec(self) -> ExecReply | None:
        data = self.__dict__.pop("_exec", None)
        return None if data is None else ExecReply.decode(data)

    @cached_property
    def model(self) -> ModelReply | None:
        data = self.__dict__.pop("_model", None)
        return None if data is None else ModelReply.decode(data)

    @cached_property
    def attempt(self) -> AttemptReply | None:
        data = self.__dict__.pop("_attempt", None)
        return None if data is None else AttemptReply.decode(data)

    @cached_property
    def read_file(self) -> ReadFileReply | None:
        data = self.__dict__.pop("_read_file", None)
        return None if data is None else ReadFileReply.decode(data)

    @cached_property
    def agent(self) -> AgentReply | None:
        data = self.__dict__.pop("_agent", None)
        return None if data is None else AgentReply.decode(data)

    @cached_property
    def error(self) -> Error | None:
        data = self.__dict__.pop("_error", None)
        return None if data is None else Error.decode(data)

    def encode(self) -> bytes:
        out = b""
        if self.exec is not None:
            out += wire.span(b"\x0a", self.exec.encode())
        if self.model is not None:
            out += wire.span(b"\x12", self.model.encode())
        if self.attempt is not None:
            out += wire.span(b"\x1a", self.attempt.encode())
        if self.read_file is not None:
            out += wire.span(b"\x22", self.read_file.encode())
        if self.agent is not None:
            out += wire.span(b"\x32", self.agent.encode())
        if self.error is not None:
            out += wire.span(b"\x7a", self.error.encode())
        return out

    @staticmethod
    def decode(data: bytes) -> EffectReply:
        message = wire.blank(EffectReply)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                fields["_exec"] = data[at:(at := at + value)]
            elif tag == 18:
                fields["_model"] = data[at:(at := at + value)]
            elif tag == 26:
                fields["_attempt"] = data[at:(at := at + value)]
            elif tag == 34:
                fields["_read_file"] = data[at:(at := at + value)]
            elif tag == 50:
                fields["_agent"] = data[at:(at := at + value)]
            elif tag == 122:
                fields["_error"] = data[at:(at := at + value)]
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class ExecCall(wire.Frozen):
    """ExecCall runs a line of bash in the workspace, in a shell of its own."""

    _fields = ("command", "stdin", "timeout_ms",)
    command: str = ""
    stdin: str = ""
    timeout_ms: int = 0
    """0 means 60 seconds. The episode's time left is the upper bound."""

    def __init__(self, command: str = "", stdin: str = "", timeout_ms: int = 0) -> None:
        self.__dict__.update(command=command, stdin=stdin, timeout_ms=timeout_ms)

    def encode(self) -> bytes:
        out = b""
        if self.command:
            out += wire.text(b"\x0a", self.command)
        if self.stdin:
            out += wire.text(b"\x12", self.stdin)
        if self.timeout_ms:
            out += wire.number(b"\x18", self.timeout_ms)
        return out

    @staticmethod
    def decode(data: bytes) -> ExecCall:
        message = wire.blank(ExecCall)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["command"] = span.decode()
                except UnicodeDecodeError:
                    fields["command"] = span.decode("utf-8", "surrogateescape")
            elif tag == 18:
                span = data[at:(at := at + value)]
                try:
                    fields["stdin"] = span.decode()
                except UnicodeDecodeError:
                    fields["stdin"] = span.decode("utf-8", "surrogateescape")
            elif tag == 24:
                fields["timeout_ms"] = value
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class ExecReply(wire.Frozen):
    """ExecReply is what a command did."""

    _fields = ("output", "exit_code", "timed_out", "truncated",)
    output: str = ""
    """Standard output and error together."""
    exit_code: int = 0
    timed_out: bool = False
    truncated: bool = False
    """The output passed 1 MiB, and its middle is left out."""

    def __init__(self, output: str = "", exit_code: int = 0, timed_out: bool = False, truncated: bool = False) -> None:
        self.__dict__.update(output=output, exit_code=exit_code, timed_out=timed_out, truncated=truncated)

    def encode(self) -> bytes:
        out = b""
        if self.output:
            out += wire.text(b"\x0a", self.output)
        if self.exit_code:
            out += wire.number(b"\x10", self.exit_code)
        if self.timed_out:
            out += wire.number(b"\x18", self.timed_out)
        if self.truncated:
            out += wire.number(b"\x20", self.truncated)
        return out

    @staticmethod
    def decode(data: bytes) -> ExecReply:
        message = wire.blank(ExecReply)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["output"] = span.decode()
                except UnicodeDecodeError:
                    fields["output"] = span.decode("utf-8", "surrogateescape")
            elif tag == 16:
                fields["exit_code"] = value if value < 1 << 63 else value - (1 << 64)
            elif tag == 24:
                fields["timed_out"] = value != 0
            elif tag == 32:
                fields["truncated"] = value != 0
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class ModelCall(wire.Frozen):
    """ModelCall is a side call. It fires no hook, and the agent never sees it."""

    _fields = ("system", "messages", "params", "tools",)
    system: str = ""

    def __init__(self, system: str = "", messages: Iterable[Message] = wire.EMPTY, params: ModelParams | None = None, tools: Iterable[Tool] = wire.EMPTY) -> None:
        self.__dict__.update(system=system, messages=wire.FrozenList(messages), params=params, tools=wire.FrozenList(tools))

    @cached_property
    def messages(self) -> list[Message]:
        return wire.FrozenList(map(Message.decode, self.__dict__.pop("_messages", ())))

    @cached_property
    def params(self) -> ModelParams | None:
        data = self.__dict__.pop("_params", None)
        return None if data is None else ModelParams.decode(data)

    @cached_property
    def tools(self) -> list[Tool]:
        """Tools to offer. Nothing runs their calls: the harness gets them, and may send their results in its next side call."""
        return wire.FrozenList(map(Tool.decode, self.__dict__.pop("_tools", ())))

    def encode(self) -> bytes:
        out = b""
        if self.system:
            out += wire.text(b"\x0a", self.system)
        if self.messages:
            out += b"".join([wire.span(b"\x12", item.encode()) for item in self.messages])
        if self.params is not None:
            out += wire.span(b"\x1a", self.params.encode())
        if self.tools:
            out += b"".join([wire.span(b"\x22", item.encode()) for item in self.tools])
        return out

    @staticmethod
    def decode(data: bytes) -> ModelCall:
        message = wire.blank(ModelCall)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["system"] = span.decode()
                except UnicodeDecodeError:
                    fields["system"] = span.decode("utf-8", "surrogateescape")
            elif tag == 18:
                fields.setdefault("_messages", []).append(data[at:(at := at + value)])
            elif tag == 26:
                fields["_params"] = data[at:(at := at + value)]
            elif tag == 34:
                fields.setdefault("_tools", []).append(data[at:(at := at + value)])
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class ModelReply(wire.Frozen):
    """ModelReply is the answer to a side call."""

    _fields = ("text", "finish", "input_tokens", "output_tokens", "tool_calls",)
    text: str = ""
    finish: Finish = "other"
    input_tokens: int = 0
    output_tokens: int = 0

    def __init__(self, text: str = "", finish: Finish = "other", input_tokens: int = 0, output_tokens: int = 0, tool_calls: Iterable[ToolCall] = wire.EMPTY) -> None:
        self.__dict__.update(text=text, finish=finish, input_tokens=input_tokens, output_tokens=output_tokens, tool_calls=wire.FrozenList(tool_calls))

    @cached_property
    def tool_calls(self) -> list[ToolCall]:
        return wire.FrozenList(map(ToolCall.decode, self.__dict__.pop("_tool_calls", ())))

    def encode(self) -> bytes:
        out = b""
        if self.text:
            out += wire.text(b"\x0a", self.text)
        if self.finish != "other":
            out += wire.number(b"\x10", FINISH_NAMES.index(self.finish))
        if self.input_tokens:
            out += wire.number(b"\x18", self.input_tokens)
        if self.output_tokens:
            out += wire.number(b"\x20", self.output_tokens)
        if self.tool_calls:
            out += b"".join([wire.span(b"\x2a", item.encode()) for item in self.tool_calls])
        return out

    @staticmethod
    def decode(data: bytes) -> ModelReply:
        message = wire.blank(ModelReply)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["text"] = span.decode()
                except UnicodeDecodeError:
                    fields["text"] = span.decode("utf-8", "surrogateescape")
            elif tag == 16:
                fields["finish"] = FINISH_NAMES[value if value < 5 else 0]
            elif tag == 24:
                fields["input_tokens"] = value
            elif tag == 32:
                fields["output_tokens"] = value
            elif tag == 42:
                fields.setdefault("_tool_calls", []).append(data[at:(at := at + value)])
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class ReadFileCall(wire.Frozen):
    """ReadFileCall reads a whole file, with the agent's rights."""

    _fields = ("path",)
    path: str = ""
    """Relative to the workspace, or absolute."""

    def __init__(self, path: str = "") -> None:
        self.__dict__.update(path=path)

    def encode(self) -> bytes:
        out = b""
        if self.path:
            out += wire.text(b"\x0a", self.path)
        return out

    @staticmethod
    def decode(data: bytes) -> ReadFileCall:
        message = wire.blank(ReadFileCall)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["path"] = span.decode()
                except UnicodeDecodeError:
                    fields["path"] = span.decode("utf-8", "surrogateescape")
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class ReadFileReply(wire.Frozen):
    """ReadFileReply is a file's bytes."""

    _fields = ("content",)
    content: bytes = b""

    def __init__(self, content: bytes = b"") -> None:
        self.__dict__.update(content=content)

    def encode(self) -> bytes:
        out = b""
        if self.content:
            out += wire.span(b"\x0a", self.content)
        return out

    @staticmethod
    def decode(data: bytes) -> ReadFileReply:
        message = wire.blank(ReadFileReply)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                fields["content"] = data[at:(at := at + value)]
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class WriteFileCall(wire.Frozen):
    """WriteFileCall writes a whole file, with the agent's rights, and makes the folders that lead to it."""

    _fields = ("path", "content", "executable",)
    path: str = ""
    """Relative to the workspace, or absolute."""
    content: bytes = b""
    executable: bool = False
    """Make the file executable. Without this, a file that exists keeps its mode."""

    def __init__(self, path: str = "", content: bytes = b"", executable: bool = False) -> None:
        self.__dict__.update(path=path, content=content, executable=executable)

    def encode(self) -> bytes:
        out = b""
        if self.path:
            out += wire.text(b"\x0a", self.path)
        if self.content:
            out += wire.span(b"\x12", self.content)
        if self.executable:
            out += wire.number(b"\x18", self.executable)
        return out

    @staticmethod
    def decode(data: bytes) -> WriteFileCall:
        message = wire.blank(WriteFileCall)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["path"] = span.decode()
                except UnicodeDecodeError:
                    fields["path"] = span.decode("utf-8", "surrogateescape")
            elif tag == 18:
                fields["content"] = data[at:(at := at + value)]
            elif tag == 24:
                fields["executable"] = value != 0
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class AgentCall(wire.Frozen):
    """AgentCall runs a sub-agent: the built-in agent, in the episode's own fence and workspace, with a conversation and a shell of its own. A fresh instance of the harness gets its before_tool and after_tool, with Event.sub_agent set, and cannot run sub-agents or make attempts itself. It spends the episode's budget."""

    _fields = ("task", "system", "tools", "params", "max_model_calls", "timeout_ms",)
    task: str = ""
    system: str = ""
    """Empty means the built-in agent's own system prompt."""
    tools: list[str] = wire.EMPTY
    """The names of the tools to offer, from the built-in agent's and the manifest's. Empty means the built-in agent's."""
    max_model_calls: int = 0
    """0 means all that are left."""
    timeout_ms: int = 0
    """At most, and by default, nine tenths of the time left."""

    def __init__(self, task: str = "", system: str = "", tools: Iterable[str] = wire.EMPTY, params: ModelParams | None = None, max_model_calls: int = 0, timeout_ms: int = 0) -> None:
        self.__dict__.update(task=task, system=system, tools=wire.FrozenList(tools), params=params, max_model_calls=max_model_calls, timeout_ms=timeout_ms)

    @cached_property
    def params(self) -> ModelParams | None:
        data = self.__dict__.pop("_params", None)
        return None if data is None else ModelParams.decode(data)

    def encode(self) -> bytes:
        out = b""
        if self.task:
            out += wire.text(b"\x0a", self.task)
        if self.system:
            out += wire.text(b"\x12", self.system)
        if self.tools:
            out += b"".join([wire.text(b"\x1a", item) for item in self.tools])
        if self.params is not None:
            out += wire.span(b"\x22", self.params.encode())
        if self.max_model_calls:
            out += wire.number(b"\x28", self.max_model_calls)
        if self.timeout_ms:
            out += wire.number(b"\x30", self.timeout_ms)
        return out

    @staticmethod
    def decode(data: bytes) -> AgentCall:
        message = wire.blank(AgentCall)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["task"] = span.decode()
                except UnicodeDecodeError:
                    fields["task"] = span.decode("utf-8", "surrogateescape")
            elif tag == 18:
                span = data[at:(at := at + value)]
                try:
                    fields["system"] = span.decode()
                except UnicodeDecodeError:
                    fields["system"] = span.decode("utf-8", "surrogateescape")
            elif tag == 26:
                wire.add(fields, "tools", data[at:(at := at + value)].decode("utf-8", "surrogateescape"))
            elif tag == 34:
                fields["_params"] = data[at:(at := at + value)]
            elif tag == 40:
                fields["max_model_calls"] = value
            elif tag == 48:
                fields["timeout_ms"] = value
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class AgentReply(wire.Frozen):
    """AgentReply is how a sub-agent ended."""

    _fields = ("text", "ended_by", "model_calls",)
    text: str = ""
    """Its last reply's text."""
    ended_by: str = ""
    """As in a trial's result, such as "agent" or "time"."""
    model_calls: int = 0

    def __init__(self, text: str = "", ended_by: str = "", model_calls: int = 0) -> None:
        self.__dict__.update(text=text, ended_by=ended_by, model_calls=model_calls)

    def encode(self) -> bytes:
        out = b""
        if self.text:
            out += wire.text(b"\x0a", self.text)
        if self.ended_by:
            out += wire.text(b"\x12", self.ended_by)
        if self.model_calls:
            out += wire.number(b"\x18", self.model_calls)
        return out

    @staticmethod
    def decode(data: bytes) -> AgentReply:
        message = wire.blank(AgentReply)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["text"] = span.decode()
                except UnicodeDecodeError:
                    fields["text"] = span.decode("utf-8", "surrogateescape")
            elif tag == 18:
                span = data[at:(at := at + value)]
                try:
                    fields["ended_by"] = span.decode()
                except UnicodeDecodeError:
                    fields["ended_by"] = span.decode("utf-8", "surrogateescape")
            elif tag == 24:
                fields["model_calls"] = value
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class AttemptCall(wire.Frozen):
    """AttemptCall runs the agent in a copy of the workspace, in a fence of its own and under a fresh instance of the harness, which cannot make attempts itself. It spends the episode's budget."""

    _fields = ("append_task", "input", "from_", "max_model_calls", "timeout_ms", "check",)
    append_task: str = ""
    """Follows the task's instruction, after an empty line."""
    input: str = ""
    """For the fresh instance's start hook. The agent does not see it."""
    from_: int = 0
    """The earlier attempt whose workspace is copied. 0 means the episode's own, as it is now."""
    max_model_calls: int = 0
    """0 means all that are left."""
    timeout_ms: int = 0
    """At most, and by default, nine tenths of the time left, so that the harness can still adopt the attempt."""

    def __init__(self, append_task: str = "", input: str = "", from_: int = 0, max_model_calls: int = 0, timeout_ms: int = 0, check: ExecCall | None = None) -> None:
        self.__dict__.update(append_task=append_task, input=input, from_=from_, max_model_calls=max_model_calls, timeout_ms=timeout_ms, check=check)

    @cached_property
    def check(self) -> ExecCall | None:
        """A command to run in the copy once the agent has ended. What it changes stays. It needs the exec effect."""
        data = self.__dict__.pop("_check", None)
        return None if data is None else ExecCall.decode(data)

    def encode(self) -> bytes:
        out = b""
        if self.append_task:
            out += wire.text(b"\x0a", self.append_task)
        if self.input:
            out += wire.text(b"\x12", self.input)
        if self.from_:
            out += wire.number(b"\x18", self.from_)
        if self.max_model_calls:
            out += wire.number(b"\x20", self.max_model_calls)
        if self.timeout_ms:
            out += wire.number(b"\x28", self.timeout_ms)
        if self.check is not None:
            out += wire.span(b"\x32", self.check.encode())
        return out

    @staticmethod
    def decode(data: bytes) -> AttemptCall:
        message = wire.blank(AttemptCall)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["append_task"] = span.decode()
                except UnicodeDecodeError:
                    fields["append_task"] = span.decode("utf-8", "surrogateescape")
            elif tag == 18:
                span = data[at:(at := at + value)]
                try:
                    fields["input"] = span.decode()
                except UnicodeDecodeError:
                    fields["input"] = span.decode("utf-8", "surrogateescape")
            elif tag == 24:
                fields["from_"] = value
            elif tag == 32:
                fields["max_model_calls"] = value
            elif tag == 40:
                fields["timeout_ms"] = value
            elif tag == 50:
                fields["_check"] = data[at:(at := at + value)]
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class AttemptReply(wire.Frozen):
    """AttemptReply is how an attempt went. No oracle has seen it."""

    _fields = ("number", "final_text", "ended_by", "files", "check", "model_calls",)
    number: int = 0
    """From 1."""
    final_text: str = ""
    ended_by: str = ""
    """As in a trial's result, such as "agent" or "time"."""
    model_calls: int = 0

    def __init__(self, number: int = 0, final_text: str = "", ended_by: str = "", files: Iterable[File] = wire.EMPTY, check: ExecReply | None = None, model_calls: int = 0) -> None:
        self.__dict__.update(number=number, final_text=final_text, ended_by=ended_by, files=wire.FrozenList(files), check=check, model_calls=model_calls)

    @cached_property
    def files(self) -> list[File]:
        """The first 1,000 files that differ from the task's own."""
        return wire.FrozenList(map(File.decode, self.__dict__.pop("_files", ())))

    @cached_property
    def check(self) -> ExecReply | None:
        """Not set if there was no check, or if the fence had ended by then."""
        data = self.__dict__.pop("_check", None)
        return None if data is None else ExecReply.decode(data)

    def encode(self) -> bytes:
        out = b""
        if self.number:
            out += wire.number(b"\x08", self.number)
        if self.final_text:
            out += wire.text(b"\x12", self.final_text)
        if self.ended_by:
            out += wire.text(b"\x1a", self.ended_by)
        if self.files:
            out += b"".join([wire.span(b"\x22", item.encode()) for item in self.files])
        if self.check is not None:
            out += wire.span(b"\x2a", self.check.encode())
        if self.model_calls:
            out += wire.number(b"\x30", self.model_calls)
        return out

    @staticmethod
    def decode(data: bytes) -> AttemptReply:
        message = wire.blank(AttemptReply)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 8:
                fields["number"] = value
            elif tag == 18:
                span = data[at:(at := at + value)]
                try:
                    fields["final_text"] = span.decode()
                except UnicodeDecodeError:
                    fields["final_text"] = span.decode("utf-8", "surrogateescape")
            elif tag == 26:
                span = data[at:(at := at + value)]
                try:
                    fields["ended_by"] = span.decode()
                except UnicodeDecodeError:
                    fields["ended_by"] = span.decode("utf-8", "surrogateescape")
            elif tag == 34:
                fields.setdefault("_files", []).append(data[at:(at := at + value)])
            elif tag == 42:
                fields["_check"] = data[at:(at := at + value)]
            elif tag == 48:
                fields["model_calls"] = value
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message


class File(wire.Frozen):
    """File is a file or link that was written or deleted."""

    _fields = ("path", "deleted", "size", "content",)
    path: str = ""
    """Relative to the workspace, or absolute if it lies elsewhere in an image."""
    deleted: bool = False
    size: int = 0
    content: str = ""
    """Its first 64 KiB, as long as all of them stay within 1 MiB."""

    def __init__(self, path: str = "", deleted: bool = False, size: int = 0, content: str = "") -> None:
        self.__dict__.update(path=path, deleted=deleted, size=size, content=content)

    def encode(self) -> bytes:
        out = b""
        if self.path:
            out += wire.text(b"\x0a", self.path)
        if self.deleted:
            out += wire.number(b"\x10", self.deleted)
        if self.size:
            out += wire.number(b"\x18", self.size)
        if self.content:
            out += wire.text(b"\x22", self.content)
        return out

    @staticmethod
    def decode(data: bytes) -> File:
        message = wire.blank(File)
        fields = message.__dict__
        at, end = 0, len(data)
        while at < end:
            tag, value = data[at], data[at + 1]
            if tag & 133:
                tag, value, at = wire.odd_field(data, at)
            elif value < 128:
                at += 2
            elif (high := data[at + 2]) < 128:
                value += high * 128 - 128
                at += 3
            elif (highest := data[at + 3]) < 128:
                value += highest * 16384 + high * 128 - 16512
                at += 4
            else:
                value, at = wire.read_varint(data, at + 1)
            if tag == 10:
                span = data[at:(at := at + value)]
                try:
                    fields["path"] = span.decode()
                except UnicodeDecodeError:
                    fields["path"] = span.decode("utf-8", "surrogateescape")
            elif tag == 16:
                fields["deleted"] = value != 0
            elif tag == 24:
                fields["size"] = value
            elif tag == 34:
                span = data[at:(at := at + value)]
                try:
                    fields["content"] = span.decode()
                except UnicodeDecodeError:
                    fields["content"] = span.decode("utf-8", "surrogateescape")
            elif tag & 7 == 2:
                at += value
        if at > end:
            raise wire.malformed()
        return message
