package secret

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// A Writer masks secrets in a stream, even those that are split between writes. It is not safe for concurrent use.
type Writer struct {
	set   Set
	to    io.Writer
	mask  func(secret string) string
	found []string
	held  []byte // the last bytes written, which may turn out to be the start of a secret
}

// Writer returns a writer that puts [Mask] in place of each secret. Close it to write what it holds back.
func (s Set) Writer(to io.Writer) *Writer {
	return &Writer{set: s, to: to, mask: func(string) string { return Mask }}
}

// Masked is like [Set.Text], but replaces each secret with as many asterisks, so that the length stays the same.
func (s Set) Masked(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, stars(secret))
	}
	return text
}

func stars(secret string) string { return strings.Repeat("*", len(secret)) }

// FileWriter is like Writer, but keeps the length, so that offsets in a binary file stay right.
func (s Set) FileWriter(to io.Writer) io.WriteCloser {
	return &Writer{set: s, to: to, mask: stars}
}

func (w *Writer) Write(p []byte) (int, error) {
	w.held = append(w.held, p...)
	return len(p), w.release(w.settled())
}

// Found reports whether this secret has been removed so far.
func (w *Writer) Found(secret string) bool { return slices.Contains(w.found, secret) }

// Close writes what was held back. It does not close the underlying writer.
func (w *Writer) Close() error { return w.release(len(w.held)) }

// settled returns how many of the held bytes can be written now, because no later write can make them part of a secret.
func (w *Writer) settled() int {
	n := len(w.held)
	for _, secret := range w.set {
		for at := max(0, len(w.held)-len(secret)+1); at < n; at++ {
			if string(w.held[at:]) == secret[:len(w.held)-at] {
				n = at
			}
		}
	}
	// Position n may lie inside a complete secret, which must not be split either.
	for _, secret := range w.set {
		from := max(0, n-len(secret)+1)
		if at := bytes.Index(w.held[from:], []byte(secret)); at >= 0 && from+at < n {
			n = from + at
		}
	}
	return n
}

// release masks and writes the first n of the held bytes.
func (w *Writer) release(n int) error {
	out := w.held[:n]
	for _, secret := range w.set {
		if bytes.Contains(out, []byte(secret)) {
			if !w.Found(secret) {
				w.found = append(w.found, secret)
			}
			out = bytes.ReplaceAll(out, []byte(secret), []byte(w.mask(secret)))
		}
	}
	if len(out) == 0 {
		return nil
	}
	_, err := w.to.Write(out)
	w.held = w.held[:copy(w.held, w.held[n:])]
	return err
}

// A Log keeps the start and the end of a stream. It masks secrets before it cuts the middle, so the cut cannot leave half of
// one. It is not safe for concurrent use.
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
	_ = l.Close() // Writing to a capped buffer never fails.
	return l.kept.String()
}

// Truncated reports whether the middle is cut. Call it after String.
func (l *Log) Truncated() bool { return l.kept.Truncated() }
