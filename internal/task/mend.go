package task

import (
	"bytes"
	"io"
	"os"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

var shellShebang = text.LazyRegexp(`\A#![^\n]*[/ ](ba|da)?sh(\s|\z)`)

// mendScript undoes what Windows and archives do to a shell script. Other
// files keep their bytes, since tests may compare against them.
func mendScript(file string) error {
	if isScript, err := isShellScript(file); err != nil || !isScript {
		return err
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	// A NUL marks a script that carries an archive, which cleaning would break.
	if clean := text.Decode(data); !bytes.Equal(clean, data) && bytes.IndexByte(clean, 0) < 0 {
		if err := os.WriteFile(file, clean, 0o755); err != nil {
			return err
		}
	}
	return os.Chmod(file, 0o755)
}

func isShellScript(file string) (bool, error) {
	if strings.HasSuffix(file, ".sh") || strings.HasSuffix(file, ".bash") {
		return true, nil
	}
	f, err := os.Open(file)
	if err != nil {
		return false, err
	}
	defer func() { _ = f.Close() }()
	head, err := io.ReadAll(io.LimitReader(f, 256))
	return shellShebang().Match(text.Decode(head)), err
}
