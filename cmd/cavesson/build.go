package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/cache"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
)

func newBuilder(engine string) (build.Builder, error) {
	if err := host.CheckEngine(engine); err != nil {
		return build.Builder{}, err
	}
	dir, err := build.DefaultCacheDir()
	if err == nil {
		_ = cache.Hold(context.Background(), dir) // whatever needs a cache that cannot be made says so
	}
	return build.Builder{CacheDir: dir, Engine: engine, Progress: os.Stderr}, err
}

func buildCommand() *cobra.Command {
	var out string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "build HARNESS -o FILE.wasm",
		Short:   "Compile a harness, offline and in a fence, and check that it loads",
		Example: "  cavesson build guard -o guard.wasm",
		Args:    arguments(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := require(cmd, "out"); err != nil {
				return err
			}
			if filepath.Ext(out) == ".go" || filepath.Ext(out) == ".rs" {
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
