package branch

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/trace"
)

func TestATapePastItsLimitsIsDamaged(t *testing.T) {
	pack := func(text string) []byte {
		var packed bytes.Buffer
		w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
		_, _ = w.Write([]byte(text))
		_ = w.Close()
		return packed.Bytes()
	}
	megabyte := pack(fmt.Sprintf("{\"Size\": %d}\n", 1<<20) + strings.Repeat("x", 1<<20))
	for name, c := range map[string]struct {
		file []byte
		want string
	}{
		"a sound tape":      {bytes.Repeat(megabyte, 2), "<nil>"},
		"many bytes":        {bytes.Repeat(megabyte, maxTapeBytes>>20), "too large"},
		"a large record":    {pack(`{"Size": 9223372036854775807}` + "\n"), "too large"},
		"a long line":       {pack(strings.Repeat("[", 1<<20)), "buffer full"},
		"many records":      {pack(strings.Repeat("{}\n", maxRecords)), "too many records"},
		"a negative size":   {pack(`{"Size": -1}` + "\n"), "cannot be"},
		"time given back":   {pack(`{"Exec": {"Took": -1}}` + "\n"), "cannot be"},
		"tokens given back": {pack(`{"Attempt": {"Usage": {"input_tokens": -1}}}` + "\n"), "cannot be"},
		"a cut record":      {pack(`{"Size": 1}` + "\n"), "EOF"},
		"a cut file":        {megabyte[:len(megabyte)-1], "EOF"},
	} {
		if err := readRecords(bytes.NewReader(c.file), func(tapeRecord) {}); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestOnlyATapesOwnNamesCanComeFromAnotherMachine(t *testing.T) {
	stored := strings.Repeat("0f", 32)
	for name, want := range map[string]bool{
		"tape": true, "tape/" + tapeFile: true, "tape/checkpoints": true, "tape/checkpoints/" + stored: true,
		"tape/result.json": false, "tape/checkpoints/x": false, "tape/checkpoints/" + stored + "/x": false, "tape\n": false,
	} {
		if IsTapeName(name) != want {
			t.Errorf("%q: want %v", name, want)
		}
	}
}

func TestACheckpointIsOnlyForItsOwnMachine(t *testing.T) {
	dir, at := t.TempDir(), Position{Tools: 1}
	tape, err := CreateTape(dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	tape.AddTool([]byte("account"))
	tape.AddMark(Mark{Position: at, Name: "files", Machine: "here"})
	tape.Close()
	if err := os.WriteFile(filepath.Join(dir, trace.File), []byte(`{"header": {}}`), 0o644); err != nil {
		t.Fatal(err)
	}
	for machine, want := range map[string]bool{"here": true, "elsewhere": false} {
		account, skip := Follow(dir, &Course{Reached: at}, nil, machine, true, new(Misses)).NextTool()
		if string(account) != "account" || skip != want {
			t.Errorf("%s: got %q, and skip is %v", machine, account, skip)
		}
	}
}
