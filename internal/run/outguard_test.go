package run

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// outScene makes a scratch home and tasks, and works in the folder that holds them.
func outScene(t *testing.T) {
	top := t.TempDir()
	t.Chdir(top)
	for _, dir := range []string{"home/.claude/projects", "tasks/a", "far-task", "temp", "repo/.git", "dotfiles/gemini", "plain/sub"} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{
		"to-home": "home", "deep": "home/.claude/projects", "dangling": top + "/home/.codex/new", "loop": "loop",
		"tasks/b": "../far-task", "home/.gemini": "../dotfiles/gemini", "to-plain": "plain/sub",
	} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	for _, v := range agentVariables {
		t.Setenv(v[0], "")
	}
	for name, dir := range map[string]string{"HOME": "home", "TMPDIR": "temp", "CODEX_HOME": "moved", "XDG_CONFIG_HOME": "xdg"} {
		t.Setenv(name, filepath.Join(top, dir))
	}
}

func TestGuardOutRefuses(t *testing.T) {
	outScene(t)
	for want, outs := range map[string][]string{
		"is empty":          {"", " "},
		"root folder":       {"/", "//.."},
		"temporary folder":  {"/tmp", "/tmp/", "temp"},
		"your home folder":  {"home", "to-home", "missing/../to-home/."},
		"inside the tasks":  {"tasks", "tasks/a/new/run", "far-task/run", "to-plain/../tasks/run"},
		"top of a repo":     {"repo", "repo/new/.."},
		"round in a circle": {"loop/run"},
		"its configuration": {
			"home/.claude", "to-home/.codex/a/b", "home/.config/opencode/a", "xdg/opencode", "moved/a",
			"deep/../run", "dangling", "dangling/run", "dotfiles/gemini/run",
		},
	} {
		for _, out := range outs {
			if err := GuardOut(out, "tasks"); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, want an error with %q", out, err, want)
			}
		}
	}
}

func TestGuardOutAcceptsTheirNeighboursAndMakesNothing(t *testing.T) {
	outScene(t)
	for _, out := range []string{"run", "temp/run", "home/run", "home/.claude-runs", "tasks-out", "repo/runs/a", "to-plain/../run", "home/.config/a"} {
		if err := GuardOut(out, "tasks"); err != nil {
			t.Error(err)
		}
		if _, err := os.Lstat(out); err == nil {
			t.Errorf("%s was made", out)
		}
	}
}
