package abi

import (
	"errors"
	"math"
	"unsafe"
)

// maxItems bounds the list entries of one message, nested ones included. An entry can be two bytes on the wire and a
// hundred in memory, so the message's size alone is no bound.
const maxItems = 1 << 18

var (
	errMalformed = errors.New("not a valid Protocol Buffers message")
	errTooMany   = errors.New("a message holds more than 262144 list entries")
)

// A decoder reads parts of buf. Function calls are costly in a Go guest, so positions are kept in local variables, and the
// generated code reads short fields inline. After an error every position is past the end, so callers need to check only once.
type decoder struct {
	buf   []byte
	items int
	err   error
}

const past = math.MaxInt

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
	d.buf = nil
}

// field reads the field that starts at `at`, and returns where the next one does. The value of a length-delimited field
// is where its bytes start.
func (d *decoder) field(at, end int) (tag, value uint64, next int) {
	tag, at = d.varint(at, end)
	switch wire := tag & 7; {
	case tag>>3 == 0 || tag>>3 >= 1<<29:
	case wire == wireVarint:
		if value, at = d.varint(at, end); at != past {
			return tag, value, at
		}
	case wire == wireBytes:
		if value, at = d.varint(at, end); at != past && value <= uint64(end-at) {
			return tag, uint64(at), at + int(value)
		}
	case wire == wireFixed32 && end-at >= 4:
		return tag, 0, at + 4 // no field has this type
	case wire == wireFixed64 && end-at >= 8:
		for i, c := range d.buf[at : at+8] {
			value |= uint64(c) << (8 * i)
		}
		return tag, value, at + 8
	}
	d.fail(errMalformed)
	return 0, 0, past
}

func (d *decoder) varint(at, end int) (v uint64, next int) {
	for shift := 0; at < min(end, len(d.buf)); shift, at = shift+7, at+1 {
		c := d.buf[at]
		if shift == 63 && c > 1 {
			break
		}
		v |= uint64(c&0x7f) << shift
		if c < 0x80 {
			return v, at + 1
		}
	}
	d.fail(errMalformed)
	return 0, past
}

func (d *decoder) bytes(from uint64, to int) []byte { return d.buf[from:to:to] }

func (d *decoder) text(from uint64, to int) string {
	b := d.buf[from:to]
	return unsafe.String(unsafe.SliceData(b), len(b))
}

func double(bits uint64) float64 { return math.Float64frombits(bits) }

// room grows a full list by one entry, plus one for each field with the same tag that directly follows from `at`.
func room[T any](d *decoder, list []T, tag uint64, at, end int) []T {
	n := 1
	for next := uint64(0); at < end && d.items+n <= maxItems; n++ {
		if b := d.buf; at+2 < len(b) && uint64(b[at]) == tag && tag < 0x80 && b[at+1] >= 0x80 && b[at+2] < 0x80 {
			at += 3 + int(b[at+1]&0x7f) + int(b[at+2])<<7
		} else if next, _, at = d.field(at, end); next != tag {
			break
		}
	}
	// If the entries are not consecutive, the list doubles instead. The spare capacity counts against maxItems at once.
	n = max(n, len(list))
	d.count(n)
	return append(make([]T, 0, len(list)+n), list...)
}

func (d *decoder) count(n int) {
	d.items += n
	if d.items > maxItems {
		d.fail(errTooMany)
	}
}

func one[T ~int32](d *decoder, list []T, value uint64) []T {
	d.count(1)
	return append(list, T(value))
}

func packed[T ~int32](d *decoder, list []T, at, end int) []T {
	for value := uint64(0); at < end; list = one(d, list, value) {
		value, at = d.varint(at, end)
	}
	return list
}
