package main

import "google.golang.org/protobuf/reflect/protoreflect"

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
