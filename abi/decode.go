package abi

import (
	"errors"
	"math"
	"slices"
	"unsafe"
)

// maxItems bounds the list entries of one message, nested ones included. An entry can be two bytes on the wire and a
// hundred in memory, so the message's size alone is no bound.
const maxItems = 1 << 18

var (
	errMalformed = errors.New("not a valid Protocol Buffers message")
	errTooMany   = errors.New("a message holds more than 262144 list entries")
)

// A decoder reads buf[pos:end]. After an error it reads nothing more, so callers check once, at the end.
type decoder struct {
	buf      []byte
	pos, end int
	items    int
	err      error
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
	d.pos = len(d.buf)
}

func (d *decoder) more() bool { return d.pos < d.end }

func (d *decoder) varint() uint64 {
	if p := d.pos; p < d.end && d.buf[p] < 0x80 {
		d.pos++
		return uint64(d.buf[p])
	}
	var v uint64
	for shift := 0; d.pos < d.end; shift += 7 {
		c := d.buf[d.pos]
		d.pos++
		if shift == 63 && c > 1 {
			break
		}
		v |= uint64(c&0x7f) << shift
		if c < 0x80 {
			return v
		}
	}
	d.fail(errMalformed)
	return 0
}

func (d *decoder) take(n uint64) []byte {
	if d.pos > d.end || n > uint64(d.end-d.pos) {
		d.fail(errMalformed)
		return nil
	}
	from := d.pos
	d.pos += int(n)
	return d.buf[from:d.pos:d.pos]
}

func (d *decoder) bytes() []byte { return d.take(d.varint()) }

func (d *decoder) text() string {
	b := d.bytes()
	return unsafe.String(unsafe.SliceData(b), len(b))
}

func (d *decoder) double() float64 {
	var v uint64
	for i, c := range d.take(8) {
		v |= uint64(c) << (8 * i)
	}
	return math.Float64frombits(v)
}

// enter narrows the decoder to the next length-delimited value, and returns the end to restore after it.
func (d *decoder) enter() (outer int) {
	outer = d.end
	if n := len(d.bytes()); d.err == nil {
		d.pos, d.end = d.pos-n, d.pos
	}
	return outer
}

// skip passes over a field that this revision does not know.
func (d *decoder) skip(tag uint64) {
	if field := tag >> 3; field == 0 || field >= 1<<29 {
		d.fail(errMalformed)
	}
	switch tag & 7 {
	case wireVarint:
		d.varint()
	case wireFixed64:
		d.take(8)
	case wireBytes:
		d.bytes()
	case wireFixed32:
		d.take(4)
	default:
		d.fail(errMalformed)
	}
}

func (d *decoder) count(n int) {
	if d.items += n; d.items > maxItems {
		d.fail(errTooMany)
	}
}

// run counts the length-delimited values with this tag that follow one another, from the one at hand.
func (d *decoder) run(tag uint64) int {
	ahead, n := *d, 1
	for ahead.bytes(); ahead.more() && n < maxItems-d.items && ahead.varint() == tag; ahead.bytes() {
		n++
	}
	return n
}

// grow adds a zero entry to list. It makes room for a whole run at once, since growing is costly in a guest.
func grow[T any](d *decoder, list *[]T, tag uint64) *T {
	if d.count(1); d.err != nil {
		return new(T)
	}
	if len(*list) == cap(*list) {
		*list = slices.Grow(*list, d.run(tag))
	}
	*list = (*list)[:len(*list)+1]
	return &(*list)[len(*list)-1]
}

func one[T ~int32](d *decoder, list *[]T) {
	d.count(1)
	*list = append(*list, T(d.varint()))
}

func packed[T ~int32](d *decoder, list *[]T) {
	outer := d.enter()
	for d.more() {
		one(d, list)
	}
	d.end = outer
}

// pointer is new(v) for the Go releases before 1.26 that can build a harness.
func pointer[T any](v T) *T { return &v }
