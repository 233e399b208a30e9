package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/cache"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/harness/language"
)

func buildCommand() *cobra.Command {
	var out string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "build HARNESS -o FILE.wasm",
		Short:   "Compile a harness, offline and in a fence, and check that it loads",
		Example: "  cavesson build guard -o guard.wasm",
		Args:    exactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := requireFlags(cmd, "out"); err != nil {
				return err
			}
			if language.OfFile(out) != nil {
				return fmt.Errorf("-o %s names a source file; end the name in .wasm", out)
			}
			builder, err := newBuilder("")
			if err != nil {
				return err
			}
			h, err := builder.Load(cmd.Context(), args[0])
			if err != nil {
				return failed(err)
			}
			defer h.Close()
			if err := os.WriteFile(out, h.Wasm, 0o644); err != nil {
				return failed(err)
			}
			if asJSON {
				return failed(printJSON(map[string]any{"harness": h.Name(), "harness_digest": h.Digest(), "file": out, "bytes": len(h.Wasm)}))
			}
			fmt.Printf("Wrote %s: %d bytes, %s\n", text.EscapeLine(out), len(h.Wasm), h.Digest())
			return nil
		},
	}
	cmd.Flags().StringVarP(&out, "out", "o", "", "the `file` to write")
	jsonFlag(cmd, &asJSON)
	return cmd
}

// newBuilder returns a harness builder on the user's cache, and keeps `cache prune` away from that cache until this process ends.
func newBuilder(engine string) (build.Builder, error) {
	if err := host.CheckEngine(engine); err != nil {
		return build.Builder{}, err
	}
	dir, err := build.DefaultCacheDir()
	if err != nil {
		return build.Builder{}, err
	}
	// Ignore a failure to lock the cache: the command may never use it, and any real use reports the error.
	_ = cache.Hold(context.Background(), dir)
	return build.Builder{CacheDir: dir, Engine: engine, Progress: os.Stderr}, nil
}
