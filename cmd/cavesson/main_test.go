package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"cavesson": main}) }

func TestTranscripts(t *testing.T) { transcripts(t, "testdata") }

// transcripts runs the scripts in dir, in parallel with other tests and each in an empty folder. env holds more variables
// for them. In a script, $REPO is this module, and `exits N COMMAND...` runs a command that must end with that status.
func transcripts(t *testing.T, dir string, env ...string) {
	t.Parallel()
	cache := sharedCacheDir(t)
	repo, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	goDirs, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	goCache, modCache, _ := strings.Cut(strings.TrimSpace(string(goDirs)), "\n")
	testscript.Run(t, testscript.Params{
		Dir: dir, RequireExplicitExec: true, RequireUniqueNames: true,
		Setup: func(script *testscript.Env) error {
			script.Vars = append(script.Vars, "CAVESSON_CACHE_DIR="+cache, "REPO="+repo,
				"GOCACHE="+goCache, "GOMODCACHE="+modCache, "GOPROXY=off", "GOFLAGS=-buildvcs=false")
			script.Vars = append(script.Vars, env...)
			return nil
		},
		Cmds: scriptCommands,
	})
}

var scriptCommands = map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "unpack": unpack}

// sharedCacheDir returns a cache that outlives the tests, so that a harness is not built and compiled again in each one.
func sharedCacheDir(t testing.TB) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(cache, "cavesson-test")
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err, status = nil, exit.ExitCode()
	}
	if err != nil || strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d (%v), want %s", status, err, args[0])
	}
}
