package secret

import "github.com/cavesson-dev/cavesson/internal/base/text"

// A Log keeps both ends of a stream. Secrets leave it before the middle does, so the cut cannot leave half of one. It is
// not safe for concurrent use.
type Log struct {
	*Writer
	kept *text.CappedBuffer
}

// Log returns a log of at most limit bytes.
func (s Set) Log(limit int) *Log {
	kept := text.NewCappedBuffer(limit)
	return &Log{s.Writer(kept), kept}
}

// String ends the stream, and returns what is kept.
func (l *Log) String() string {
	_ = l.Close() // a capped buffer never fails
	return l.kept.String()
}

// Truncated reports whether the middle is cut. Call it after String.
func (l *Log) Truncated() bool { return l.kept.Truncated() }
