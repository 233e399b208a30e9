package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/harness/harnesscheck"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
)

// A checkReport is what `check --json` prints.
type checkReport struct {
	Harness  string              `json:"harness"`
	Digest   string              `json:"harness_digest,omitempty"`
	OK       bool                `json:"ok"`
	Reason   string              `json:"reason,omitempty"`
	Fault    *host.Fault         `json:"fault,omitempty"`
	Manifest *abi.Manifest       `json:"manifest,omitempty"`
	Calls    []harnesscheck.Call `json:"calls,omitempty"`
}

func checkCommand() *cobra.Command {
	var engine string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "check HARNESS",
		Short:   "Build a harness and fire each of its hooks on sample events; spends nothing",
		Example: "  cavesson check examples/harnesses/clip",
		Args:    exactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			builder, err := newBuilder(engine)
			if err != nil {
				return err
			}
			r := checkReport{Harness: build.Name(args[0])}
			problem := r.check(cmd.Context(), &builder, args[0])
			r.OK = problem == nil
			if problem != nil {
				r.Reason = problem.Error()
				r.Fault, _ = errors.AsType[*host.Fault](problem)
			}
			if err := printResult(r, asJSON, printCheck); err != nil {
				return failed(err)
			}
			return failed(problem)
		},
	}
	settings.List{settings.Engine(&engine)}.Register(cmd.Flags())
	jsonFlag(cmd, &asJSON)
	return cmd
}

// check builds the harness at path and fires its hooks. It fills in r as far as it gets.
func (r *checkReport) check(ctx context.Context, builder *build.Builder, path string) error {
	h, err := builder.Load(ctx, path)
	if err != nil {
		return err
	}
	defer h.Close()
	r.Digest, r.Manifest = h.Digest(), h.Manifest()
	memory, err := build.Memory(path)
	if err != nil {
		return err
	}
	r.Calls, err = harnesscheck.RunWith(ctx, h.Module, memory)
	return err
}

func printCheck(r checkReport) {
	for _, c := range r.Calls {
		fmt.Printf("%v, on %s (%d fuel)\n", c.Hook, text.EscapeLine(c.Sample), c.Fuel)
		if len(c.Effects) > 0 {
			fmt.Printf("  effects:  %s\n", shortLine(fmt.Sprint(c.Effects)))
		}
		if c.Decision != nil && c.Log != "" {
			fmt.Printf("  printed:  %s\n", shortLine(strings.TrimSpace(c.Log)))
		}
		if c.Decision != nil {
			fmt.Printf("  decision: %s\n", shortJSON(c.Decision))
		}
	}
	if !r.OK {
		return
	}
	fmt.Printf("\n%s passes.", text.EscapeLine(r.Harness))
	if effects := r.Manifest.Effects; len(effects) > 0 {
		fmt.Printf(" Run it with --grant %s.", strings.ReplaceAll(strings.Trim(fmt.Sprint(effects), "[]"), " ", ","))
	}
	fmt.Println()
}
