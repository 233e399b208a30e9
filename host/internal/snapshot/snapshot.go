// Package snapshot saves an initialised module's memory, and makes private copies of it cheaply. The zero [Image] is an empty memory.
package snapshot

import "bytes"

// block is the unit in which memory is checked for zeros. It is a multiple of every page size, and divides every memory's size.
const block = 1 << 16

var zeros [block]byte

type span struct{ from, to int }

// used returns the parts of memory that hold anything but zeros.
func used(memory []byte) (spans []span) {
	for at := 0; at < len(memory); at += block {
		switch n := len(spans); {
		case bytes.Equal(memory[at:at+block], zeros[:]):
		case n > 0 && spans[n-1].to == at:
			spans[n-1].to += block
		default:
			spans = append(spans, span{at, at + block})
		}
	}
	return spans
}
