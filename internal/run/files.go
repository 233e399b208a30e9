package run

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// escape makes a name one path part on any system. Different names give different parts.
func escape(name string) string {
	const longest = 200
	var b strings.Builder
	for i := 0; i < len(name); {
		r, n := utf8.DecodeRuneInString(name[i:])
		if r == utf8.RuneError || !unicode.IsGraphic(r) || strings.ContainsRune(`%/\:*?"<>|~`, r) || i == 0 && r == '.' {
			for _, c := range []byte(name[i : i+n]) {
				fmt.Fprintf(&b, "%%%02X", c)
			}
		} else {
			b.WriteRune(r)
		}
		i += n
	}
	if b.Len() <= longest {
		return b.String()
	}
	return fmt.Sprintf("%s~%.16x", strings.ToValidUTF8(b.String()[:longest-33], ""), sha256.Sum256([]byte(name)))
}

// writeJSON leaves it to the caller to sync the file.
func writeJSON(path string, v any) error {
	data, err := files.EncodeJSON(v)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}
