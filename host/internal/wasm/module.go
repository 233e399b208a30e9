// Package wasm reads and validates WebAssembly 2.0 modules in time and memory that the limits below bound.
// Engines allocate for what a module declares before they check it, so nothing reaches one without passing here.
package wasm

// PageSize is the unit of a memory's size.
const PageSize = 1 << 16

// Type is a value type, as its byte in the binary format.
type Type byte

// The value types.
const (
	unknown   Type = 0 // on the operand stack of unreachable code
	I32       Type = 0x7f
	I64       Type = 0x7e
	F32       Type = 0x7d
	F64       Type = 0x7c
	V128      Type = 0x7b
	FuncRef   Type = 0x70
	ExternRef Type = 0x6f
)

// IsRef reports whether t is a reference type.
func (t Type) IsRef() bool { return t == FuncRef || t == ExternRef }

func (t Type) String() string {
	return map[Type]string{
		unknown: "any", I32: "i32", I64: "i64", F32: "f32", F64: "f64", V128: "v128", FuncRef: "funcref", ExternRef: "externref",
	}[t]
}

// The sections of a module.
const (
	SectionCustom = iota
	SectionType
	SectionImport
	SectionFunction
	SectionTable
	SectionMemory
	SectionGlobal
	SectionExport
	SectionStart
	SectionElement
	SectionCode
	SectionData
	SectionDataCount
)

// The kinds of import and export.
const (
	KindFunc = iota
	KindTable
	KindMemory
	KindGlobal
)

// None stands for a missing function index: no start function, or a null reference.
const None = ^uint32(0)

// Module is a valid module. Its byte slices share the memory that it was decoded from.
type Module struct {
	Types   []FuncType
	Imports []Import // all functions: no other kind is accepted
	Funcs   []uint32 // the type of each function, imports first
	Tables  []Table
	Memory  *Size
	Globals []Global
	Exports []Export
	Start   uint32
	Elems   []Elem
	Code    []Code
	Data    []Data
}

// FuncType is a function's signature.
type FuncType struct{ Params, Results []Type }

// Import is an imported function.
type Import struct{ Module, Name string }

// Size bounds a memory in pages, or a table in entries. With no declared maximum, Max is [None].
type Size struct{ Min, Max uint32 }

// Table is a table of references.
type Table struct {
	Type Type
	Size
}

// Global is a global variable.
type Global struct {
	Type    Type
	Mutable bool
	Init    Const
}

// Const is a constant expression.
type Const struct {
	Instr
	Raw []byte // the instruction, without the closing end
}

// Export names something that the host can reach.
type Export struct {
	Name  string
	Kind  byte
	Index uint32
}

// Mode says when a segment is used.
type Mode byte

// The modes of a segment.
const (
	Active Mode = iota
	Passive
	Declarative
)

// Elem is an element segment.
type Elem struct {
	Mode          Mode
	Type          Type
	Table, Offset uint32
	Funcs         []uint32
}

// Data is a data segment.
type Data struct {
	Mode   Mode
	Offset uint32
	Bytes  []byte
}

// Code is a function's body.
type Code struct {
	Locals   []Locals
	Body     []byte
	Vars     int  // parameters and locals
	MaxStack int  // the operand stack's greatest height
	Calls    bool // whether it calls anything
}

// Locals is a run of locals of one type.
type Locals struct {
	Count uint32
	Type  Type
}

// TypeOf returns the signature of the function with this index.
func (m *Module) TypeOf(fn uint32) FuncType { return m.Types[m.Funcs[fn]] }

// The static limits. docs/reference/limits.md gives the reason for each, beside what an ordinary Go guest needs.
const (
	MaxModuleBytes = 32 << 20
	MaxTableSize   = 200_000 // entries of one table, declared or grown

	maxTypes      = 10_000
	maxValues     = 128 // parameters, or results, of one type
	maxImports    = 256
	maxFuncs      = 100_000
	maxTables     = 16
	maxGlobals    = 1_000
	maxExports    = 10_000
	maxElems      = 10_000
	maxElemItems  = 400_000 // in all segments
	maxData       = 200_000
	maxNameBytes  = 1024
	maxLocals     = 5_000
	maxBodyBytes  = 1 << 20
	maxNesting    = 10_000
	maxStackDepth = 5_000

	// These count units of a tally. At the limit, the worst function compiles within about 10 s and 1 GiB, and one from Go within 300 MiB.
	// A lower limit refuses the code that Go makes of a map literal with a hundred entries.
	maxFuncComplexity   = 2_000_000
	maxModuleComplexity = 100_000_000
)
