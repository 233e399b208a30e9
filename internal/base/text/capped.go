package text

import (
	"encoding/json"
	"fmt"
	"sync"
	"unicode/utf8"
)

// CappedBuffer is a writer that keeps the first and the last bytes that it is given. It is safe for concurrent use.
type CappedBuffer struct {
	mu    sync.Mutex
	limit int
	head  []byte
	tail  []byte // the newest bytes; may grow to limit before it is trimmed to half of that, which keeps copying linear
	total int64
}

// NewCappedBuffer returns a buffer whose String is at most limit bytes long, including the line that says how many bytes were cut.
// If limit is too small for that line, String returns the line alone.
func NewCappedBuffer(limit int) *CappedBuffer { return &CappedBuffer{limit: max(limit, 0)} }

// Write adds p to the buffer, which drops bytes from its middle once it is over the limit. It never fails.
func (b *CappedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total += int64(len(p))
	n := min(len(p), b.limit/2-len(b.head))
	b.head = append(b.head, p[:n]...)
	rest, share := p[n:], b.limit-b.limit/2
	switch {
	case len(rest) >= share:
		b.tail, rest = b.tail[:0], rest[len(rest)-share:]
	case len(b.tail)+len(rest) > 2*share:
		b.tail = b.tail[:copy(b.tail, b.tail[len(b.tail)-share:])]
	}
	b.tail = append(b.tail, rest...)
	return len(p), nil
}

// Truncated reports whether more than the limit was written.
func (b *CappedBuffer) Truncated() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.total > int64(b.limit)
}

// String returns all that was written, or its two ends around a line that says how much is missing.
func (b *CappedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.total <= int64(b.limit) {
		return string(b.head) + string(b.tail)
	}
	each := max(b.limit-len(cutNote(b.total)), 0) / 2
	head, tail := b.head[:each], b.tail[len(b.tail)-each:]
	// Cut between characters, so that valid text stays valid.
	for len(head) > max(each-utf8.UTFMax+1, 0) && !utf8.RuneStart(b.head[len(head)]) {
		head = head[:len(head)-1]
	}
	for len(tail) > max(each-utf8.UTFMax+1, 0) && !utf8.RuneStart(tail[0]) {
		tail = tail[1:]
	}
	return string(head) + cutNote(b.total-int64(len(head)+len(tail))) + string(tail)
}

func cutNote(cut int64) string { return fmt.Sprintf("\n[... %d bytes cut ...]\n", cut) }

// cappedJSON is the JSON form of a [CappedBuffer].
type cappedJSON struct {
	Limit      int
	Head, Tail []byte
	Total      int64
}

// MarshalJSON implements [json.Marshaler]. It keeps all of the buffer's state, so that more can be written to a decoded one.
func (b *CappedBuffer) MarshalJSON() ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return json.Marshal(cappedJSON{b.limit, b.head, b.tail, b.total})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (b *CappedBuffer) UnmarshalJSON(data []byte) error {
	var c cappedJSON
	err := json.Unmarshal(data, &c)
	b.limit, b.head, b.tail, b.total = c.Limit, c.Head, c.Tail, c.Total
	return err
}
