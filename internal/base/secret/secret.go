// Package secret removes secrets from what a harness is told, and from what is stored or printed.
package secret

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// Mask is the text that replaces a secret.
const Mask = "[secret]"

// shortest is the minimum length of a secret, in bytes. Masking a shorter value, such as the placeholder "x", would garble other text.
const shortest = 8

// Set is a list of known secrets, the longest first.
type Set []string

// With returns a copy of s with these values added, also in their JSON and URL escapings. It skips values that are too short.
func (s Set) With(values ...string) Set {
	s = slices.Clone(s)
	for _, value := range values {
		if len(value) >= shortest {
			s = append(s, spellings(value)...)
		}
	}
	// Sort longer secrets first. If a secret contains a shorter one, masking the shorter first would leave the rest visible.
	slices.SortFunc(s, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(s)
}

func spellings(value string) []string {
	quoted, _ := json.Marshal(value)
	inJSON, inQuery := string(quoted[1:len(quoted)-1]), url.QueryEscape(value)
	inPath := strings.ReplaceAll(inQuery, "+", "%20")
	plainJSON := strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(inJSON)
	return []string{value, inJSON, plainJSON, inQuery, inPath, strings.ReplaceAll(inPath, "%2F", "/")}
}

// Text returns text with [Mask] in place of each secret.
func (s Set) Text(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, Mask)
	}
	return text
}

// Bytes returns b with [Mask] in place of each secret. It returns b itself if b holds no secret.
func (s Set) Bytes(b []byte) []byte {
	for _, secret := range s {
		if bytes.Contains(b, []byte(secret)) {
			return []byte(s.Text(string(b)))
		}
	}
	return b
}

// Message masks the secrets in every exported string of the struct that m points to, at any depth.
func (s Set) Message(m any) { Clean(m, s.Text) }

// Clean applies clean to every exported string of the struct that m points to, at any depth.
func Clean(m any, clean func(string) string) { walk(reflect.ValueOf(m), clean) }

func walk(v reflect.Value, clean func(string) string) {
	switch v.Kind() {
	case reflect.String:
		if text := clean(v.String()); text != v.String() {
			v.SetString(text)
		}
	case reflect.Pointer:
		walk(v.Elem(), clean)
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				walk(v.Field(i), clean)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			walk(v.Index(i), clean)
		}
	}
}

// shapes are the patterns for text that looks like an access token. A pattern's first group is the text before the token, which is
// kept. For speed, a pattern is tried only if the text contains one of its hints.
var shapes = []struct {
	hints   []string
	pattern func() *regexp.Regexp
}{
	{[]string{"sk-"}, text.LazyRegexp(`(^|[^\w-])sk-[\w-]{16,}`)},
	{[]string{"gh", "github_pat_"}, text.LazyRegexp(`(^|\W)(?:gh[pousr]_|github_pat_)\w{20,}`)},
	{[]string{"earer", "EARER"}, text.LazyRegexp(`(?i)(\bbearer\s+)[\w.~+/=-]{16,}`)},
	{[]string{"efresh", "EFRESH", "ccess", "CCESS"}, text.LazyRegexp(`(?i)((?:refresh|access)[_-]?token\\?["']?\s*[:=]\s*\\?["']?)[\w.~+/=-]{12,}`)},
	{[]string{"eyJ"}, text.LazyRegexp(`(^|\W)eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*`)},
	{[]string{"AIza", "ya29.", "1//"}, text.LazyRegexp(`(^|[^\w/])(?:AIza|ya29\.|1//)[\w-]{30,}`)},
}

// Redact masks the known secrets and anything that looks like an access token, and writes the user's home folder as ~. It guesses,
// so use it for logs, messages and reports, and never for a task's data or for what a harness is told.
func (s Set) Redact(text string) string {
	text = s.Text(text)
	for _, shape := range shapes {
		for _, hint := range shape.hints {
			if strings.Contains(text, hint) {
				text = shape.pattern().ReplaceAllString(text, "${1}"+Mask)
				break
			}
		}
	}
	home, _ := os.UserHomeDir()
	if home = strings.TrimRight(home, "/"); home == "" || !strings.Contains(text, home) {
		return text
	}
	whole := regexp.MustCompile(`(^|[^\w.~-])` + regexp.QuoteMeta(home) + `($|[^\w.-]|\.(?:\s|$))`)
	// Replace twice, because two adjacent matches share the separator between them.
	return whole.ReplaceAllString(whole.ReplaceAllString(text, "$1~$2"), "$1~$2")
}

// A Writer masks secrets in a stream, even those that are split between writes. It is not safe for concurrent use.
type Writer struct {
	set   Set
	to    io.Writer
	mask  func(secret string) string
	found []string
	held  []byte // the last bytes written, which may turn out to be the start of a secret
}

// Writer returns a writer that puts [Mask] in place of each secret. Close it to flush the last bytes, which it may have buffered.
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

// FileWriter is like [Set.Writer], but replaces each secret with as many asterisks, so that offsets in a binary file stay right.
func (s Set) FileWriter(to io.Writer) io.WriteCloser {
	return &Writer{set: s, to: to, mask: stars}
}

func (w *Writer) Write(p []byte) (int, error) {
	w.held = append(w.held, p...)
	return len(p), w.release(w.settled())
}

// Found reports whether the writer has masked this secret so far.
func (w *Writer) Found(secret string) bool { return slices.Contains(w.found, secret) }

// Close masks and writes the bytes that are still buffered. It does not close the underlying writer.
func (w *Writer) Close() error { return w.release(len(w.held)) }

// settled returns how many of the buffered bytes can be written now, because no later write can make them part of a secret.
func (w *Writer) settled() int {
	n := len(w.held)
	for _, secret := range w.set {
		for at := max(0, len(w.held)-len(secret)+1); at < n; at++ {
			if string(w.held[at:]) == secret[:len(w.held)-at] {
				n = at
			}
		}
	}
	// If the cut at n falls inside a complete secret, move it back to that secret's start, so that the secret is masked whole.
	for _, secret := range w.set {
		from := max(0, n-len(secret)+1)
		if at := bytes.Index(w.held[from:], []byte(secret)); at >= 0 && from+at < n {
			n = from + at
		}
	}
	return n
}

// release masks and writes the first n buffered bytes, and drops them from the buffer.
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

// A Log keeps the start and the end of a stream, with secrets masked. It masks before it cuts out the middle, so the cut cannot
// leave half of a secret visible. It is not safe for concurrent use.
type Log struct {
	*Writer
	kept *text.CappedBuffer
}

// Log returns a log of at most limit bytes.
func (s Set) Log(limit int) *Log {
	kept := text.NewCappedBuffer(limit)
	return &Log{s.Writer(kept), kept}
}

// String closes the log, and returns the masked text that it has kept.
func (l *Log) String() string {
	_ = l.Close() // Writing to a capped buffer never fails.
	return l.kept.String()
}

// Truncated reports whether the log passed its limit, so that its middle was cut out. Call it after String.
func (l *Log) Truncated() bool { return l.kept.Truncated() }
