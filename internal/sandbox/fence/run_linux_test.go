package fence

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"
)

func TestExitStatus(t *testing.T) {
	t.Parallel()
	spec, _ := workspace(t, "plain", "")
	spec.Files = []File{{Path: "/in/script", Data: []byte("#!/no/such\n")}}
	f := start(t, spec)
	for _, tt := range []struct {
		c    Command
		exit int
		says string
	}{
		{Command{Args: shell("exit 7")}, 7, ""},
		{Command{Args: shell("kill -9 $$")}, 137, ""},
		{Command{Args: []string{"no-such"}}, 127, "no-such: not found"},
		{Command{Args: []string{"/in/script"}}, 127, "interpreter"},
		{Command{Args: []string{"true"}, Env: []string{"PATH=/in"}}, 127, "not found"},
		{Command{Args: []string{"./plain"}}, 126, "permission denied"},
		{Command{Args: []string{"true", "a\x00b"}}, 126, "invalid argument"},
		{Command{Args: []string{"true"}, Dir: "missing"}, 126, "cannot enter /app/missing"},
	} {
		if got := run(t, f, tt.c); got.exit != tt.exit || !strings.Contains(got.output, tt.says) {
			t.Errorf("%q: got %+v, want %d and %q", tt.c.Args, got, tt.exit, tt.says)
		}
	}
	if _, err := f.Run(t.Context(), Command{}); err == nil {
		t.Error("an empty command ran")
	}
}

func TestCommandFields(t *testing.T) {
	t.Parallel()
	spec, _ := workspace(t, "sub/f", "")
	run(t, start(t, spec), Command{
		Args: []string{"sh", "-c", `echo $0 $A $HOME $PWD $(env | grep -c ^HOME=)`},
		Name: "other",
		Env:  []string{"A=1", "HOME=/tmp", "A=\xff"},
		Dir:  "sub",
	}).prints(t, "other \xff /tmp /app/sub 1")
}

func TestStreams(t *testing.T) {
	t.Parallel()
	f := start(t, Spec{})
	input := bytes.Repeat([]byte("0123456789"), 300_000)
	var stdout, stderr bytes.Buffer
	_, err := f.Run(t.Context(), Command{
		Args:  shell(`cat /dev/stdin >/dev/stdout; echo e >/dev/stderr`),
		Stdin: bytes.NewReader(input), Stdout: &stdout, Stderr: &stderr,
	})
	must(t, err)
	if !bytes.Equal(stdout.Bytes(), input) || stderr.String() != "e\n" {
		t.Errorf("got %d of %d bytes, and %q", stdout.Len(), len(input), stderr.String())
	}
	inside(t, f, `echo 1; echo 2 >&2; echo 3; cat`).prints(t, "1\n2\n3")
	run(t, f, Command{Args: []string{"true"}, Stdin: bytes.NewReader(input)}).prints(t, "")

	never, w := io.Pipe()
	run(t, f, Command{Args: []string{"true"}, Stdin: never}).prints(t, "")
	must(t, w.Close())
}

func TestBrokenStreams(t *testing.T) {
	t.Parallel()
	f := start(t, Spec{})
	broken := errors.New("broken")
	r, w := io.Pipe()
	must(t, r.CloseWithError(broken))
	for _, c := range []Command{
		{Args: []string{"yes"}, Stdout: w},
		{Args: []string{"cat"}, Stdin: iotest.ErrReader(broken)},
	} {
		if _, err := f.Run(t.Context(), c); !errors.Is(err, broken) {
			t.Errorf("%s: got %v", c.Args, err)
		}
	}
}

func TestOnlyTerminalsArePassed(t *testing.T) {
	t.Parallel()
	f := start(t, Spec{})
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	file, err := os.Create(folder(t) + "/f")
	must(t, err)
	defer closeFiles(terminal, file)
	run(t, f, Command{Args: shell(`test -t 0`), Stdin: terminal}).prints(t, "")
	run(t, f, Command{Args: shell(`test -p /dev/stdin`), Stdin: file}).prints(t, "")
	inside(t, f, `exec 3<>/dev/ptmx; ls /dev/pts`).prints(t, "0\nptmx")
}

func TestBackgroundProcessGoesOn(t *testing.T) {
	t.Parallel()
	f := start(t, Spec{})
	var out bytes.Buffer
	_, err := f.Run(t.Context(), Command{
		Args:   shell(`mkfifo go done; (cat go; head -c 1000000 /dev/zero; echo $? >done) & echo early`),
		Stdout: &out,
	})
	must(t, err)
	inside(t, f, `echo >go; cat done`).prints(t, "0")
	if out.String() != "early\n" {
		t.Errorf("got %d bytes, want only the early ones", out.Len())
	}
}

func TestBackgroundFloodDoesNotHoldRun(t *testing.T) {
	t.Parallel()
	_, err := start(t, Spec{}).Run(t.Context(), Command{Args: shell(`yes & sleep 0.05`), Stdout: io.Discard})
	must(t, err)
}

func TestCancelKillsTheGroupOnly(t *testing.T) {
	t.Parallel()
	f := start(t, Spec{})
	inside(t, f, `sleep 600 & echo $! >bystander`).prints(t, "")
	cause := errors.New("out of time")
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	_, err := f.Run(ctx, Command{Args: shell(`sleep 600 & echo $! >child; echo; wait`), Stdout: onWrite(func() { cancel(cause) })})
	if !errors.Is(err, cause) {
		t.Errorf("Run returned %v", err)
	}
	// The orphan's entry goes only once it has been reaped.
	inside(t, f, `while [ -e /proc/$(cat child) ]; do sleep 0.01; done; kill -0 $(cat bystander)`).prints(t, "")
	if _, err := Start(ctx, Spec{}); !errors.Is(err, cause) {
		t.Errorf("Start returned %v", err)
	}
}

func TestConcurrentRuns(t *testing.T) {
	t.Parallel()
	f := start(t, Spec{})
	var wg sync.WaitGroup
	for i := range 100 {
		wg.Go(func() {
			var out bytes.Buffer
			exit, err := f.Run(t.Context(), Command{Args: shell(`printf $1; exit $1`, fmt.Sprint(i)), Stdout: &out})
			if err != nil || exit != i || out.String() != fmt.Sprint(i) {
				t.Errorf("command %d: got %q, %d and %v", i, out.String(), exit, err)
			}
		})
	}
	wg.Wait()
}

func BenchmarkStart(b *testing.B) {
	spec, _ := workspace(b)
	spec.Backend, spec.Gateway, spec.Self = testBackend, true, true
	for b.Loop() {
		f, err := Start(b.Context(), spec)
		must(b, err)
		run(b, f, Command{Args: []string{"true"}}).prints(b, "")
		must(b, f.Close())
	}
}

func BenchmarkRun(b *testing.B) {
	f := start(b, Spec{})
	for b.Loop() {
		run(b, f, Command{Args: []string{"true"}}).prints(b, "")
	}
}
