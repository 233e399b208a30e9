// Package wasm reads and validates WebAssembly 2.0 modules, in bounded time and memory. Engines allocate memory for whatever a
// module declares before they check it, so every module must pass through this package before it reaches an engine.
package wasm

// PageSize is the unit of a memory's size.
const PageSize = 1 << 16

// Type is a value type, as its byte in the binary format.
type Type byte

// The value types.
const (
	unknown   Type = 0 // matches any type; popped from an empty stack in unreachable code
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
	Imports []Import // only functions: no other kind of import is accepted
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
	Vars     int  // the number of parameters and locals
	MaxStack int  // the operand stack's greatest height
	Calls    bool // whether the body calls any function
}

// Locals is a run of locals of one type.
type Locals struct {
	Count uint32
	Type  Type
}

// TypeOf returns the signature of the function with this index.
func (m *Module) TypeOf(fn uint32) FuncType { return m.Types[m.Funcs[fn]] }

// These limits are checked before compilation. docs/reference/limits.md gives the reason for each, and what a typical Go guest needs.
const (
	MaxModuleBytes = 32 << 20
	MaxTableSize   = 200_000 // the most entries in one table, as declared or after growing

	maxTypes      = 10_000
	maxValues     = 128 // the most parameters, or results, of one function type
	maxImports    = 256
	maxFuncs      = 100_000
	maxTables     = 16
	maxGlobals    = 1_000
	maxExports    = 10_000
	maxElems      = 10_000
	maxElemItems  = 400_000 // the most elements in all element segments together
	maxData       = 200_000
	maxNameBytes  = 1024
	maxLocals     = 5_000
	maxBodyBytes  = 1 << 20
	maxNesting    = 10_000
	maxStackDepth = 5_000

	// These limit how hard code may be to compile, in the units of [tally]. At the limit, the worst function takes about 10 s and 1
	// GiB, and one from Go 300 MiB. A lower limit would refuse the code that Go generates for a map literal with a hundred entries.
	maxFuncComplexity   = 2_000_000
	maxModuleComplexity = 100_000_000
)
