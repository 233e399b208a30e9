//go:build tools

package loops

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/doctest/offline"
	_ "github.com/cavesson-dev/cavesson/internal/evolve/eval" // imported so that go test reruns these tests when it changes
)

// binVar names the folder that holds cavesson, and is set in the copy of this binary that runs the tests.
const binVar = "CAVESSON_TEST_LOOPS_BIN"

// The tests run in a copy of this process whose only network is loopback, so no Python package can reach another host.
func TestMain(m *testing.M) {
	if os.Getenv(binVar) != "" {
		os.Exit(m.Run())
	}
	if err := runOffline(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runOffline() error {
	if os.Getenv("CAVESSON_TEST_LOOPS") == "" {
		return errors.New("CAVESSON_TEST_LOOPS is not set; run make test-all")
	}
	bin, err := os.MkdirTemp("", "cavesson-loops-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(bin)
	build := exec.Command("go", "build", "-o", filepath.Join(bin, "cavesson"), "../../cmd/cavesson")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building cavesson: %w\n%s", err, output)
	}
	return offline.Rerun(binVar + "=" + bin)
}
