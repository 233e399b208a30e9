package abi

import (
	"math"
	"math/bits"
)

// The wire types of Protocol Buffers.
const (
	wireVarint  = 0
	wireFixed64 = 1
	wireBytes   = 2
	wireFixed32 = 5
)

// An encoder is a message that can compute its size before it is encoded, so that its buffer is allocated only once.
type encoder interface {
	size() int
	encode(b []byte) []byte
}

func appendTo(b []byte, m encoder) []byte {
	if n := len(b) + m.size(); n > cap(b) {
		b = append(make([]byte, 0, n), b...)
	}
	return m.encode(b)
}

func sizeVarint(v uint64) int { return (bits.Len64(v|1) + 6) / 7 }

func putVarint(b []byte, v uint64) []byte {
	for ; v >= 0x80; v >>= 7 {
		b = append(b, byte(v)|0x80)
	}
	return append(b, byte(v))
}

func sizeUint(tag, v uint64) int { return sizeVarint(tag) + sizeVarint(v) }

func putUint(b []byte, tag, v uint64) []byte { return putVarint(putVarint(b, tag), v) }

func sizeSpan(tag uint64, n int) int { return sizeUint(tag, uint64(n)) + n }

func putBytes[T string | []byte](b []byte, tag uint64, v T) []byte {
	return append(putUint(b, tag, uint64(len(v))), v...)
}

func putMessage(b []byte, tag uint64, m encoder) []byte {
	return m.encode(putUint(b, tag, uint64(m.size())))
}

func putDouble(b []byte, tag uint64, f float64) []byte {
	v := math.Float64bits(f)
	return append(putVarint(b, tag),
		byte(v), byte(v>>8), byte(v>>16), byte(v>>24), byte(v>>32), byte(v>>40), byte(v>>48), byte(v>>56))
}

func sizePacked[T ~int32](list []T) (n int) {
	for _, v := range list {
		n += sizeVarint(uint64(v))
	}
	return n
}

func putPacked[T ~int32](b []byte, tag uint64, list []T) []byte {
	b = putUint(b, tag, uint64(sizePacked(list)))
	for _, v := range list {
		b = putVarint(b, uint64(v))
	}
	return b
}
