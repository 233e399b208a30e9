package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// roots are the top-level messages, which host and guest send to each other directly.
var roots = []protoreflect.Name{"Manifest", "Event", "Decision", "EffectCall", "EffectReply"}

// goField is the generated code that reads one field's tag and value. It inlines the usual case: a tag of one byte, and a
// number or length of one or two bytes.
const goField = `var tag, v uint64
next := past
if b := d.buf; at+2 < len(b) {
	first, second := int(b[at+1]), int(b[at+2])
	if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
		long := first >> 7
		n, from := first&0x7f|second<<7*long, at+2+long
		v, next = uint64(n), from
		if tag&wireBytes != 0 {
			v, next = uint64(from), from+n
		}
	}
}
if next > end {
	tag, v, next = d.field(at, end)
}
at = next`

func goCodec(p *printer, file protoreflect.FileDescriptor) {
	for _, m := range all(file.Messages()) {
		if slices.Contains(roots, m.Name()) {
			p.line(`
// Append appends m's encoding to b.
func (m *%[1]s) Append(b []byte) []byte { return appendTo(b, m) }

// Decode sets m from its encoding. m's strings share b's memory, so b must not change afterwards.
func (m *%[1]s) Decode(b []byte) error {
	*m = %[1]s{}
	d := decoder{buf: b}
	m.decode(&d, 0, len(b))
	return d.err
}`, m.Name())
		}
		fields := all(m.Fields())
		p.line("\nfunc (m *%s) size() (n int) {", m.Name())
		for _, f := range fields {
			head, size, _ := goWriter(f)
			p.line("%s {\nn += %s\n}", head, size)
		}
		p.line("return n\n}\n\nfunc (m *%s) encode(b []byte) []byte {", m.Name())
		for _, f := range fields {
			head, _, put := goWriter(f)
			p.line("%s {\nb = %s\n}", head, put)
		}
		p.line("return b\n}\n\nfunc (m *%s) decode(d *decoder, at, end int) {", m.Name())
		p.line("for at < end {\n%s\nswitch tag {", goField)
		for _, f := range fields {
			p.line("case %d:\n%s", tag(f), goReader(f))
		}
		p.line("}\n}\n}")
	}
}

// goWriter returns the statement that guards f, and the expressions that size it and write it.
func goWriter(f protoreflect.FieldDescriptor) (head, size, put string) {
	v, t := "m."+camel(f.Name()), tag(f)
	switch {
	case f.IsPacked():
		return "if len(" + v + ") > 0", fmt.Sprintf("sizeSpan(%d, sizePacked(%s))", t, v), fmt.Sprintf("putPacked(b, %d, %s)", t, v)
	case f.IsList():
		head, v = "for i := range "+v, v+"[i]"
	case f.HasOptionalKeyword():
		head, v = "if "+v+" != nil", "*"+v
	case f.HasPresence():
		head = "if " + v + " != nil"
	case f.Kind() == protoreflect.BytesKind:
		head = "if len(" + v + ") > 0"
	case f.Kind() == protoreflect.BoolKind:
		head, v = "if "+v, "1"
	default:
		head = "if " + v + " != 0"
	}
	switch f.Kind() {
	case protoreflect.MessageKind:
		size = fmt.Sprintf("sizeSpan(%d, %s.size())", t, v)
		if f.IsList() {
			v = "&" + v
		}
		return head, size, fmt.Sprintf("putMessage(b, %d, %s)", t, v)
	case protoreflect.BytesKind:
		return head, fmt.Sprintf("sizeSpan(%d, len(%s))", t, v), fmt.Sprintf("putBytes(b, %d, %s)", t, v)
	case protoreflect.DoubleKind:
		return head, fmt.Sprintf("sizeVarint(%d) + 8", t), fmt.Sprintf("putDouble(b, %d, %s)", t, v)
	}
	if goElem(f) != "uint64" && v != "1" {
		v = "uint64(" + v + ")"
	}
	return head, fmt.Sprintf("sizeUint(%d, %s)", t, v), fmt.Sprintf("putUint(b, %d, %s)", t, v)
}

// goValues holds the decoding expression for each Go type that needs more than a plain conversion.
var goValues = map[string]string{
	"string": "d.text(v, at)", "[]byte": "d.bytes(v, at)", "float64": "double(v)", "bool": "v != 0", "uint64": "v",
}

// goReader returns the statements that store f's value.
func goReader(f protoreflect.FieldDescriptor) string {
	v, t := "m."+camel(f.Name()), tag(f)
	value := cmp.Or(goValues[goElem(f)], goElem(f)+"(v)")
	grow := fmt.Sprintf("n := len(%s)\nif n == cap(%[1]s) {\n%[1]s = room(d, %[1]s, tag, at, end)\n}\n%[1]s = %[1]s[:n+1]\n", v)
	switch message := f.Kind() == protoreflect.MessageKind; {
	case f.IsPacked():
		return fmt.Sprintf("%s = packed(d, %[1]s, int(v), at)\ncase %d:\n%[1]s = one(d, %[1]s, v)", v, t&^7)
	case f.IsList() && message:
		return grow + v + "[n].decode(d, int(v), at)"
	case f.IsList():
		return "item := " + value + "\n" + grow + v + "[n] = item"
	case message:
		return fmt.Sprintf("if %[1]s == nil {\n%[1]s = new(%[2]s)\n}\n%[1]s.decode(d, int(v), at)", v, goElem(f))
	case f.HasPresence():
		return fmt.Sprintf("%s = new(%s)", v, value)
	}
	return v + " = " + value
}

func goTypes(p *printer, file protoreflect.FileDescriptor) {
	for _, e := range all(file.Enums()) {
		goEnum(p, e)
	}
	for _, m := range all(file.Messages()) {
		p.line("")
		p.comment("//", m)
		p.line("type %s struct {", m.Name())
		for _, f := range all(m.Fields()) {
			p.comment("//", f)
			p.line("%s %s `json:\"%s,omitempty\"`", camel(f.Name()), goType(f), f.Name())
		}
		p.line("}")
	}
}

func goEnum(p *printer, e protoreflect.EnumDescriptor) {
	p.line("")
	p.comment("//", e)
	p.line("type %[1]s int32\n\n// The values of [%[1]s].\nconst (", e.Name())
	var names []string
	for _, v := range all(e.Values()) {
		p.comment("//", v)
		p.line("%s %s = %d", camel(v.Name()), e.Name(), v.Number())
		names = append(names, strconv.Quote(shortName(v)))
	}
	p.line(`)

var names%[1]s = []string{%[2]s}

// String returns v's name, or its number if it comes from a later revision.
func (v %[1]s) String() string { return enumName(names%[1]s, int32(v)) }

// MarshalText returns v's name.
func (v %[1]s) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText sets v from its name.
func (v *%[1]s) UnmarshalText(text []byte) error { return parseEnum(names%[1]s, text, (*int32)(v)) }`,
		e.Name(), strings.Join(names, ", "))
}

func goType(f protoreflect.FieldDescriptor) string {
	switch {
	case f.IsList():
		return "[]" + goElem(f)
	case f.HasPresence():
		return "*" + goElem(f)
	}
	return goElem(f)
}

func goElem(f protoreflect.FieldDescriptor) string {
	switch f.Kind() {
	case protoreflect.MessageKind:
		return string(f.Message().Name())
	case protoreflect.EnumKind:
		return string(f.Enum().Name())
	case protoreflect.DoubleKind:
		return "float64"
	case protoreflect.BytesKind:
		if binary(f) {
			return "[]byte"
		}
		return "string"
	}
	return f.Kind().String()
}
