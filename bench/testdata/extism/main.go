// The benchmark's guest as an Extism plugin, with the same codec and logic. It calls Extism's imports as its plugin kits
// do: eight bytes at a time.
package main

import (
	"encoding/binary"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
)

//go:wasmimport extism:host/env input_length
func inputLength() uint64

//go:wasmimport extism:host/env input_load_u64
func inputLoad64(at uint64) uint64

//go:wasmimport extism:host/env input_load_u8
func inputLoad8(at uint64) uint32

//go:wasmimport extism:host/env alloc
func alloc(n uint64) uint64

//go:wasmimport extism:host/env store_u64
func store64(at, v uint64)

//go:wasmimport extism:host/env store_u8
func store8(at uint64, v uint32)

//go:wasmimport extism:host/env output_set
func outputSet(at, n uint64)

func input() []byte {
	b, i := make([]byte, inputLength()), 0
	for ; i+8 <= len(b); i += 8 {
		binary.LittleEndian.PutUint64(b[i:], inputLoad64(uint64(i)))
	}
	for ; i < len(b); i++ {
		b[i] = byte(inputLoad8(uint64(i)))
	}
	return b
}

func output(b []byte) {
	at, i := alloc(uint64(len(b))), 0
	for ; i+8 <= len(b); i += 8 {
		store64(at+uint64(i), binary.LittleEndian.Uint64(b[i:]))
	}
	for ; i < len(b); i++ {
		store8(at+uint64(i), uint32(b[i]))
	}
	outputSet(at, uint64(len(b)))
}

var outgoing []byte

//go:wasmexport hook
func hook() int32 {
	var e abi.Event
	if e.Decode(input()) != nil {
		return 1
	}
	messages := e.BeforeModel.Messages
	d := abi.Decision{BeforeModel: &abi.BeforeModelDecision{Edits: []abi.HistoryEdit{{To: uint32(len(messages))}}}}
	if strings.Contains(messages[len(messages)-1].Text, "Traceback") {
		d.Notes = append(d.Notes, "found")
	}
	outgoing = d.Append(outgoing[:0])
	output(outgoing)
	return 0
}

func main() {}
