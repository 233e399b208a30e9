package fence

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// stubborn starts a process that ignores polite signals and whose command line
// holds the marker, then prints a line.
func stubborn(marker string) string {
	return `trap '' HUP TERM PIPE; (sleep 60; : ` + marker + `) & echo up`
}

// marked counts the host's processes whose command lines hold the marker.
func marked(marker string) (n int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); bytes.Contains(line, []byte(marker)) {
			n++
		}
	}
	return n
}

func TestCloseLeavesNoSurvivor(t *testing.T) {
	t.Parallel()
	marker := rand.Text()
	f := start(t, Spec{Gateway: true})
	inside(t, f, stubborn(marker)).prints(t, "up")
	if marked(marker) == 0 {
		t.Error("the control is not running")
	}
	must(t, f.Close())
	if n := marked(marker); n != 0 {
		t.Errorf("%d processes survived", n)
	}
	if _, err := f.Listener().Accept(); err == nil {
		t.Error("the listener is still open")
	}
}

func TestEndedFence(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*Fence){
		"closed": func(f *Fence) { _ = f.Close() },
		"killed": func(f *Fence) { _ = f.first.Load().Kill() },
	} {
		f := start(t, Spec{})
		for _, when := range []string{"during", "before"} {
			_, err := f.Run(t.Context(), Command{Args: shell(`echo; sleep 600`), Stdout: onWrite(func() { end(f) })})
			if !errors.Is(err, ErrClosed) {
				t.Errorf("%s %s a command: got %v", name, when, err)
			}
		}
	}
}

func TestControlSocketAloneEndsTheFence(t *testing.T) {
	t.Parallel()
	f := start(t, Spec{})
	inside(t, f, stubborn("")).prints(t, "up")
	closeFiles(f.control)
	<-f.ended
}

// kills grows under the build tag "tools".
var kills = 20

func TestKilledLauncherLeavesNoSurvivor(t *testing.T) {
	t.Parallel()
	marker := rand.Text()
	random := mathrand.New(mathrand.NewPCG(1, 2))
	window := 20 * time.Millisecond // about twice what a start takes
	if testBackend == Bwrap {
		window *= 3
	}
	for range kills {
		killLauncher(t, marker, func(*bufio.Scanner) { time.Sleep(time.Duration(random.Int64N(int64(window)))) })
	}
	killLauncher(t, marker, func(lines *bufio.Scanner) {
		lines.Scan()
		if lines.Text() != "up" || marked(marker) < 2 {
			t.Errorf("the control is not running: %s", lines.Text())
		}
	})
	// The kernel kills the rest just after a first process closes its files.
	for deadline := time.Now().Add(patience); marked(marker) > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a command survived")
		}
	}
}

// patience is far more than dying takes, and less than a survivor would live.
const patience = 30 * time.Second

// killLauncher kills a launcher when wait returns, and sees its first process go.
func killLauncher(t *testing.T, marker string, wait func(*bufio.Scanner)) {
	t.Helper()
	// Both inherit this pipe, which therefore ends when both have.
	alive, held, err := os.Pipe()
	must(t, err)
	defer closeFiles(alive)
	launcher := roleCommand("role-launch", stubborn(marker)+"; wait")
	launcher.ExtraFiles = append(make([]*os.File, 50), held)
	stdout, err := launcher.StdoutPipe()
	must(t, err)
	must(t, launcher.Start())
	closeFiles(held)

	lines := bufio.NewScanner(stdout)
	lines.Scan()
	wait(lines)
	must(t, launcher.Process.Kill())
	_ = launcher.Wait()
	must(t, alive.SetReadDeadline(time.Now().Add(patience)))
	if _, err := io.ReadAll(alive); err != nil {
		t.Fatal("a first process survived:", err)
	}
}

func TestNothingLeaks(t *testing.T) {
	spec, _ := workspace(t)
	spec.Gateway, spec.Self = true, true
	cycle := func() int {
		f := start(t, spec)
		run(t, f, Command{Args: shell(`sleep 600 &`), Stdin: new(bytes.Buffer)}).prints(t, "")
		must(t, f.Close())
		refused(t, Spec{Self: true, Files: []File{{Path: "/tmp"}}}, "a file is needed")
		open, err := os.ReadDir("/proc/self/fd")
		must(t, err)
		return len(open)
	}
	const cycles = 20
	before, after := cycle(), 0
	for range cycles {
		after = cycle()
	}
	if after-before >= cycles/2 { // the last pipes may still be closing
		t.Errorf("open descriptors went from %d to %d", before, after)
	}
}
