//go:build tools && linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// A rustAuthor uses the built binary in a folder of its own.
type rustAuthor struct {
	*testing.T
	cli, dir string
	env      []string
}

func TestRust(t *testing.T) {
	shared := t.TempDir()
	cli := filepath.Join(shared, "cavesson")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", cli, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for name, test := range map[string]func(rustAuthor){
		"new, check and run": rustAuthor.newCheckRun,
		"mistakes":           rustAuthor.mistakes,
		"includes":           rustAuthor.includes,
		"reproducible":       rustAuthor.reproducible,
		"toolchains":         rustAuthor.toolchains,
	} {
		t.Run(name, func(t *testing.T) {
			test(rustAuthor{t, cli, t.TempDir(), []string{"CAVESSON_CACHE_DIR=" + filepath.Join(shared, "cache")}})
		})
	}
}

// run runs a command, checks whether it succeeds, and checks that its output holds each text in says.
func (a rustAuthor) run(succeeds bool, argv []string, says ...string) string {
	a.Helper()
	cmd := exec.CommandContext(a.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = a.dir, append(os.Environ(), a.env...)
	output, err := cmd.CombinedOutput()
	if (err == nil) != succeeds {
		a.Fatalf("%q ended with %v:\n%s", argv, err, output)
	}
	for _, text := range says {
		if !bytes.Contains(output, []byte(text)) {
			a.Errorf("%q does not say %q:\n%s", argv, text, output)
		}
	}
	return string(output)
}

func (a rustAuthor) cavesson(succeeds bool, args string, says ...string) string {
	a.Helper()
	return a.run(succeeds, append([]string{a.cli}, strings.Fields(args)...), says...)
}

func (a rustAuthor) write(name, text string) {
	a.Helper()
	if err := (files.Tree{name: []byte(text)}).Write(a.dir); err != nil {
		a.Fatal(err)
	}
}

func (a rustAuthor) read(name string) []byte {
	a.Helper()
	data, err := os.ReadFile(filepath.Join(a.dir, name))
	if err != nil {
		a.Fatal(err)
	}
	return data
}

func (a rustAuthor) copyExample(from, to string) {
	a.Helper()
	if err := os.CopyFS(filepath.Join(a.dir, to), os.DirFS("../../examples/"+from)); err != nil {
		a.Fatal(err)
	}
}

// rustStart returns a harness whose start hook, on line 4, is body.
func rustStart(body string) string {
	return "cavesson::export!(harness);\nfn harness() -> cavesson::Harness {\ncavesson::Harness::new(()).on_start(|_, start| {\n" + body + "\n})\n}\n"
}

func (a rustAuthor) newCheckRun() {
	a.cavesson(true, "new guard --lang rust", "guard/src/lib.rs")
	a.run(true, strings.Fields("cargo test --offline --manifest-path guard/Cargo.toml --target-dir guard/target"), "2 passed")
	a.cavesson(true, "check guard", "guard passes")

	// The model does the task only once its first stop is refused.
	a.copyExample("tasks/edit-config", "task")
	a.write("model.yaml", `rules:
  - replies:
      - text: Done.
      - bash: sed -i '/^\[database\]/,/^$/ s/^timeout = 30/timeout = 90/' server.ini
      - text: Checked.
`)
	a.cavesson(true, "run --harness none --harness guard --tasks task --model scripted/model.yaml --out run")
	for harness, want := range map[string]float64{"none": 0, "guard": 1} {
		var result struct {
			Status string
			Reward float64
		}
		data := a.read("run/trials/" + harness + "/task/1/result.json")
		if err := json.Unmarshal(data, &result); err != nil || result.Status != "graded" || result.Reward != want {
			a.Errorf("%s should be graded %v (%v): %s", harness, want, err, data)
		}
	}
}

func (a rustAuthor) mistakes() {
	a.write("typo.rs", rustStart("start.apend_system(1);"))
	a.cavesson(false, "check typo.rs", "typo: it does not build", "--> typo.rs:4:7", "append_system")

	a.write("panics/src/lib.rs", "mod part;\n"+rustStart("part::fail()"))
	a.write("panics/src/part.rs", "pub fn fail() {\npanic!(\"at {}\", 2)\n}\n")
	a.cavesson(false, "check panics", "panics: start panicked at src/part.rs:2: at 2")

	a.write("silent.rs", "pub fn harness() {}\n")
	a.cavesson(false, "check silent.rs", "add cavesson::export!")

	a.write("idle.rs", "cavesson::export!(harness);\nfn harness() -> cavesson::Harness { cavesson::Harness::new(()) }\n")
	a.cavesson(false, "check idle.rs", "idle.rs:1: the harness has no hook")

	a.write("needy/src/lib.rs", rustStart("regex::Regex::new(\"\");"))
	a.write("needy/Cargo.toml", "[dependencies]\ncavesson = \"0\"\nregex = \"1\"\n")
	a.write("needy/build.rs", "fn main() {}\n")
	a.cavesson(false, "check needy", `Cargo.toml names ["regex"]`, "build.rs is never run")

	a.write("program/src/main.rs", "fn main() {}\n")
	a.cavesson(false, "check program", "has no src/lib.rs")

	a.write("panics/main.go", "package main\n")
	a.cavesson(false, "check panics", "both Go source and src/lib.rs")
}

func (a rustAuthor) includes() {
	include := func(file string) {
		a.write("h/src/lib.rs", rustStart(fmt.Sprintf("start.append_system(include_str!(%q));", file)))
	}
	a.write("h/my prompt.txt", "from inside")
	include("../my prompt.txt")
	a.cavesson(true, "check h", "from inside")

	a.write("outside.txt", "from outside")
	for _, file := range []string{"../../outside.txt", filepath.Join(a.dir, "outside.txt")} {
		include(file)
		if output := a.cavesson(false, "check h", "couldn't read", "only the harness's own files"); strings.Contains(output, "from outside") {
			a.Errorf("%s was read:\n%s", file, output)
		}
	}
	include("../../../etc/hostname") // this file exists in the fence too
	a.cavesson(false, "check h", "etc/hostname, which is outside the harness")
}

func (a rustAuthor) reproducible() {
	a.copyExample("harnesses/loop-breaker/src", "one/src")
	a.cavesson(true, "build one -o one.wasm")

	// The second build has another folder and cache, and files that would matter if cargo or rustup were used.
	a.copyExample("harnesses/loop-breaker/src", "two/src")
	a.write("two/rust-toolchain.toml", "[toolchain]\npath = \"/nowhere\"\n")
	a.write("two/build.rs", "compile_error!(\"was built\");\n")
	a.write("two/target/large", strings.Repeat("x", 17<<20))
	inside := a
	inside.dir, inside.env = filepath.Join(a.dir, "two"), []string{"CAVESSON_CACHE_DIR=" + a.TempDir(), "RUSTFLAGS=-Copt-level=0"}
	inside.cavesson(true, "build . -o ../two.wasm")

	module := a.read("one.wasm")
	if !bytes.Equal(module, a.read("two.wasm")) {
		a.Error("the same source gave two modules")
	}
	sysroot := strings.TrimSpace(a.run(true, []string{"rustc", "--print=sysroot"}))
	for _, path := range []string{a.dir, sysroot, "/src/harness"} {
		if bytes.Contains(module, []byte(path)) {
			a.Errorf("the module holds %s", path)
		}
	}
}

func (a rustAuthor) toolchains() {
	a.write("h.rs", rustStart(""))
	a.env = append(a.env, "PATH="+filepath.Join(a.dir, "bin"))
	a.cavesson(false, "check h.rs", "needs rustc on PATH")

	// Like rustup's proxy, this one heeds a toolchain file in the folder where it runs.
	a.write("rust-toolchain", "other")
	for version, says := range map[string]string{"1.70.0": "1.85 or later", "1.96.0": "rustup target add wasm32-unknown-unknown"} {
		a.write("bin/rustc", fmt.Sprintf("#!/bin/sh\n[ -e rust-toolchain ] && exit 1\n[ $1 = --version ] && echo rustc %s || echo '%s'\n", version, a.dir))
		if err := os.Chmod(filepath.Join(a.dir, "bin/rustc"), 0o755); err != nil {
			a.Fatal(err)
		}
		a.cavesson(false, "check h.rs", says)
	}
}
