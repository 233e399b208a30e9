package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/harness/language"
)

func testBuilder(t testing.TB) *Builder {
	dir, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	return &Builder{CacheDir: filepath.Join(dir, "cavesson-test")}
}

// folder writes a harness from pairs of a path and its content. A file of its own keeps it out of the cache.
func folder(t *testing.T, pairs ...string) string {
	dir := filepath.Join(t.TempDir(), "mine")
	files := files.Tree{"unique.txt": []byte(dir)}
	for i := 0; i < len(pairs); i += 2 {
		files[pairs[i]] = []byte(pairs[i+1])
	}
	if err := files.Write(dir); err != nil {
		t.Fatal(err)
	}
	return dir
}

func mainGo(imports, declarations string) string {
	return fmt.Sprintf("package main\nimport (\n\"github.com/cavesson-dev/cavesson/guest-sdk/harness\"\n%s\n)\n%s\n"+
		"func init() { harness.OnStop(func(s *harness.Stop) { s.Note(text) }) }\nfunc main() {}\n", imports, declarations)
}

func built(t *testing.T, path string) []byte {
	t.Helper()
	module, err := testBuilder(t).Build(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	return module
}

func wantRefusal(t *testing.T, err error, text string) {
	t.Helper()
	if fault, ok := errors.AsType[*host.Fault](err); !ok || fault.Kind != host.FaultRefused || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a refusal that says %q", err, text)
	}
}

func TestTheSameSourceGivesTheSameModule(t *testing.T) {
	t.Parallel()
	source := mainGo("", `const text = "hello"`)
	dir := folder(t, "main.go", source)
	first := built(t, dir)
	windows := folder(t, "main.go", "\ufeff"+strings.ReplaceAll(source, "\n", "\r\n"), "main_test.go", "broken", ".git/config", "")
	if !bytes.Equal(first, built(t, windows)) || bytes.Contains(first, []byte(dir)) {
		t.Error("the module depends on its folder or its line ends")
	}
	if bytes.Equal(first, built(t, folder(t, "main.go", mainGo("", `const text = "other"`)))) {
		t.Error("another source gave the same module")
	}
}

func TestAHarnessMayHaveFoldersAndEmbeddedFiles(t *testing.T) {
	t.Parallel()
	module := built(t, folder(t,
		"go.mod", "module example.com/mine\ngo 1.99\ntoolchain go1.99.0\nreplace github.com/cavesson-dev/cavesson => /etc\n",
		"main.go", mainGo(`"example.com/mine/words"`, "var text = words.Prompt"),
		"words/words.go", "package words\nimport _ \"embed\"\n//go:embed prompt.md\nvar Prompt string\n",
		"words/prompt.md", "an embedded prompt"))
	if !bytes.Contains(module, []byte("an embedded prompt")) {
		t.Error("the prompt is not in the module")
	}
}

func TestSourceThatDoesNotBuild(t *testing.T) {
	t.Parallel()
	for want, pairs := range map[string][]string{
		"mine: it does not build:\n":     {"main.go", "package main\nfunc main() {"},
		"main.go:6:12: undefined: nope":  {"main.go", mainGo("", "var text = nope")},
		"may import only the standard":   {"main.go", mainGo(`_ "example.com/other"`, "var text string")},
		"its folder holds no source":     {"notes.md", ""},
		"larger than the limit of 16 Mi": {"main.go", strings.Repeat(" ", maxSourceBytes+1)},
	} {
		_, err := testBuilder(t).Build(t.Context(), folder(t, pairs...))
		wantRefusal(t, err, want)
	}
}

