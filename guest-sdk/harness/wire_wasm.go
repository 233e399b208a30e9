package harness

import (
	"strings"
	"unsafe"
)

//go:wasmimport cavesson_v1 read
func hostRead(ptr unsafe.Pointer, n uint32)

//go:wasmimport cavesson_v1 write
func hostWrite(ptr unsafe.Pointer, n uint32)

//go:wasmimport cavesson_v1 effect
func hostEffect(ptr unsafe.Pointer, n uint32) uint32

//go:wasmexport cavesson_describe
func exportDescribe() { send(describe()) }

// outgoing is reused, since the host copies what it is given.
var outgoing []byte

//go:wasmexport cavesson_hook
func exportHook(n uint32) {
	if outgoing = dispatch(receive(n), outgoing[:0]); len(outgoing) > 0 {
		send(outgoing)
	}
}

// receive reads the pending message into a new buffer, because hooks may keep the strings that point into it.
func receive(n uint32) []byte {
	// Unlike make, a Builder does not clear the bytes that the host is about to overwrite.
	var buffer strings.Builder
	buffer.Grow(int(n) + 1)
	buffer.WriteByte(0)
	b := unsafe.StringData(buffer.String())
	hostRead(unsafe.Pointer(b), n)
	return unsafe.Slice(b, n)
}

func send(b []byte) { hostWrite(unsafe.Pointer(unsafe.SliceData(b)), uint32(len(b))) }

func exchange(call []byte) []byte {
	return receive(hostEffect(unsafe.Pointer(unsafe.SliceData(call)), uint32(len(call))))
}
