package task

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

const maxImport = 256 << 20

// eachLine calls visit for every line of a JSON Lines file that is not blank,
// and reports all of its errors, each with its line.
func eachLine(file string, visit func(n int, line string) error) error {
	data, err := readMaybeGzip(file)
	if err != nil {
		return err
	}
	text := string(data)
	if err := checkText(file, text); err != nil {
		return err
	}
	if strings.HasPrefix(strings.TrimSpace(text), "[") {
		return fmt.Errorf("%s:1: this is a JSON array; write one object on each line, as `jq -c '.[]'` does", file)
	}
	var problems []error
	n := 0
	for line := range strings.Lines(text) {
		n++
		// Files that were joined have a byte-order mark at each seam.
		if line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")); line == "" {
			continue
		}
		if len(problems) == maxProblems {
			problems = append(problems, fmt.Errorf("%s: stopped at line %d, after too many errors", file, n))
			break
		}
		if err := visit(n, line); err != nil {
			problems = append(problems, fmt.Errorf("%s:%d: %w", file, n, err))
		}
	}
	return errors.Join(problems...)
}

// readMaybeGzip goes by content, since browsers unpack a download and keep its name.
func readMaybeGzip(file string) ([]byte, error) {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return text.ReadFile(file, maxImport) // for its message
	}
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	magic := make([]byte, 2)
	if _, err := f.ReadAt(magic, 0); err != nil || !bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		return text.ReadFile(file, maxImport)
	}
	data, err := gunzip(f)
	if err != nil {
		return nil, fmt.Errorf("%s: cannot unpack it: %w; download it again", file, err)
	}
	if len(data) > maxImport {
		return nil, fmt.Errorf("%s unpacks to more than %d MiB; split it", file, maxImport>>20)
	}
	return text.Decode(data), nil
}

func gunzip(r io.Reader) ([]byte, error) {
	z, err := gzip.NewReader(r)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(z, maxImport+1))
}
