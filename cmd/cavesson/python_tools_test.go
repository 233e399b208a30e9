//go:build tools

package main

import (
	"os"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/cavesson-dev/cavesson/internal/base/wasm/script"
	"github.com/cavesson-dev/cavesson/internal/harness/python"
)

func init() { scriptCommands["age"] = age }

func TestPythonHarnesses(t *testing.T) {

	transcripts(t, "testdata/python", python.WheelVariable+"="+os.Getenv(python.WheelVariable))
}

// age gives a whole module an interpreter with other bytes, as one from an earlier release has.
func age(ts *testscript.TestScript, _ bool, args []string) {
	s, ok := script.Parse([]byte(ts.ReadFile(args[0])))
	if !ok {
		ts.Fatalf("%s holds no source", args[0])
	}
	const customSection = "\x00\x04\x03old"
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), slices.Concat(s.Interpreter, []byte(customSection), s.Tail()), 0o644))
}
