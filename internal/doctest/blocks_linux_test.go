package doctest

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/cavesson-dev/cavesson/internal/doctest/offline"
)

const binVar = "CAVESSON_TEST_DOCS_BIN" // the folder that holds cavesson, set in the copy that runs the tests

func TestMain(m *testing.M) {
	if os.Getenv(binVar) != "" {
		os.Exit(m.Run())
	}
	if err := buildAndRerun(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRerun() error {
	bin, err := os.MkdirTemp("", "cavesson-docs-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(bin)
	if err := build(bin, root+"/cmd/cavesson"); err != nil {
		return err
	}
	return offline.Rerun(binVar + "=" + bin)
}

func build(to, pkg string) error {
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", to, pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, output)
	}
	return nil
}

// The pages lead with Python, whose interpreter is a download. So without the tag tools, their blocks are only parsed, and the README is
// followed in Go.
func TestEveryBlock(t *testing.T) {
	t.Parallel()
	recipes, err := txtar.ParseFile("testdata/recipes.txtar")
	check(t, err)
	pl, env := planner{recipes, map[string]int{}}, commonEnv(t)
	for _, p := range manual(t) {
		run := func(name string, steps []step) {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				follow(t, p.name, newUserEnv(t, env, string(recipes.Comment)), steps)
			})
		}
		steps := pl.plan(t, p)
		if withTools && len(steps) > 0 {
			run(strings.TrimPrefix(p.name, "docs/"), steps)
		}
		if p.name == "README.md" {
			run("README.md in Go", inGo(steps))
		}
	}
	pl.checkAllUsed(t)
}

// inGo returns the steps of a reader who chooses Go for the new harness.
func inGo(steps []step) (changed []step) {
	for _, s := range steps {
		if s.lang != "python" {
			s.text = strings.ReplaceAll(s.text, "--lang python", "--lang go")
			changed = append(changed, s)
		}
	}
	return changed
}

// follow runs a page's blocks in order. A text block must match the output of its recipe, or else of the block before it.
func follow(t *testing.T, name string, d userEnv, steps []step) {
	var output string
	for _, s := range steps {
		var err error
		if s.script != "" {
			output, err = d.run(t, s.script, s.text)
		}
		if err == nil && s.lang == "text" {
			err = shows(output, s.text)
		}
		if err != nil {
			t.Fatalf("%s:%d: %v\n%s", name, s.line, err, output)
		}
	}
}

// shows checks that output holds the sample's lines, in order. A line of dots stands for any others.
func shows(output, sample string) error {
	for line := range strings.Lines(sample) {
		if line = strings.TrimSpace(line); line == "..." {
			continue
		}
		var found bool
		if _, output, found = strings.Cut(output, line); !found {
			return fmt.Errorf("the output lacks %q", line)
		}
	}
	return nil
}
