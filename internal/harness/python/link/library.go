package link

import (
	"encoding/binary"
	"fmt"

	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

// A library is one shared library, after it has been given its place in the memory and the table.
type library struct {
	types                 []wasm.FuncType
	funcs                 []*function
	globals               []global
	exports               map[string]*function
	start                 *function
	memoryBase, tableBase uint32
}

// A global is a constant, unless it is imported. Then it is the stack pointer, or the address of the symbol that it names.
type global struct {
	from  wasm.Import
	value uint32
}

// A reader reads the binary format. It checks nothing, and panics at the end of its bytes.
type reader struct{ rest []byte }

func (r *reader) number() uint32 {
	v, n := binary.Uvarint(r.rest)
	r.rest = r.rest[n:]
	return uint32(v)
}

func (r *reader) sized() []byte {
	n := r.number()
	b := r.rest[:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) types() (types []wasm.Type) {
	for _, b := range r.sized() {
		types = append(types, wasm.Type(b))
	}
	return types
}

func (r *reader) skipLimits() {
	hasMaximum := r.number() == 1
	r.number()
	if hasMaximum {
		r.number()
	}
}

// address evaluates a constant expression, which in a shared library is a sum of constants and globals.
func (r *reader) address(lib *library) (sum uint32) {
	for in := range (&wasm.Code{Body: r.rest}).Instrs() {
		switch in.Op {
		case wasm.OpI32Const:
			sum += uint32(in.Value)
		case wasm.OpGlobalGet:
			sum += lib.globals[in.A].value
		case wasm.OpEnd:
			r.rest = r.rest[in.To:]
			return sum
		}
	}
	panic("link: an expression has no end")
}

// Add reads a shared library, and places its data and its table entries. The first library to define a name keeps it.
func (l *Linker) Add(module []byte) {
	lib := &library{exports: map[string]*function{}}
	l.libraries = append(l.libraries, lib)
	for file := (reader{module[len(wasm.Header):]}); len(file.rest) > 0; {
		id := file.number()
		section := &reader{file.sized()}
		switch id {
		case wasm.SectionCustom:
			l.readCustom(lib, section)
		case wasm.SectionStart:
			lib.start = lib.funcs[section.number()]
		default:
			count := int(section.number())
			for i := range count {
				l.readItem(lib, id, section, count-i)
			}
		}
	}
}

func (l *Linker) readCustom(lib *library, r *reader) {
	const memoryInfo, functionNames = 1, 1
	name := string(r.sized())
	if name != "dylink.0" && name != "name" {
		return
	}
	for len(r.rest) > 0 {
		kind, part := r.number(), reader{r.sized()}
		switch {
		case name == "dylink.0" && kind == memoryInfo:
			size, alignment, entries := part.number(), part.number(), part.number()
			lib.memoryBase, lib.tableBase = l.Reserve(size, 1<<alignment), uint32(len(l.table))
			l.table = append(l.table, make([]*function, entries)...)
		case name == "name" && kind == functionNames:
			for range part.number() {
				f := lib.funcs[part.number()]
				l.private[string(part.sized())] = f
			}
		}
	}
}

// readItem reads the next item of a section, which has this many left.
func (l *Linker) readItem(lib *library, section uint32, r *reader, left int) {
	switch section {
	case wasm.SectionType:
		r.number()
		lib.types = append(lib.types, wasm.FuncType{Params: r.types(), Results: r.types()})
	case wasm.SectionImport:
		lib.readImport(r)
	case wasm.SectionFunction:
		lib.funcs = append(lib.funcs, &function{library: lib, signature: lib.types[r.number()]})
	case wasm.SectionGlobal:
		r.rest = r.rest[2:] // its type, and whether it can change: in these libraries, always a constant i32
		lib.globals = append(lib.globals, global{value: r.address(lib)})
	case wasm.SectionExport:
		l.readExport(lib, r)
	case wasm.SectionElement:
		r.number()
		first := r.address(lib)
		for i := range r.number() {
			f := lib.funcs[r.number()]
			l.table[first+i], f.pointer = f, first+i
		}
	case wasm.SectionCode:
		body, code := reader{r.sized()}, &lib.funcs[len(lib.funcs)-left].code
		for range body.number() {
			code.Locals = append(code.Locals, wasm.Locals{Count: body.number(), Type: wasm.Type(body.number())})
		}
		code.Body = body.rest
	case wasm.SectionData:
		r.number()
		l.data = append(l.data, wasm.Data{Offset: r.address(lib), Bytes: r.sized()})
	default:
		panic(fmt.Sprint("link: unexpected section ", section))
	}
}

func (lib *library) readImport(r *reader) {
	from := wasm.Import{Module: string(r.sized()), Name: string(r.sized())}
	switch r.number() {
	case wasm.KindFunc:
		lib.funcs = append(lib.funcs, &function{from: from, signature: lib.types[r.number()]})
	case wasm.KindTable:
		r.number()
		r.skipLimits()
	case wasm.KindMemory:
		r.skipLimits()
	case wasm.KindGlobal:
		r.rest = r.rest[2:]
		bases := map[string]uint32{"__memory_base": lib.memoryBase, "__table_base": lib.tableBase}
		lib.globals = append(lib.globals, global{from, bases[from.Name]})
	}
}

func (l *Linker) readExport(lib *library, r *reader) {
	name, kind, index := string(r.sized()), r.number(), r.number()
	switch kind {
	case wasm.KindFunc:
		lib.exports[name] = lib.funcs[index]
		if l.funcs[name] == nil {
			l.funcs[name] = lib.funcs[index]
		}
	case wasm.KindGlobal:
		if _, taken := l.addresses[name]; !taken {
			l.addresses[name] = lib.memoryBase + lib.globals[index].value
		}
	}
}
