package wasm

// constant reads a constant expression. global.get is refused, since it may name only an imported global, and there are none.
func (d *decoder) constant(want Type) Const {
	var c Const
	from := d.pos
	d.instr(&c.Instr)
	c.Raw = d.buf[from:d.pos]
	var got Type
	switch c.Op {
	case OpI32Const, OpI64Const, OpF32Const, OpF64Const, OpV128Const:
		got = shapeOf(c.Op).out[0]
	case OpRefNull:
		got, c.A = c.Type, None
	case OpRefFunc:
		got = FuncRef
		d.declared[d.inRange(c.A, len(d.m.Funcs), "function")] = true
	}
	if got != want || Op(d.byte()) != OpEnd {
		d.fail("a constant of type %v is required", want)
	}
	return c
}

func (d *decoder) elem() Elem {
	flags := d.inRange(d.u32(), 8, "kind of element segment")
	e := Elem{Mode: [...]Mode{Active, Passive, Active, Declarative}[flags&3], Type: FuncRef}
	if flags&3 == 2 {
		e.Table = d.u32()
	}
	if e.Mode == Active {
		e.Offset = uint32(d.constant(I32).Value)
	}
	expressions := flags&4 != 0
	if typed := flags&3 != 0; typed && expressions {
		e.Type = d.refType()
	} else if typed && d.byte() != 0 {
		d.fail("unknown kind of element")
	}
	e.Funcs = vector(d.reader, maxElemItems, "elements in one segment", func() uint32 {
		if expressions {
			return d.constant(e.Type).A
		}
		fn := d.index(len(d.m.Funcs), "function")
		d.declared[fn] = true
		return fn
	})
	d.elemItems += len(e.Funcs)
	limit(d.elemItems, maxElemItems, "elements in all segments")
	if e.Mode == Active {
		table := d.m.Tables[d.inRange(e.Table, len(d.m.Tables), "table")]
		if table.Type != e.Type {
			d.fail("a segment of %v for a table of %v", e.Type, table.Type)
		}
		d.fits(e.Offset, len(e.Funcs), uint64(table.Min), "table")
	}
	return e
}

func (d *decoder) data() Data {
	flags := d.inRange(d.u32(), 3, "kind of data segment")
	if flags == 1 {
		return Data{Mode: Passive, Bytes: d.take(d.u32())}
	}
	var memory uint32
	if flags == 2 {
		memory = d.u32()
	}
	d.inRange(memory, d.memories(), "memory")
	s := Data{Offset: uint32(d.constant(I32).Value), Bytes: d.take(d.u32())}
	d.fits(s.Offset, len(s.Bytes), uint64(d.m.Memory.Min)*PageSize, "memory")
	return s
}

// fits refuses a segment that would trap at instantiation, which not every engine reports.
func (d *decoder) fits(offset uint32, n int, size uint64, what string) {
	if uint64(offset)+uint64(n) > size {
		d.fail("a segment lies outside its %s", what)
	}
}
