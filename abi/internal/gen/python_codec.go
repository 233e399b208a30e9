package main

import (
	"encoding/hex"
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// pythonTag is f's tag as a bytes literal.
func pythonTag(f protoreflect.FieldDescriptor) string {
	var literal strings.Builder
	for _, c := range protowire.AppendVarint(nil, uint64(tag(f))) {
		literal.WriteString(`\x` + hex.EncodeToString([]byte{c}))
	}
	return `b"` + literal.String() + `"`
}

func pythonEncoder(p *printer, m protoreflect.MessageDescriptor) {
	p.line("\n    def encode(self) -> bytes:\n        out = b\"\"")
	for _, f := range all(m.Fields()) {
		field := "self." + pythonName(f)
		condition, value := field, pythonWriter(f, field)
		switch _, zero := pythonElem(f); {
		case f.IsPacked():
			value = fmt.Sprintf("wire.span(%s, bytes(map(%s.index, %s)))", pythonTag(f), pythonNames(f.Enum()), field)
		case f.IsList():
			value = fmt.Sprintf(`b"".join([%s for item in %s])`, pythonWriter(f, "item"), field)
		case f.HasPresence():
			condition += " is not None"
		case f.Kind() == protoreflect.EnumKind:
			condition += " != " + zero
		}
		p.line("        if %s:\n            out += %s", condition, value)
	}
	p.line("        return out")
}

// pythonWriter is an expression that encodes one value of f, with its tag.
func pythonWriter(f protoreflect.FieldDescriptor, value string) string {
	function := "number"
	switch f.Kind() {
	case protoreflect.MessageKind:
		function, value = "span", value+".encode()"
	case protoreflect.EnumKind:
		value = fmt.Sprintf("%s.index(%s)", pythonNames(f.Enum()), value)
	case protoreflect.DoubleKind:
		function = "double"
	case protoreflect.BytesKind:
		function = "text"
		if isPythonBytes(f) {
			function = "span"
		}
	default:
	}
	return fmt.Sprintf("wire.%s(%s, %s)", function, pythonTag(f), value)
}

// pythonDecoderHead reads a tag and the number or length after it. The usual cases are inline: a tag of one byte,
// a wire type that is not of fixed width, and a value of up to three bytes.
const pythonDecoderHead = `
    @staticmethod
    def decode(data: bytes) -> %[1]s:
        message = wire.blank(%[1]s)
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
                value, at = wire.read_varint(data, at + 1)`

func pythonDecoder(p *printer, m protoreflect.MessageDescriptor) {
	p.line(pythonDecoderHead, m.Name())
	keyword := "if"
	branch := func(tag int, format string, args ...any) {
		p.line("            %s tag == %d:\n                %s", keyword, tag, fmt.Sprintf(format, args...))
		keyword = "elif"
	}
	for _, f := range all(m.Fields()) {
		name, value := pythonName(f), pythonReader(f)
		switch {
		case f.IsPacked():
			branch(tag(f), "wire.add_packed(fields, %q, %s, %s)", name, pythonNames(f.Enum()), pythonSpan)
			branch(tag(f)&^7, "wire.add(fields, %q, %s)", name, value)
		case f.IsList() && isLazy(f):
			branch(tag(f), `fields.setdefault("_%s", []).append(%s)`, name, pythonSpan)
		case f.IsList():
			branch(tag(f), "wire.add(fields, %q, %s)", name, value)
		case isLazy(f):
			branch(tag(f), `fields["_%s"] = %s`, name, pythonSpan)
		case f.Kind() == protoreflect.BytesKind && !isPythonBytes(f):
			branch(tag(f), pythonText, name, pythonSpan)
		default:
			branch(tag(f), "fields[%q] = %s", name, value)
		}
	}
	p.line("            elif tag & 7 == 2:\n                at += value")
	p.line("        if at > end:\n            raise wire.malformed()\n        return message")
}

// pythonText reads a field of text. Naming an error handler doubles the time for short text, so that is the second try.
const pythonText = `span = %[2]s
                try:
                    fields[%[1]q] = span.decode()
                except UnicodeDecodeError:
                    fields[%[1]q] = span.decode("utf-8", "surrogateescape")`

// pythonSpan is the bytes of the length-delimited field being read. It moves past them.
const pythonSpan = "data[at:(at := at + value)]"

// pythonReader is an expression for one value of f.
func pythonReader(f protoreflect.FieldDescriptor) string {
	switch f.Kind() {
	case protoreflect.MessageKind:
		return fmt.Sprintf("%s.decode(%s)", f.Message().Name(), pythonSpan)
	case protoreflect.EnumKind: // an unknown number is the zero value, which means "other" or "unspecified"
		return fmt.Sprintf("%s[value if value < %d else 0]", pythonNames(f.Enum()), f.Enum().Values().Len())
	case protoreflect.BytesKind:
		if isPythonBytes(f) {
			return pythonSpan
		}
		return pythonSpan + `.decode("utf-8", "surrogateescape")`
	case protoreflect.DoubleKind:
		return "wire.read_double(value)"
	case protoreflect.BoolKind:
		return "value != 0"
	case protoreflect.Int32Kind:
		return "value if value < 1 << 63 else value - (1 << 64)"
	default:
		return "value"
	}
}
