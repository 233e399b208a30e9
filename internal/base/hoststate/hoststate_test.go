package hoststate

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestTheHostsStateFollowsItsPrograms(t *testing.T) {
	dir := t.TempDir()
	patterns, program := []string{dir + "/*"}, filepath.Join(dir, "make")
	seen := []string{ofFiles(patterns)}
	for i, change := range []func() error{
		func() error { return os.WriteFile(program, []byte("works"), 0o755) },
		func() error { return os.WriteFile(program, []byte("fails in silence"), 0o755) },
		func() error { return os.Chmod(program, 0o644) },
	} {
		if err := change(); err != nil {
			t.Fatal(err)
		}
		state := ofFiles(patterns)
		if slices.Contains(seen, state) || state != ofFiles(patterns) {
			t.Errorf("after change %d, the state is an earlier one, or is not steady", i)
		}
		seen = append(seen, state)
	}
}

func BenchmarkPrograms(b *testing.B) {
	for b.Loop() {
		Programs()
	}
}
