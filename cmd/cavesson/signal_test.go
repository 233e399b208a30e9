package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

func TestAnInterruptEndsWithStatus130(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		cmd := exec.Command("cavesson", "fence", "--", "sh", "-c", "echo started; sleep 600")
		out, err := cmd.StdoutPipe()
		if err != nil {
			t.Fatal(err)
		}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		if line, _ := bufio.NewReader(out).ReadString('\n'); line != "started\n" {
			t.Errorf("got %q", line)
		}
		_ = cmd.Process.Signal(signal)
		_, _ = io.Copy(io.Discard, out)
		_ = cmd.Wait() // the status is read below
		if cmd.ProcessState.ExitCode() != exitInterrupted {
			t.Errorf("after %v: %v", signal, cmd.ProcessState)
		}
	}
}
