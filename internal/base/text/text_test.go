package text

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDecode(t *testing.T) {
	for in, want := range map[string]string{
		"":                             "",
		"a\nb":                         "a\nb",
		"\xef\xbb\xbfa\r\nb\r":         "a\nb\r",
		"\xff\xfe\xe9\x00\r\x00\n\x00": "é\n",
		"\xfe\xff\x00\xe9\x00\r\x00\n": "é\n",
		"caf\xe9":                      "caf\xe9",
	} {
		if got := string(Decode([]byte(in))); got != want {
			t.Errorf("Decode(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestReadFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "notes.txt")
	if err := os.WriteFile(path, []byte("ab\r\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, limit := range []int64{4, math.MaxInt64} {
		if got, err := ReadFile(path, limit); err != nil || string(got) != "ab\n" {
			t.Errorf("limit %d: got %q, %v", limit, got, err)
		}
	}
	for path, want := range map[string]string{path: "limit of 3 bytes", dir: "folder", os.DevNull: "not a regular file"} {
		if _, err := ReadFile(path, 3); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
	if _, err := ReadFile(path+".gone", 3); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing file: got %v", err)
	}
}

func TestNearest(t *testing.T) {
	known := []string{"exec", "model", "HumanEval-1", "HumanEval-12"}
	for word, want := range map[string]string{
		"exce": "exec", "MODEL": "model", "HumanEval/12": "HumanEval-12", "network": "", "x": "", "": "",
	} {
		if got := Nearest(word, known); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}

func TestEscaping(t *testing.T) {
	for _, c := range []struct{ in, line, block string }{
		{`naïve 日本 \ '`, `naïve 日本 \ '`, `naïve 日本 \ '`},
		{"a\n\tb\r", `a\n\tb\r`, "a\n\tb\\r"},
		{"\x1b[2J\u009b\xff", `\x1b[2J\u009b\xff`, `\x1b[2J\u009b\xff`},
		{"\u202eab\u2028", `\u202eab\u2028`, `\u202eab\u2028`},
	} {
		if got := EscapeLine(c.in); got != c.line {
			t.Errorf("EscapeLine(%q) = %q, want %q", c.in, got, c.line)
		}
		if got := EscapeBlock(c.in); got != c.block {
			t.Errorf("EscapeBlock(%q) = %q, want %q", c.in, got, c.block)
		}
	}
}
