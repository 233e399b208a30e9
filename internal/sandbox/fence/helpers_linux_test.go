package fence

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// testBackend names the back end under test. It comes from the environment, so that the test roles inherit it.
var testBackend = cmp.Or(os.Getenv(backendVariable), Native)

const backendVariable = "FENCE_TEST_BACKEND"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t testing.TB, spec Spec) *Fence {
	t.Helper()
	spec.Backend = testBackend
	f, err := Start(t.Context(), spec)
	must(t, err)
	t.Cleanup(func() { must(t, f.Close()) })
	return f
}

// outcome is what a shell script printed, and its status.
type outcome struct {
	output string
	exit   int
}

func shell(script string, args ...string) []string {
	return append([]string{"sh", "-c", script, "sh"}, args...)
}

func run(t testing.TB, f *Fence, c Command) outcome {
	t.Helper()
	var out bytes.Buffer
	c.Stdout, c.Stderr = &out, &out
	exit, err := f.Run(t.Context(), c)
	must(t, err)
	return outcome{strings.TrimSpace(out.String()), exit}
}

func inside(t testing.TB, f *Fence, script string, args ...string) outcome {
	t.Helper()
	return run(t, f, Command{Args: shell(script, args...)})
}

// outside runs a control: the same script with no fence.
func outside(t testing.TB, script string, args ...string) outcome {
	t.Helper()
	return outcomeOf(t, exec.Command("sh", shell(script, args...)[1:]...))
}

func (o outcome) prints(t testing.TB, want string) {
	t.Helper()
	if o != (outcome{want, 0}) {
		t.Errorf("got %q and status %d, want %q and 0", o.output, o.exit, want)
	}
}

func (o outcome) fails(t testing.TB, because string) {
	t.Helper()
	if o.exit == 0 || !strings.Contains(o.output, because) {
		t.Errorf("got %q and status %d, want a failure with %q", o.output, o.exit, because)
	}
}

// folder makes a private folder with files, given as pairs of name and content.
func folder(t testing.TB, pairs ...string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for i := 0; i < len(pairs); i += 2 {
		path := filepath.Join(dir, pairs[i])
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(pairs[i+1]), 0o644))
	}
	return dir
}

// workspace returns a Spec whose /app is a new folder, and that folder.
func workspace(t testing.TB, pairs ...string) (Spec, string) {
	t.Helper()
	dir := folder(t, pairs...)
	must(t, Give(dir))
	return Spec{Dir: "/app", Mounts: []Mount{{Source: dir, Target: "/app", Writable: true}}}, dir
}

// refused checks that Start fails, and why.
func refused(t *testing.T, spec Spec, because string) {
	t.Helper()
	spec.Backend = testBackend
	f, err := Start(t.Context(), spec)
	if err == nil {
		must(t, f.Close())
	}
	if err == nil || !strings.Contains(err.Error(), because) {
		t.Errorf("Start returned %v, want an error with %q", err, because)
	}
}

// onWrite is a writer that calls itself.
type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}
