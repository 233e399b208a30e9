package report

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestOutIsRefused(t *testing.T) {
	dir := store(t, plan(names("h", 2), names("t", 2), 1), nil)
	t.Chdir(filepath.Dir(dir))
	for _, earlier := range []string{"added", "nested", "swapped", "whole"} {
		write(t, Options{Run: dir, Out: earlier})
	}
	for _, file := range []string{"mine/index.html", "added/notes.txt", "nested/trials/9-9-9.html", "file", "forged/" + listFile} {
		put(t, file, "mine")
	}
	must(t, errors.Join(os.RemoveAll("swapped/tasks"), os.Symlink("../mine", "swapped/tasks"), os.Symlink("run/trials/h-1", "link"), os.Symlink("gone", "dangling")))
	before := contents(t, ".")
	for out, want := range map[string]string{
		" ": "is empty", "file": "is a file", "file/x": "cannot tell", "dangling/": "cannot tell", "gone/../mine": "cannot tell",
		"mine": `"index.html", which no report wrote`, "added": `"notes.txt"`, "nested": `"trials/9-9-9.html"`, "swapped": `"tasks"`,
		"forged": listFile, "run": "no report wrote", ".": "no report wrote",
		"run/trials": "inside the run's trials", "run/trials/new/deep": "inside the run's trials", "link/x": "inside the run's trials",
		"link/../x": "inside the run's trials", "run/oracle/x": "inside the run's oracle",
	} {
		if _, err := Prepare(Options{Run: dir, Out: out}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("-o %s: got %v, want %s", out, err, want)
		}
	}
	if _, err := Prepare(Options{Run: dir, Out: "whole", Baseline: "h-3"}); err == nil {
		t.Error("an unknown baseline was taken")
	}
	if !maps.Equal(before, contents(t, ".")) {
		t.Error("a refusal changed a file")
	}
	must(t, os.Mkdir("empty", 0o755))
	for _, out := range []string{"empty", "whole", "new/deep/", "run/report"} {
		holds(t, contents(t, write(t, Options{Run: dir, Out: out}))["index.html"], "Leaderboard")
	}
}

func TestAnEarlierReportIsReplacedWhole(t *testing.T) {
	t.Parallel()
	large, small := store(t, plan(names("h", 3), names("t", 3), 2), nil), store(t, plan(names("h", 2), names("t", 1), 1), nil)
	out := write(t, Options{Run: large})
	files := func(dir string) []string { return slices.Sorted(maps.Keys(contents(t, dir))) }

	r, err := Prepare(Options{Run: large, Out: out})
	must(t, err)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if _, err := r.Write(stopped); !errors.Is(err, context.Canceled) || slices.Contains(files(out), "index.html") {
		t.Errorf("an interrupted report gave %v and left %v", err, files(out))
	}
	for _, o := range []Options{{Run: large}, {Run: small}, {Run: small, Public: true}} {
		want := files(write(t, o))
		o.Out = out
		if !slices.Equal(files(write(t, o)), want) {
			t.Errorf("got %v, want %v", files(out), want)
		}
	}
}
