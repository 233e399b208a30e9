package wasm

import (
	"bytes"
	"slices"
)

// Header is the magic number and version that start every WebAssembly core module.
const Header = "\x00asm\x01\x00\x00\x00"

// sectionOrder is the order in which sections must appear.
var sectionOrder = []byte{
	SectionType, SectionImport, SectionFunction, SectionTable, SectionMemory, SectionGlobal, SectionExport,
	SectionStart, SectionElement, SectionDataCount, SectionCode, SectionData,
}

type decoder struct {
	*reader
	m          *Module
	declared   map[uint32]bool // the functions that ref.func may name
	dataCount  int             // -1 without a data count section
	elemItems  int
	complexity int64
}

// Decode reads and validates a module. Its error is an [*Error].
func Decode(binary []byte) (m *Module, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *Error:
			m, err = nil, cause
		default:
			panic(cause)
		}
	}()
	checkHeader(binary)
	d := decoder{m: &Module{Start: None}, declared: map[uint32]bool{}, dataCount: -1}
	file, last := &reader{buf: binary, pos: len(Header)}, -1
	for file.more() {
		id := file.byte()
		if id != SectionCustom {
			place := slices.Index(sectionOrder, id)
			if place < 0 {
				file.fail("unknown section %d%s", id, laterFeature)
			} else if place <= last {
				file.fail("section %d is out of order", id)
			}
			last = place
		}
		d.reader = nextSection(file)
		d.section(id)
		if d.more() {
			d.fail("section %d is longer than its content", id)
		}
	}
	if len(d.m.Imports)+len(d.m.Code) != len(d.m.Funcs) || d.dataCount >= 0 && d.dataCount != len(d.m.Data) {
		file.fail("functions or data segments are declared but missing; if the file was cut short, build or copy it again")
	}
	return d.m, nil
}

func checkHeader(binary []byte) {
	var cause string
	switch {
	case len(binary) > MaxModuleBytes:
		refuse("the module is larger than the limit of %d MiB", MaxModuleBytes>>20)
	case bytes.HasPrefix(binary, []byte(Header)):
		return
	case len(binary) == 0:
		cause = "the file is empty; build it again"
	case bytes.HasPrefix([]byte(Header), binary):
		cause = truncated
	case bytes.HasPrefix(binary, []byte("\x00asm")) && len(binary) >= 8 && binary[6] == 1:
		cause = "this is a Wasm component; build a core module (wasm32-wasip1 or wasm32-unknown-unknown)"
	case bytes.HasPrefix(bytes.TrimSpace(binary), []byte("(module")):
		cause = "this is WebAssembly text; convert it to the binary format, for example with wat2wasm"
	default:
		cause = "this is not a WebAssembly module; make one with `cavesson build`"
	}
	panic(&Error{Cause: cause})
}

const truncated = "the file is truncated; build or copy it again"

func nextSection(file *reader) *reader {
	if !slices.ContainsFunc(file.buf[file.pos:], func(b byte) bool { return b < 0x80 }) {
		panic(&Error{Cause: truncated})
	}
	size := file.u32()
	if uint64(size) > uint64(len(file.buf)-file.pos) {
		panic(&Error{Cause: truncated})
	}
	return file.part(size)
}

func (d *decoder) section(id byte) {
	m := d.m
	switch id {
	case SectionCustom:
		d.name()
		d.pos = len(d.buf)
	case SectionType:
		m.Types = vector(d.reader, maxTypes, "types", d.funcType)
	case SectionImport:
		m.Imports = vector(d.reader, maxImports, "imports", d.importedFunc)
	case SectionFunction:
		m.Funcs = append(m.Funcs, vector(d.reader, maxFuncs, "functions", d.typeIndex)...)
	case SectionTable:
		m.Tables = vector(d.reader, maxTables, "tables", d.table)
	case SectionMemory:
		vector(d.reader, 1, "memories", d.memory)
	case SectionGlobal:
		m.Globals = vector(d.reader, maxGlobals, "globals", d.global)
	case SectionExport:
		seen := map[string]bool{}
		m.Exports = vector(d.reader, maxExports, "exports", func() Export { return d.export(seen) })
	case SectionStart:
		m.Start = d.index(len(m.Funcs), "function")
		if t := m.TypeOf(m.Start); len(t.Params)+len(t.Results) > 0 {
			d.fail("the start function has parameters or results")
		}
	case SectionElement:
		m.Elems = vector(d.reader, maxElems, "element segments", d.elem)
	case SectionDataCount:
		d.dataCount = int(min(d.u32(), maxData+1))
	case SectionCode:
		m.Code = vector(d.reader, maxFuncs, "functions", newValidator(d).next)
	case SectionData:
		m.Data = vector(d.reader, maxData, "data segments", d.data)
	}
}

func (d *decoder) typeIndex() uint32 { return d.index(len(d.m.Types), "type") }

func (d *decoder) funcType() FuncType {
	if form := d.byte(); form != 0x60 {
		d.fail("unknown type form 0x%02x%s", form, laterFeature)
	}
	params := vector(d.reader, maxValues, "parameters", d.valueType)
	return FuncType{params, vector(d.reader, maxValues, "results", d.valueType)}
}

func (d *decoder) importedFunc() Import {
	imp := Import{d.name(), d.name()}
	if d.byte() != KindFunc {
		refuse("it imports %q from %q, which is not a function; a harness defines its own memory, tables and globals",
			imp.Name, imp.Module)
	}
	d.m.Funcs = append(d.m.Funcs, d.typeIndex())
	return imp
}

func (d *decoder) size(most uint32) Size {
	bounded := d.flag("kind of limits")
	s := Size{d.u32(), None}
	if bounded {
		s.Max = d.u32()
	}
	if s.Min > s.Max || s.Min > most || bounded && s.Max > most {
		d.fail("impossible size limits")
	}
	return s
}

func (d *decoder) table() Table {
	t := Table{d.refType(), d.size(None)}
	if t.Min > MaxTableSize {
		refuse("too many table entries: %d, and the limit is %d", t.Min, MaxTableSize)
	}
	return t
}

func (d *decoder) memory() Size {
	d.m.Memory = new(d.size(1 << 16))
	return *d.m.Memory
}

func (d *decoder) memories() int {
	if d.m.Memory == nil {
		return 0
	}
	return 1
}

func (d *decoder) global() Global {
	g := Global{Type: d.valueType(), Mutable: d.flag("mutability")}
	g.Init = d.constant(g.Type)
	return g
}

func (d *decoder) export(seen map[string]bool) Export {
	e := Export{Name: d.name(), Kind: d.byte()}
	counts := []int{len(d.m.Funcs), len(d.m.Tables), d.memories(), len(d.m.Globals)}
	e.Index = d.index(counts[d.inRange(uint32(e.Kind), len(counts), "kind of export")], "index")
	if seen[e.Name] {
		d.fail("%q is exported twice", e.Name)
	}
	seen[e.Name] = true
	if e.Kind == KindFunc {
		d.declared[e.Index] = true
	}
	return e
}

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

// fits refuses a segment that lies outside its table or memory. It would trap at instantiation, which not every engine reports.
func (d *decoder) fits(offset uint32, n int, size uint64, what string) {
	if uint64(offset)+uint64(n) > size {
		d.fail("a segment lies outside its %s", what)
	}
}
