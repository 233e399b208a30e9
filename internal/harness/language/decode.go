package language

import (
	"bytes"
	"path"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// codingLine matches the start of a Python file up to the name in its coding line, as PEP 263 defines that.
var codingLine = text.LazyRegexp(`\A((?:[ \t\f]*(?:#.*)?\n)??[ \t\f]*#.*?coding[:=][ \t]*)[-\w.]+`)

// Decode converts a source file to UTF-8 with LF line ends, if it has a byte-order mark. Otherwise it changes only the line ends.
func Decode(name string, data []byte) []byte {
	decoded := text.Decode(data)
	hadMark := !bytes.Equal(decoded, bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")))
	if hadMark && path.Ext(name) == ".py" {
		// An editor that saves a file in another encoding leaves its coding line as it was, and Python would believe that.
		return codingLine().ReplaceAll(decoded, []byte("${1}utf-8"))
	}
	return decoded
}
