package build

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
)

// BenchmarkFirstHook times the way from a Go source file to the end of its first hook call.
func BenchmarkFirstHook(b *testing.B) {
	builder, path := testBuilder(b), filepath.Join(b.TempDir(), "mine.go")
	call := func(b *testing.B, text string) {
		if err := os.WriteFile(path, []byte(mainGo("", fmt.Sprintf("const text = %q", text))), 0o644); err != nil {
			b.Fatal(err)
		}
		h, err := builder.Load(b.Context(), path)
		if err != nil {
			b.Fatal(err)
		}
		defer h.Close()
		instance, err := h.Start(nil)
		if err != nil {
			b.Fatal(err)
		}
		defer instance.Close()
		if _, err := instance.Call(b.Context(), &abi.Event{Hook: abi.HookStop, Stop: &abi.Stop{}}); err != nil {
			b.Fatal(err)
		}
	}
	call(b, "same")
	for name, text := range map[string]func() string{"changed": rand.Text, "unchanged": func() string { return "same" }} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				call(b, text())
			}
		})
	}
}
