// Package text reads files as people save them, bounds output, and shows text that others wrote.
package text

import (
	"bytes"
	"regexp"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// Decode returns a person's text file as UTF-8 with LF line ends and no byte-order mark. Without a mark, the bytes are
// taken as they are, valid UTF-8 or not. data is not modified.
func Decode(data []byte) []byte {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // bad input is replaced, and is no error
	return bytes.ReplaceAll(decoded, []byte("\r\n"), []byte("\n"))
}

// ReadFile reads a person's text file: it is [files.Read] and then [Decode].
func ReadFile(path string, limit int64) ([]byte, error) {
	data, err := files.Read(path, limit)
	if err != nil {
		return nil, err
	}
	return Decode(data), nil
}

// LazyRegexp compiles a regular expression on first use: every fence starts this program again, and needs none of them.
func LazyRegexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
