package python

import (
	"encoding/binary"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
	"github.com/cavesson-dev/cavesson/internal/base/wasm/script"
	. "github.com/cavesson-dev/cavesson/internal/harness/python/link" //nolint:revive,staticcheck // its names read as a small language
)

const (
	// stackBytes is the size of C's stack. CPython raises RecursionError shortly before its end.
	stackBytes = 512 << 10
	// initialPages is constant, so that a change to the SDK leaves the compiled code as it is.
	initialPages = 32 << 20 / wasm.PageSize

	// exportBoot starts CPython, and runs the pending message as Python source. Only the module that builds the interpreter has it.
	exportBoot = "boot"
	// exportRun runs the pending message as Python source, once CPython has started.
	exportRun = "run"
)

// interpreterExports are the functions that the finished interpreter exports.
var interpreterExports = []string{script.ExportLoad, script.ExportLocate, abi.ExportDescribe, abi.ExportHook}

// linkPython joins the libraries with the few functions that lead from the host's ABI into Python, and back.
func linkPython(libraries [][]byte) *Linker {
	l := New(stackBytes)
	for _, library := range libraries {
		l.Add(library)
	}
	adaptLibc(l)
	for _, f := range []struct{ name, signature string }{{abi.ImportRead, "ii>"}, {abi.ImportWrite, "ii>"}, {abi.ImportEffect, "ii>i"}} {
		l.Import("host."+f.name, wasm.Import{Module: abi.Module, Name: f.name}, Signature(f.signature))
	}
	// receive(size) returns the pending message as a bytes object, or NULL if there is no memory for it.
	l.Define("receive", "i>i",
		Set(1, Call("PyBytes_FromStringAndSize", Int(0), Local(0))),
		If(Local(1), Call("host.read", Call("PyBytes_AsString", Local(1)), Local(0))),
		Local(1))
	handlers := Int(l.Reserve(4, 4))
	defineExports(l, handlers)
	defineBoot(l, handlers)

	const lowestAddress = 1024
	l.SetAddress("__stack_low", lowestAddress)
	l.SetAddress("__stack_high", stackBytes)
	l.SetAddress("__heap_base", l.Reserve(0, wasm.PageSize))
	l.SetAddress("__heap_end", initialPages*wasm.PageSize)
	return l
}

// defineExports defines the interpreter's exports. They call the Python functions in a list, whose address is kept at handlers.
func defineExports(l *Linker, handlers Code) {
	const load, describe, hook, fail = 0, 1, 2, 3 // as runtime/_runtime/main.py fills the list
	handler := func(index Code) Code { return Call("PyList_GetItem", Load(handlers, 0), index) }
	// enter(index, argument) calls a handler, and hands the bytes that it returns to the host. After an exception, or with no
	// argument, it calls the handler for failures, which exits.
	l.Define("enter", "ii>",
		If(Local(1), Set(2, Call("PyObject_CallOneArg", handler(Local(0)), Local(1))), Call("Py_DecRef", Local(1))),
		If(Not(Local(2)), Drop(Call("PyObject_CallOneArg", handler(Int(fail)), Call("PyErr_GetRaisedException"))), Trap()),
		If(Call("PyBytes_Size", Local(2)), Call("host.write", Call("PyBytes_AsString", Local(2)), Call("PyBytes_Size", Local(2)))),
		Call("Py_DecRef", Local(2)))
	l.Define(script.ExportLoad, "i>", Call("enter", Int(load), Call("receive", Local(0))))
	l.Define(abi.ExportDescribe, ">", Call("enter", Int(describe), Address("_Py_NoneStruct")))
	l.Define(abi.ExportHook, "i>", Call("enter", Int(hook), Call("receive", Local(0))))

	// The host may have stopped Python anywhere. So this uses the printer that is meant for signal handlers, which allocates
	// nothing, and gives it a stack of its own.
	const spareStack, stderr = 16 << 10, 2
	l.Define(script.ExportLocate, ">",
		SetStack(Int(l.Reserve(spareStack, 16)+spareStack)),
		Call("_Py_DumpTraceback", Int(stderr), Call("PyGILState_GetThisThreadState")))
}

// defineBoot defines the exports that start CPython.
func defineBoot(l *Linker, handlers Code) {
	const config = 1
	set := func(name string, value int64) Code {
		return Drop(Call("PyInitConfig_SetInt", Local(config), String(name), Long(value)))
	}
	initialise := If(Call("Py_InitializeFromInitConfig", Local(config)), Trap())

	// Some memory is set aside until a MemoryError, or there would be none for its traceback.
	const spareBytes = 1 << 20
	spare := Int(l.Reserve(4, 4))
	for _, raise := range []string{"PyErr_NoMemory", "_PyErr_NoMemory"} {
		l.Precede(raise, Call("free", Load(spare, 0)), Store(spare, 0, Int(0)))
	}

	l.Define(exportRun, "i>",
		Set(1, Call("receive", Local(0))),
		If(Call("PyRun_SimpleString", Call("PyBytes_AsString", Local(1))), Trap()),
		Call("Py_DecRef", Local(1)))
	// The second half of CPython's start imports modules, so the source that teaches it where they are runs between the halves.
	l.Define(exportBoot, "i>",
		StartLibraries(),
		Store(spare, 0, Call("malloc", Int(spareBytes))),
		Set(config, Call("PyInitConfig_Create")),
		set("site_import", 0), set("write_bytecode", 0), set("module_search_paths_set", 1), set("utf8_mode", 1),
		set("use_hash_seed", 1), set("hash_seed", 0),
		set("_init_main", 0), initialise,
		Drop(Call("PyModule_AddFunctions", Call("PyImport_AddModule", String("_cavesson")), Int(defineNatives(l, handlers)))),
		Call(exportRun, Local(0)),
		set("_init_main", 1), initialise)
}

// defineNatives defines the functions of the module _cavesson, which runtime/_cavesson.pyi describes. It returns the address of
// their PyMethodDef table.
func defineNatives(l *Linker, handlers Code) uint32 {
	const takesOneArgument = 8 // METH_O
	argument, none := Local(1), Address("_Py_NoneStruct")
	needsBytes := If(Not(Call("PyBytes_AsString", argument)), Return(Int(0)))
	address, size := Call("PyBytes_AsString", argument), Call("PyBytes_Size", argument)
	var table []uint32
	add := func(name string, body ...Code) {
		l.Define("_cavesson."+name, "ii>i", body...)
		table = append(table, l.Place([]byte(name)), l.Pointer("_cavesson."+name), takesOneArgument, 0)
	}
	add("effect", needsBytes, Call("receive", Call("host.effect", address, size)))
	add("write", needsBytes, Call("host.write", address, size), none)
	add("exit", Call("proc_exit", Call("PyLong_AsLong", argument)), none)
	add("set_handlers", Call("Py_IncRef", argument), Store(handlers, 0, argument), none)
	add("make_immortal", Call("_Py_SetImmortal", argument), none)

	encoded, _ := binary.Append(nil, binary.LittleEndian, append(table, 0, 0, 0, 0)) // cannot fail for numbers
	return l.Place(encoded)
}
