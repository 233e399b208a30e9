package main

import (
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

const pythonFile = "../python/cavesson/abi/messages_gen.py"

const pythonHeader = `# Code generated from hooks.proto. DO NOT EDIT.
# ruff: noqa: E501
# fmt: off
"""The messages of hooks.proto, each with its own encoder and decoder."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Final, Literal

from . import wire

REVISION: Final = %s
"""The revision of the ABI that this SDK speaks."""`

// addPython adds the Python SDK's generated file. The interpreter is slow in WebAssembly, so each message gets
// straight-line code of its own, and a nested message stays encoded until it is read.
func addPython(files map[string][]byte, dir string, file protoreflect.FileDescriptor) error {
	revision, err := readRevision(dir)
	if err != nil {
		return err
	}
	var p printer
	p.line(pythonHeader, revision)
	for _, e := range all(file.Enums()) {
		pythonEnum(&p, e)
	}
	for _, m := range all(file.Messages()) {
		pythonClass(&p, m)
		pythonConstructor(&p, m)
		pythonLazyFields(&p, m)
		pythonEncoder(&p, m)
		pythonDecoder(&p, m)
	}
	files[pythonFile] = []byte(p.String())
	return nil
}

// pythonEnum writes an enum as a union of strings, and a tuple of these in the order of their numbers.
func pythonEnum(p *printer, e protoreflect.EnumDescriptor) {
	var names []string
	for _, v := range all(e.Values()) {
		names = append(names, strconv.Quote(shortName(v)))
	}
	list := strings.Join(names, ", ")
	p.line("\n%s = Literal[%s]", e.Name(), list)
	pythonDoc(p, "", e)
	p.line("%s: Final[tuple[%s, ...]] = (%s)", pythonNames(e), e.Name(), list)
}

func pythonNames(e protoreflect.EnumDescriptor) string {
	return strings.ToUpper(string(e.Name())) + "_NAMES"
}

func pythonDoc(p *printer, indent string, d protoreflect.Descriptor) {
	comment := d.ParentFile().SourceLocations().ByDescriptor(d).LeadingComments
	if text := strings.Join(strings.Fields(comment), " "); text != "" {
		p.line(`%s"""%s"""`, indent, text)
	}
}

// isDecision reports whether m is a decision or a part of one, which only the SDK fills in. Authors see the other
// messages, so those are frozen.
func isDecision(m protoreflect.Descriptor) bool {
	return strings.HasSuffix(string(m.Name()), "Decision") || m.Name() == "HistoryEdit"
}

func isLazy(f protoreflect.FieldDescriptor) bool {
	return f.Kind() == protoreflect.MessageKind && !isDecision(f.Parent())
}

// isPythonBytes reports whether a field is bytes, and not str.
func isPythonBytes(f protoreflect.FieldDescriptor) bool {
	return f.Name() == "data" || f.Name() == "content" && f.Parent().Name() != "File"
}

func pythonName(f protoreflect.FieldDescriptor) string {
	switch {
	case f.Name() == "from":
		return "from_"
	case f.Name() == "arguments" && f.Parent().Name() == "ToolCall":
		return "raw_arguments" // arguments is the parsed object
	}
	return string(f.Name())
}

// pythonElem returns the type of f, or of its items, and that type's zero value.
func pythonElem(f protoreflect.FieldDescriptor) (name, zero string) {
	switch f.Kind() {
	case protoreflect.MessageKind:
		return string(f.Message().Name()), "None"
	case protoreflect.EnumKind:
		return string(f.Enum().Name()), strconv.Quote(shortName(f.Enum().Values().Get(0)))
	case protoreflect.BytesKind:
		if isPythonBytes(f) {
			return "bytes", `b""`
		}
		return "str", `""`
	case protoreflect.BoolKind:
		return "bool", "False"
	case protoreflect.DoubleKind:
		return "float", "0.0"
	default:
		return "int", "0"
	}
}

// pythonType returns f's annotation and default. list is the generic type to use if f is repeated.
func pythonType(f protoreflect.FieldDescriptor, list string) (annotation, zero string) {
	elem, zero := pythonElem(f)
	switch {
	case f.IsList():
		return fmt.Sprintf("%s[%s]", list, elem), "wire.EMPTY"
	case f.HasPresence():
		return elem + " | None", "None"
	}
	return elem, zero
}

func pythonClass(p *printer, m protoreflect.MessageDescriptor) {
	base, list := "Frozen", "list"
	if isDecision(m) {
		base, list = "Record", "Sequence"
	} else if m.Name() == "ToolCall" {
		base = "WithArguments"
	}
	p.line("\n\nclass %s(wire.%s):", m.Name(), base)
	pythonDoc(p, "    ", m)
	var names string
	for _, f := range all(m.Fields()) {
		names += strconv.Quote(pythonName(f)) + ", "
	}
	p.line("\n    _fields = (%s)", strings.TrimSuffix(names, " "))
	for _, f := range all(m.Fields()) {
		if !isLazy(f) {
			annotation, zero := pythonType(f, list)
			p.line("    %s: %s = %s", pythonName(f), annotation, zero)
			pythonDoc(p, "    ", f)
		}
	}
}

func pythonConstructor(p *printer, m protoreflect.MessageDescriptor) {
	list := "Iterable"
	if isDecision(m) {
		list = "Sequence"
	}
	var parameters, values []string
	for _, f := range all(m.Fields()) {
		name := pythonName(f)
		annotation, zero := pythonType(f, list)
		parameters = append(parameters, fmt.Sprintf("%s: %s = %s", name, annotation, zero))
		if f.IsList() {
			values = append(values, fmt.Sprintf("%[1]s=wire.FrozenList(%[1]s)", name))
		} else {
			values = append(values, name+"="+name)
		}
	}
	p.line("\n    def __init__(self, %s) -> None:", strings.Join(parameters, ", "))
	if !isDecision(m) {
		p.line("        self.__dict__.update(%s)", strings.Join(values, ", "))
		return
	}
	for _, f := range all(m.Fields()) {
		p.line("        self.%[1]s = %[1]s", pythonName(f))
	}
}

func pythonLazyFields(p *printer, m protoreflect.MessageDescriptor) {
	for _, f := range all(m.Fields()) {
		if !isLazy(f) {
			continue
		}
		annotation, _ := pythonType(f, "list")
		p.line("\n    @cached_property\n    def %s(self) -> %s:", pythonName(f), annotation)
		pythonDoc(p, "        ", f)
		if f.IsList() {
			p.line(`        return wire.FrozenList(map(%s.decode, self.__dict__.pop("_%s", ())))`, f.Message().Name(), f.Name())
		} else {
			p.line(`        data = self.__dict__.pop("_%s", None)`, f.Name())
			p.line("        return None if data is None else %s.decode(data)", f.Message().Name())
		}
	}
}
