package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
	"github.com/cavesson-dev/cavesson/guest-sdk/harnesstest"
)

type args = map[string]any

// withFile starts a harness in a folder that holds one executable file, and returns the file's path.
func withFile(t *testing.T, name, content string) (*harnesstest.Harness, string) {
	h, dir := harnesstest.New(t), t.TempDir()
	h.Exec = harnesstest.RunIn(t, dir)
	if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
	return h, filepath.Join(dir, name)
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("the file holds %.100q (%v), want %.100q", got, err, want)
	}
}

func TestView(t *testing.T) {
	h, _ := withFile(t, "f", "a\nb\nc\n"+strings.Repeat("more\n", maxBytes))
	if got := h.BeforeTool(harnesstest.Tool("view_file", args{"path": "f", "from": 2, "to": 3})).Output; got != "2\tb\n3\tc\n" {
		t.Errorf("lines 2 and 3 are %q", got)
	}
	if got := h.BeforeTool(harnesstest.Tool("view_file", args{"path": "f"})).Output; strings.Count(got, "\n") != pageLines {
		t.Errorf("the first page is %q", got)
	}
	if got := h.BeforeTool(harnesstest.Tool("view_file", args{"path": "f", "from": 2 * maxBytes})).Output; !strings.Contains(got, "ends before") {
		t.Errorf("past the end lies %q", got)
	}
	for _, a := range []args{{"path": "f", "from": -1}, {"path": "f", "from": 3, "to": 2}, {"path": "f", "from": "1"}, {"path": "."}, {"path": "f\x00"}, {}} {
		if !h.BeforeTool(harnesstest.Tool("view_file", a)).Denied {
			t.Errorf("%v was answered", a)
		}
	}
}

func TestReplaceKeepsEveryOtherByte(t *testing.T) {
	for _, c := range []struct{ before, new, after string }{
		{"old", "", ""},
		{"é\r\n\xff old\r\n\n", "x\ny", "é\r\n\xff x\ny\r\n\n"},
		{strings.Repeat("x", maxBytes-3) + "old", "new", strings.Repeat("x", maxBytes-3) + "new"},
	} {
		h, path := withFile(t, "f", c.before)
		if v := h.BeforeTool(harnesstest.Tool("replace_text", args{"path": "f", "old": "old", "new": c.new})); !v.Answered {
			t.Error(v.Output)
		}
		wantFile(t, path, c.after)
	}
}

func TestReplaceKeepsModeAndLinks(t *testing.T) {
	h, path := withFile(t, "run.sh", "echo old")
	h.Exec(harness.Command{Line: "ln -s run.sh link"})
	h.BeforeTool(harnesstest.Tool("replace_text", args{"path": "link", "old": "old", "new": "new"}))
	wantFile(t, path, "echo new")
	if h.Exec(harness.Command{Line: "test -L link && test -x run.sh"}).ExitCode != 0 {
		t.Error("the link or the mode is lost")
	}
}

func TestTextIsNeverRun(t *testing.T) {
	const text = "-'; touch a; '\"$(touch b)`touch c` %s & \\1\nEOF\n"
	h, path := withFile(t, text, text)
	h.BeforeTool(harnesstest.Tool("view_file", args{"path": text}))
	h.BeforeTool(harnesstest.Tool("replace_text", args{"path": text, "old": text, "new": text + text}))
	wantFile(t, path, text+text)
	if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
}

func TestARefusalLeavesTheFile(t *testing.T) {
	for _, c := range []struct {
		content string
		args    args
		want    string
	}{
		{"a", args{"path": "f", "old": "b", "new": "c"}, "does not hold"},
		{"a a", args{"path": "f", "old": "a", "new": "c"}, "more than once"},
		{"aaa", args{"path": "f", "old": "aa", "new": "c"}, "more than once"},
		{"a", args{"path": "f", "old": "", "new": "c"}, "give both"},
		{"a", args{"path": "f", "old": "a"}, "give both"},
		{"a", args{"path": "g", "old": "a", "new": "c"}, "no file g"},
		{"a\x00", args{"path": "f", "old": "a", "new": "c"}, "binary"},
		{"a" + strings.Repeat("x", maxBytes), args{"path": "f", "old": "a", "new": "c"}, "too large"},
	} {
		h, path := withFile(t, "f", c.content)
		if v := h.BeforeTool(harnesstest.Tool("replace_text", c.args)); !v.Denied || !strings.Contains(v.Output, c.want) {
			t.Errorf("%v got %q, want a denial with %q", c.args, v.Output, c.want)
		}
		wantFile(t, path, c.content)
	}
}
