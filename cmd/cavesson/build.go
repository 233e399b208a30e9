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
	"github.com/cavesson-dev/cavesson/internal/harness/python"
	"github.com/cavesson-dev/cavesson/internal/task/image"
)

func buildCommand() *cobra.Command {
	var out string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "build HARNESS -o FILE.wasm",
		Short:   "Make one module of a harness, offline, and check that it loads",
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
			module := h.Whole()
			if err := os.WriteFile(out, module, 0o644); err != nil {
				return failed(err)
			}
			if asJSON {
				return failed(printJSON(map[string]any{"harness": h.Name(), "harness_digest": h.Digest(), "file": out, "bytes": len(module)}))
			}
			fmt.Printf("Wrote %s: %d bytes, %s\n", text.EscapeLine(out), len(module), h.Digest())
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
	show := imageProgress(os.Stderr, canRedraw(os.Stderr))
	download := func(verb string, done, total int64, finished bool) {
		show(image.Progress{Verb: verb, Name: "Python " + python.Version, Done: done, Total: total, Finished: finished})
	}
	return build.Builder{CacheDir: dir, Engine: engine, Progress: os.Stderr, Download: download}, nil
}
