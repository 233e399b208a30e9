package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"google.golang.org/protobuf/reflect/protoreflect"
)

const rustDir = "../guest-sdk/rust/src/"

// addRust adds the Rust SDK's generated files.
func addRust(files map[string][]byte, dir string, file protoreflect.FileDescriptor) error {
	revision, err := readRevision(dir)
	if err != nil {
		return err
	}
	const header = "// Code generated from hooks.proto. DO NOT EDIT.\n"
	var types, codec printer
	types.line(header+"\n/// The revision of the ABI that this SDK speaks.\npub const REVISION: u32 = %s;", revision)
	codec.line(header + "\nuse crate::abi::*;\nuse crate::wire::{Fields, Malformed, Reader, Value, Writer};")
	for _, e := range all(file.Enums()) {
		rustEnum(&types, e)
		rustEnumCodec(&codec, e)
	}
	for _, m := range all(file.Messages()) {
		rustStruct(&types, m)
		rustStructCodec(&codec, m)
	}
	files[rustDir+"types.gen.rs"], files[rustDir+"codec.gen.rs"] = []byte(types.String()), []byte(codec.String())
	return nil
}

// readRevision reads abi.Revision from the source. Importing abi would not work, as it may not compile until this command has run.
func readRevision(dir string) ([]byte, error) {
	source, err := os.ReadFile(filepath.Join(dir, "abi.go"))
	if err != nil {
		return nil, err
	}
	m := regexp.MustCompile(`(?m)^const Revision = (\d+)$`).FindSubmatch(source)
	if m == nil {
		return nil, errors.New("abi.go has no line `const Revision = N`; put it back")
	}
	return m[1], nil
}

func rustEnum(p *printer, e protoreflect.EnumDescriptor) {
	p.line("")
	p.comment("///", e)
	p.line("#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]\npub enum %s {", e.Name())
	for _, v := range all(e.Values()) {
		p.comment("    ///", v)
		if v.Number() == 0 {
			p.line("    #[default]")
		}
		p.line("    %s = %d,", rustVariant(v), v.Number())
	}
	p.line("}")
}

func rustVariant(v protoreflect.EnumValueDescriptor) string {
	return camel(protoreflect.Name(shortName(v)))
}

func rustStruct(p *printer, m protoreflect.MessageDescriptor) {
	p.line("")
	p.comment("///", m)
	p.line("#[derive(Clone, Debug, Default, PartialEq)]\npub struct %s {", m.Name())
	for _, f := range all(m.Fields()) {
		p.comment("    ///", f)
		p.line("    pub %s: %s,", f.Name(), rustType(f))
	}
	p.line("}")
}

func rustType(f protoreflect.FieldDescriptor) string {
	elem := goElem(f)
	if scalar, ok := rustScalars[elem]; ok {
		elem = scalar
	}
	switch {
	case f.IsList():
		return fmt.Sprintf("Vec<%s>", elem)
	case f.HasPresence():
		return fmt.Sprintf("Option<%s>", elem)
	}
	return elem
}

var rustScalars = map[string]string{
	"string": "Text", "[]byte": "Vec<u8>", "float64": "f64", "int32": "i32", "uint32": "u32", "uint64": "u64",
}

// rustEnumCodec is an enum's codec. It decodes an unknown number as the zero value, which means "other" or "unspecified".
func rustEnumCodec(p *printer, e protoreflect.EnumDescriptor) {
	p.line(`
impl Value for %s {
    fn put(&self, w: &mut Writer) {
        w.varint(*self as u64);
    }

    fn merge(&mut self, r: &mut Reader) -> Result<(), Malformed> {
        *self = match r.varint()? {`, e.Name())
	for _, v := range all(e.Values())[1:] {
		p.line("            %d => Self::%s,", v.Number(), rustVariant(v))
	}
	p.line("            _ => Self::default(),\n        };\n        Ok(())\n    }\n}")
}

func rustStructCodec(p *printer, m protoreflect.MessageDescriptor) {
	p.line("\nimpl Fields for %s {\n    fn put_fields(&self, w: &mut Writer) {", m.Name())
	for _, f := range all(m.Fields()) {
		p.line("        w.%s(%d, &self.%s);", rustWriter(f), tag(f), f.Name())
	}
	p.line("    }\n\n    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {\n        match tag {")
	for _, f := range all(m.Fields()) {
		rustReader(p, f)
	}
	p.line("            _ => r.skip(tag),\n        }\n    }\n}")
}

func rustWriter(f protoreflect.FieldDescriptor) string {
	switch {
	case f.IsPacked():
		return "packed"
	case f.IsList(), f.HasPresence():
		return "each"
	}
	return "plain"
}

func rustReader(p *printer, f protoreflect.FieldDescriptor) {
	arm := func(tag int, format string) { p.line("            %d => "+format+",", tag, f.Name()) }
	switch {
	case f.IsPacked():
		arm(tag(f), "r.packed(&mut self.%s)")
		arm(tag(f)&^7, "r.push(&mut self.%s)")
	case f.IsList():
		arm(tag(f), "r.push(&mut self.%s)")
	case f.HasPresence():
		arm(tag(f), "self.%s.get_or_insert_default().merge(r)")
	default:
		arm(tag(f), "self.%s.merge(r)")
	}
}
