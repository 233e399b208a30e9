package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
	"github.com/cavesson-dev/cavesson/guest-sdk/harnesstest"
)

// hinted plays ten steps, and returns those that got a hint with this text.
func hinted(t *testing.T, text string, step func(n int) (harness.Call, harnesstest.Result)) (steps []int) {
	h := harnesstest.New(t)
	for n := 1; n <= 10; n++ {
		if _, hint, ok := strings.Cut(h.AfterTool(step(n)), "Hint: "); ok && strings.Contains(hint, text) {
			steps = append(steps, n)
		}
	}
	return steps
}

func TestARepeatedErrorGetsOneHint(t *testing.T) {
	got := hinted(t, "3 times", func(n int) (harness.Call, harnesstest.Result) {
		return harnesstest.Bash("pytest"), harnesstest.Result{Output: fmt.Sprintf("...\n1 failed in 0.%ds\n", n), ExitCode: 1}
	})
	if !slices.Equal(got, []int{manyFailures}) {
		t.Errorf("hints at steps %v", got)
	}
}

func TestManyEditsOfAFileGetOneHint(t *testing.T) {
	edit := harnesstest.Tool("Edit", map[string]any{"file_path": "app.py"})
	edit.Kind = harness.KindEdit
	for _, call := range []harness.Call{
		edit, harnesstest.Bash("cat > ./app.py <<'END'\nx = 1\nEND"), harnesstest.Bash("echo a >app.py; echo b >> app.py"),
		harnesstest.Bash("sed -i 's/a b/c;/' app.py && python app.py"), harnesstest.Bash(`echo a | tee "app.py"`),
	} {
		got := hinted(t, "edited app.py", func(int) (harness.Call, harnesstest.Result) { return call, harnesstest.Result{} })
		if !slices.Equal(got, []int{manyEdits}) {
			t.Errorf("%s: hints at steps %v", call.Arguments, got)
		}
	}
}

func TestASlowStepGetsOneHint(t *testing.T) {
	got := hinted(t, "took", func(n int) (harness.Call, harnesstest.Result) {
		return harnesstest.Bash("make"), harnesstest.Result{Duration: time.Duration(n) * slow / 2}
	})
	if !slices.Equal(got, []int{2}) {
		t.Errorf("hints at steps %v", got)
	}
}

func TestProgressGetsNone(t *testing.T) {
	for name, step := range map[string]func(int) (harness.Call, harnesstest.Result){
		"new errors and files": func(n int) (harness.Call, harnesstest.Result) {
			return harnesstest.Bash(fmt.Sprintf("make > log%d", n)), harnesstest.Result{Output: strings.Repeat("e", n), ExitCode: 1}
		},
		"searches that find nothing": func(int) (harness.Call, harnesstest.Result) {
			return harnesstest.Bash("grep 'a > b' app.py >/dev/null 2>&1"), harnesstest.Result{ExitCode: 1}
		},
	} {
		if got := hinted(t, "", step); got != nil {
			t.Errorf("%s: hints at steps %v", name, got)
		}
	}
}
