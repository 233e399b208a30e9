package files

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

// BenchmarkSync times only the sync of so many small files that have just been written.
func BenchmarkSync(b *testing.B) {
	for _, files := range []int{10, 200_000} {
		b.Run(strconv.Itoa(files), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				dir := b.TempDir()
				for i := range files {
					if err := os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), []byte("text"), 0o644); err != nil {
						b.Fatal(err)
					}
				}
				b.StartTimer()
				if err := Sync(dir); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
