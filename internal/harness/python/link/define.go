package link

import (
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

// Code is an expression or a statement of a function that is written in Go. It emits its operands, and then its instruction.
type Code func(*assembler)

type assembler struct {
	wasm.Writer
	linker *Linker
	calls  *library
}

func (a *assembler) emit(parts []Code) {
	for _, part := range parts {
		part(a)
	}
}

// Signature reads a function's type from letters: i is an i32, I is an i64, and > comes before the result.
func Signature(letters string) wasm.FuncType {
	types := func(letters string) (types []wasm.Type) {
		for _, letter := range letters {
			types = append(types, map[rune]wasm.Type{'i': wasm.I32, 'I': wasm.I64}[letter])
		}
		return types
	}
	params, results, _ := strings.Cut(letters, ">")
	return wasm.FuncType{Params: types(params), Results: types(results)}
}

// Define adds a function, which has two locals of type i32 after its parameters. To supply an import from a module other than
// env, name it "MODULE#NAME".
func (l *Linker) Define(name, signature string, body ...Code) {
	l.funcs[name] = l.assemble(Signature(signature), body...)
}

// Replace gives a library's function a new body, for every caller.
func (l *Linker) Replace(name string, body ...Code) {
	old := l.find(name)
	old.replacement = l.assemble(old.signature, body...)
}

// Precede makes a library's function run these statements before its own.
func (l *Linker) Precede(name string, statements ...Code) {
	old := l.find(name)
	original := *old
	l.Replace(name, func(a *assembler) {
		a.emit(statements)
		for i := range old.signature.Params {
			a.Op(wasm.OpLocalGet, uint32(i))
		}
		a.call(&original)
	})
}

func (l *Linker) assemble(signature wasm.FuncType, body ...Code) *function {
	a := &assembler{linker: l, calls: &library{}}
	a.emit(body)
	code := wasm.Code{Locals: []wasm.Locals{{Count: 2, Type: wasm.I32}}, Body: a.Op(wasm.OpEnd).Bytes}
	return &function{library: a.calls, signature: signature, code: code}
}

func (a *assembler) call(f *function) {
	a.Op(wasm.OpCall, uint32(len(a.calls.funcs)))
	a.calls.funcs = append(a.calls.funcs, f)
}

// Call calls a function that has been added or defined before.
func Call(name string, args ...Code) Code {
	return func(a *assembler) {
		a.emit(args)
		a.call(a.linker.find(name))
	}
}

// StartLibraries does what a dynamic loader would: it relocates the data of all libraries, and then runs their constructors.
func StartLibraries() Code {
	return func(a *assembler) {
		var relocations, constructors []*function
		for _, lib := range a.linker.libraries {
			relocations = append(relocations, lib.start, lib.exports["__wasm_apply_data_relocs"])
			constructors = append(constructors, lib.exports["_initialize"])
		}
		for _, f := range append(relocations, constructors...) {
			if f != nil {
				a.call(f)
			}
		}
	}
}

// Op is any instruction that has no immediates.
func Op(op wasm.Op, operands ...Code) Code { return instruction(op, nil, operands...) }

func instruction(op wasm.Op, immediates []uint32, operands ...Code) Code {
	return func(a *assembler) {
		a.emit(operands)
		a.Op(op, immediates...)
	}
}

// Int is a constant i32.
func Int[T int | uint32](n T) Code { return func(a *assembler) { a.I32(int32(n)) } }

// Long is a constant i64.
func Long(n int64) Code { return func(a *assembler) { a.I64(n) } }

// String is the address of a C string.
func String(s string) Code { return func(a *assembler) { a.I32(int32(a.linker.Place([]byte(s)))) } }

// Address is the address of a library's variable.
func Address(name string) Code {
	return func(a *assembler) {
		address, known := a.linker.addresses[name]
		if !known {
			panic("link: no variable is named " + name)
		}
		a.I32(int32(address))
	}
}

// Local reads a parameter or a local.
func Local(index uint32) Code { return instruction(wasm.OpLocalGet, []uint32{index}) }

// Set writes a local.
func Set(index uint32, value Code) Code { return instruction(wasm.OpLocalSet, []uint32{index}, value) }

// SetStack moves the stack pointer.
func SetStack(top Code) Code { return instruction(wasm.OpGlobalSet, []uint32{0}, top) }

// Load reads the i32 at an offset from an address.
func Load(address Code, offset uint32) Code { return instruction(0x28, []uint32{0, offset}, address) }

// LoadLong reads the i64 at an offset from an address.
func LoadLong(address Code, offset uint32) Code {
	return instruction(0x29, []uint32{0, offset}, address)
}

// Store writes an i32 at an offset from an address.
func Store(address Code, offset uint32, value Code) Code {
	return instruction(0x36, []uint32{0, offset}, address, value)
}

// StoreLong writes an i64 at an offset from an address.
func StoreLong(address Code, offset uint32, value Code) Code {
	return instruction(0x37, []uint32{0, offset}, address, value)
}

// If runs statements unless the condition is 0.
func If(condition Code, body ...Code) Code {
	return func(a *assembler) {
		condition(a)
		a.Op(wasm.OpIf).Raw(wasm.EmptyBlock)
		a.emit(body)
		a.Op(wasm.OpEnd)
	}
}

// Not is 1 if the value is 0, and else 0.
func Not(value Code) Code { return Op(0x45, value) }

// Drop discards a value.
func Drop(value Code) Code { return Op(wasm.OpDrop, value) }

// Return leaves the function.
func Return(result ...Code) Code { return Op(wasm.OpReturn, result...) }

// Trap ends the call into the module with an error.
func Trap() Code { return Op(wasm.OpUnreachable) }
