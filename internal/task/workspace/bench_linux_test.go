package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// BenchmarkRoundTrip captures, loads and applies a change set of one-byte files, a hundred to a folder.
func BenchmarkRoundTrip(b *testing.B) {
	for _, tree := range []int{20_000, 200_000} {
		b.Run(fmt.Sprint(tree), func(b *testing.B) {
			work := tempDir(b)
			for i := range tree {
				dir := filepath.Join(work, "node_modules", fmt.Sprint(i/100))
				must(b, os.MkdirAll(dir, 0o755))
				must(b, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".js")), []byte("x"), 0o644))
			}
			for b.Loop() {
				out, rebuilt := tempDir(b), tempDir(b)
				_, err := Capture(bg, work, nil, Options{}, out)
				must(b, err)
				c, err := Load(out)
				must(b, err)
				must(b, c.Apply(bg, rebuilt))
				b.StopTimer()
				must(b, files.RemoveAll(out))
				must(b, files.RemoveAll(rebuilt))
				b.StartTimer()
			}
		})
	}
}
