package wasm

import (
	"encoding/binary"
	"slices"
)

func writeVector[T any](w *Writer, items []T, write func(*Writer, T)) {
	w.U32(uint32(len(items)))
	for _, item := range items {
		write(w, item)
	}
}

func writeSection[T any](w *Writer, id byte, items []T, write func(*Writer, T)) {
	if len(items) > 0 {
		from := len(w.Raw(id).Bytes)
		writeVector(w, items, write)
		w.Bytes = slices.Insert(w.Bytes, from, new(Writer).U32(uint32(len(w.Bytes)-from)).Bytes...)
	}
}

// roughSize estimates the bytes of m's encoding, generously, so that the output buffer seldom has to grow.
func (m *Module) roughSize() int {
	size := 1024 + 32*(len(m.Types)+len(m.Imports)+len(m.Globals)+len(m.Exports))
	for _, e := range m.Elems {
		size += 16 + 5*len(e.Funcs)
	}
	for _, c := range m.Code {
		size += 8 + 3*len(c.Locals) + len(c.Body)
	}
	for _, d := range m.Data {
		size += 12 + len(d.Bytes)
	}
	return size
}

// Encode returns m in the binary format, without custom sections, which [Decode] drops.
func (m *Module) Encode() []byte {
	w := &Writer{append(make([]byte, 0, m.roughSize()), Header...)}
	writeSection(w, SectionType, m.Types, writeFuncType)
	types := m.Funcs
	writeSection(w, SectionImport, m.Imports, func(w *Writer, i Import) {
		w.Sized([]byte(i.Module)).Sized([]byte(i.Name)).Raw(KindFunc).U32(types[0])
		types = types[1:]
	})
	writeSection(w, SectionFunction, types, func(w *Writer, t uint32) { w.U32(t) })
	writeSection(w, SectionTable, m.Tables, func(w *Writer, t Table) { writeSize(w.Raw(byte(t.Type)), t.Size) })
	if m.Memory != nil {
		writeSection(w, SectionMemory, []Size{*m.Memory}, writeSize)
	}
	writeSection(w, SectionGlobal, m.Globals, writeGlobal)
	writeSection(w, SectionExport, m.Exports, func(w *Writer, e Export) { w.Sized([]byte(e.Name)).Raw(e.Kind).U32(e.Index) })
	if m.Start != None {
		w.Raw(SectionStart).Sized(new(Writer).U32(m.Start).Bytes)
	}
	writeSection(w, SectionElement, m.Elems, writeElem)
	if len(m.Data) > 0 {
		w.Raw(SectionDataCount).Sized(new(Writer).U32(uint32(len(m.Data))).Bytes)
	}
	writeSection(w, SectionCode, m.Code, writeCode)
	writeSection(w, SectionData, m.Data, writeData)
	return w.Bytes
}

func writeFuncType(w *Writer, t FuncType) {
	w.Raw(0x60)
	for _, types := range [][]Type{t.Params, t.Results} {
		writeVector(w, types, func(w *Writer, t Type) { w.Raw(byte(t)) })
	}
}

func writeSize(w *Writer, s Size) {
	if s.Max == None {
		w.Raw(0).U32(s.Min)
	} else {
		w.Raw(1).U32(s.Min).U32(s.Max)
	}
}

func writeGlobal(w *Writer, g Global) {
	var mutable byte
	if g.Mutable {
		mutable = 1
	}
	w.Raw(byte(g.Type), mutable)
	if g.Init.Op == OpRefFunc {
		w.Op(OpRefFunc, g.Init.A)
	} else {
		w.Raw(g.Init.Raw...)
	}
	w.Op(OpEnd)
}

// writeElem writes an element segment, always in the binary format's most general forms: with an explicit type and expressions.
func writeElem(w *Writer, e Elem) {
	w.Raw([...]byte{Active: 6, Passive: 5, Declarative: 7}[e.Mode])
	if e.Mode == Active {
		w.U32(e.Table).I32(int32(e.Offset)).Op(OpEnd)
	}
	writeVector(w.Raw(byte(e.Type)), e.Funcs, func(w *Writer, fn uint32) {
		if fn == None {
			w.Op(OpRefNull).Raw(byte(e.Type)).Op(OpEnd)
		} else {
			w.Op(OpRefFunc, fn).Op(OpEnd)
		}
	})
}

func writeCode(w *Writer, c Code) {
	var locals Writer
	writeVector(&locals, c.Locals, func(w *Writer, l Locals) { w.U32(l.Count).Raw(byte(l.Type)) })
	w.U32(uint32(len(locals.Bytes) + len(c.Body))).Raw(locals.Bytes...).Raw(c.Body...)
}

func writeData(w *Writer, d Data) {
	w.Raw(byte(d.Mode))
	if d.Mode == Active {
		w.I32(int32(d.Offset)).Op(OpEnd)
	}
	w.Sized(d.Bytes)
}

// Writer builds the binary format. Its methods chain.
type Writer struct{ Bytes []byte }

// Raw appends bytes as they are.
func (w *Writer) Raw(b ...byte) *Writer {
	w.Bytes = append(w.Bytes, b...)
	return w
}

// U32 appends an unsigned integer.
func (w *Writer) U32(v uint32) *Writer {
	w.Bytes = binary.AppendUvarint(w.Bytes, uint64(v))
	return w
}

// Signed appends a signed integer.
func (w *Writer) Signed(v int64) *Writer {
	for ; v < -64 || v > 63; v >>= 7 {
		w.Raw(byte(v) | 0x80)
	}
	return w.Raw(byte(v) & 0x7f)
}

// Sized appends b after its length.
func (w *Writer) Sized(b []byte) *Writer { return w.U32(uint32(len(b))).Raw(b...) }

// Op appends an opcode, followed by its index immediates.
func (w *Writer) Op(op Op, indices ...uint32) *Writer {
	if op > 0xff {
		w.Raw(byte(op >> 8)).U32(uint32(op & 0xff))
	} else {
		w.Raw(byte(op))
	}
	for _, i := range indices {
		w.U32(i)
	}
	return w
}

// I32 appends i32.const.
func (w *Writer) I32(v int32) *Writer { return w.Op(OpI32Const).Signed(int64(v)) }

// I64 appends i64.const.
func (w *Writer) I64(v int64) *Writer { return w.Op(OpI64Const).Signed(v) }
