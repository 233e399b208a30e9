package wasm

import (
	"fmt"
	"unicode/utf8"
)

// Error says why a module is refused.
type Error struct {
	// Limit is true if the module may be valid, but exceeds a limit or uses a feature that harnesses may not use.
	Limit bool
	Cause string
}

func (e *Error) Error() string { return e.Cause }

// A reader parses the binary format. On bad input it panics with an [*Error], which Decode recovers, since nearly every read can fail.
type reader struct {
	buf  []byte
	pos  int
	base int // where buf starts in the file
}

func (r *reader) fail(format string, args ...any) {
	panic(&Error{Cause: fmt.Sprintf("invalid module at byte %d: ", r.base+r.pos) + fmt.Sprintf(format, args...)})
}

func refuse(format string, args ...any) {
	panic(&Error{Limit: true, Cause: fmt.Sprintf(format, args...)})
}

func limit(n, most int, what string) {
	if n > most {
		refuse("too many %s: %d, and the limit is %d", what, n, most)
	}
}

func (r *reader) more() bool { return r.pos < len(r.buf) }

func (r *reader) byte() byte {
	if !r.more() {
		r.fail("unexpected end")
	}
	r.pos++
	return r.buf[r.pos-1]
}

func (r *reader) take(n uint32) []byte {
	if uint64(n) > uint64(len(r.buf)-r.pos) {
		r.fail("unexpected end")
	}
	r.pos += int(n)
	return r.buf[r.pos-int(n) : r.pos : r.pos]
}

// part returns a reader for the next n bytes.
func (r *reader) part(n uint32) *reader {
	base := r.base + r.pos
	return &reader{buf: r.take(n), base: base}
}

func (r *reader) u32() uint32 {
	var v uint32
	for shift := 0; ; shift += 7 {
		b := r.byte()
		if shift == 28 && b > 0x0f {
			r.fail("integer too large")
		}
		v |= uint32(b&0x7f) << shift
		if b < 0x80 {
			return v
		}
	}
}

func (r *reader) signed(bits int) int64 {
	var v int64
	for shift := 0; ; shift += 7 {
		b := r.byte()
		// In the last byte that the integer may have, the unused bits above the sign bit must equal the sign bit.
		if left := bits - shift; left <= 7 {
			if top := b >> (left - 1); top != 0 && top != 0x7f>>(left-1) {
				r.fail("integer too large")
			}
		}
		v |= int64(b&0x7f) << shift
		if b < 0x80 {
			if b&0x40 != 0 && shift+7 < 64 {
				v |= -1 << (shift + 7)
			}
			return v
		}
	}
}

// count reads a vector's length. It refuses a length above most, or above the bytes that are left, before anything is allocated.
func (r *reader) count(most int, what string) int {
	n := r.u32()
	if uint64(n) > uint64(len(r.buf)-r.pos) {
		r.fail("it declares %d %s in %d bytes", n, what, len(r.buf)-r.pos)
	}
	limit(int(n), most, what)
	return int(n)
}

func vector[T any](r *reader, most int, what string, read func() T) []T {
	items := make([]T, r.count(most, what))
	for i := range items {
		items[i] = read()
	}
	return items
}

func (r *reader) index(n int, what string) uint32 { return r.inRange(r.u32(), n, what) }

func (r *reader) inRange(i uint32, n int, what string) uint32 {
	if uint64(i) >= uint64(n) {
		r.fail("unknown %s %d", what, i)
	}
	return i
}

func (r *reader) name() string {
	b := r.take(uint32(r.count(maxNameBytes, "bytes in a name")))
	if !utf8.Valid(b) {
		r.fail("a name is not UTF-8")
	}
	return string(b)
}

func (r *reader) valueType() Type {
	t := Type(r.byte())
	if !t.IsRef() && (t < V128 || t > I32) {
		r.fail("unknown type 0x%02x%s", byte(t), laterFeature)
	}
	return t
}

func (r *reader) refType() Type {
	t := r.valueType()
	if !t.IsRef() {
		r.fail("%v is not a reference type", t)
	}
	return t
}

func (r *reader) flag(what string) bool {
	b := r.byte()
	if b > 1 {
		r.fail("unknown %s 0x%02x%s", what, b, laterFeature)
	}
	return b == 1
}

const laterFeature = "; build for WebAssembly 2.0, without threads, tail calls, exceptions, GC or 64-bit memory"
