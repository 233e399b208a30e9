package probe

import (
	"io"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAControlDoesNotWaitForAKilledProbe(t *testing.T) {
	path := filepath.Join(t.TempDir(), pipeFile)
	if err := unix.Mkfifo(path, 0o644); err != nil {
		t.Fatal(err)
	}
	pipe, err := openWithoutWaiting(path)
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	if data, err := io.ReadAll(pipe); len(data) > 0 || err != nil {
		t.Errorf("got %q, %v", data, err)
	}
}