func TestABuildCannotReadTheHostsFiles(t *testing.T) {
	t.Parallel()
	secret := filepath.Join(t.TempDir(), "secret.h")
	if err := os.WriteFile(secret, []byte("the_answer_is_42\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	// The assembler quotes what it includes.
	dir := folder(t, "main.go", mainGo("", "var text string"), "steal.s", fmt.Sprintf("#include %q\n", secret))
	control := exec.Command("go", "tool", "asm", "-o", filepath.Join(t.TempDir(), "steal.o"), filepath.Join(dir, "steal.s"))
	if out, _ := control.CombinedOutput(); !bytes.Contains(out, []byte("the_answer_is_42")) {
		t.Fatalf("the control read nothing: %s", out)
	}
	_, err := testBuilder(t).Build(t.Context(), dir)
	wantRefusal(t, err, "secret.h: no such file")
	if strings.Contains(fmt.Sprint(err), "the_answer_is_42") {
		t.Errorf("the build read it: %v", err)
	}

	linked := folder(t, "main.go", mainGo(`_ "embed"`, "//go:embed secret.txt\nvar text string"))
	if err := os.Symlink(secret, filepath.Join(linked, "secret.txt")); err != nil {
		t.Fatal(err)
	}
	_, err = testBuilder(t).Build(t.Context(), linked)
	wantRefusal(t, err, `"secret.txt" is a link`)
}

func TestABuildCannotChangeWhatOtherBuildsUse(t *testing.T) {
	t.Parallel()
	b := testBuilder(t)
	src, _, err := readHarness(folder(t, "main.go", mainGo("", "var text string")))
	if err != nil {
		t.Fatal(err)
	}
	r, err := language.OfFolder(src.Files).(language.Compiled).Recipe(t.Context(), src, digest.File)
	if err != nil {
		t.Fatal(err)
	}
	r.Compile.Text = `for dir in /prebuilt /toolchain /src/sdk /tmp; do test -d $dir && touch $dir/planted && echo $dir; done; true`
	// /tmp is the build's own folder, and serves as the control.
	if writable, err := b.compile(t.Context(), "mine", r); string(writable) != "/tmp\n" {
		t.Errorf("a build can write to %q (%v)", writable, err)
	}
}

func TestADamagedPrebuiltFolderIsMadeAgain(t *testing.T) {
	t.Parallel()
	var progress strings.Builder
	b := &Builder{CacheDir: t.TempDir(), Progress: &progress}
	made := func() int { return strings.Count(progress.String(), "Compiling a library") }
	script := func(text string) language.Script {
		return language.Script{Text: text, Dir: "/src", Files: files.Tree{"empty": nil}}
	}
	build := func(text string) error {
		_, err := b.compile(t.Context(), "mine", &language.Recipe{
			Key: "key", Prebuild: script("echo whole > /prebuilt/library"), Libraries: "a library",
			Compile: script(text), Hint: func(string) string { return "" },
		})
		return err
	}
	wantRefusal(t, build("false"), "does not build")
	if made() != 1 {
		t.Errorf("a harness's own failure made the folder %d times", made())
	}
	if err := os.WriteFile(filepath.Join(b.CacheDir, "prebuilt/key/library"), []byte("damaged"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := build("grep -q whole /prebuilt/library"); err != nil || made() != 2 {
		t.Errorf("made %d times: %v", made(), err)
	}
}

func TestADamagedStoredModuleIsNotUsed(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "module")
	writeEntry(path, []byte("module"))
	if string(readEntry(path)) != "module" {
		t.Fatal("the control was not stored")
	}
	if err := os.Truncate(path, 35); err != nil || readEntry(path) != nil {
		t.Errorf("a truncated entry was used (%v)", err)
	}
}

func TestTheCompilerIsHeldToItsLimits(t *testing.T) {
	t.Parallel()
	module := built(t, folder(t, "main.go", mainGo("", "var text string")))
	compile := func(limits childLimits) (cached int, err error) {
		c := host.Config{Name: "mine", CacheDir: filepath.Join(t.TempDir(), "cache")}
		err = compileInChild(context.Background(), c, module, limits)
		entries, _ := filepath.Glob(c.CacheDir + "/wazero-*")
		return len(entries), err
	}
	if cached, err := compile(compileLimits); cached != 1 || err != nil {
		t.Fatalf("the control cached %d modules: %v", cached, err)
	}
	_, err := compile(childLimits{time.Millisecond, compileLimits.Memory})
	wantRefusal(t, err, "mine: it takes more than 1ms to compile")
	_, err = compile(childLimits{compileLimits.Time, 1 << 20})
	wantRefusal(t, err, "mine: it takes more than 1 MiB to compile")
}
