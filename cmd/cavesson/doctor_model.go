package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/modelcheck"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
)

// doctorModelFlags are the flags of doctor --model.
type doctorModelFlags struct {
	settings.Models
	config  string
	timeout time.Duration
}

// modelSettings are the settings that doctor --model shares with run.
var modelSettings = []string{"base-url", "provider", "prices"}

func (f *doctorModelFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.Name, "model", "", "make one small real call to this `model`: PROVIDER/NAME")
	f.List().Only(modelSettings...).Register(flags)
	flags.StringVar(&f.config, "config", "", "a settings `file` to take base-url, provider and prices from")
	flags.DurationVar(&f.timeout, "timeout", 2*time.Minute, "time for the model to answer")
}

// given reports whether any of these flags is on the command line.
func (f *doctorModelFlags) given(flags *pflag.FlagSet) bool {
	return slices.ContainsFunc(append([]string{"model", "config", "timeout"}, modelSettings...), flags.Changed)
}

// diagnoseModel is doctor --model. It makes one real call, and reports how the provider handled it.
func diagnoseModel(cmd *cobra.Command, f *doctorModelFlags, asJSON bool) error {
	if err := requireFlags(cmd, "model"); err != nil {
		return err
	}
	if f.timeout <= 0 {
		return errors.New("--timeout must be more than 0")
	}
	if err := f.List().Only(modelSettings...).FillShared(cmd.Flags(), f.config); err != nil {
		return err
	}
	models, _, err := f.Resolve(false)
	if err != nil {
		return err
	}
	report := modelcheck.Run(cmd.Context(), models[0], f.timeout)
	if err := cmd.Context().Err(); err != nil {
		return failed(err)
	}
	if err := printResult(report, asJSON, printModelReport); err != nil {
		return failed(err)
	}
	if !report.OK {
		return failed(fmt.Errorf("%s: %s; %s", report.Model, text.EscapeLine(report.Problem), report.Advice))
	}
	return nil
}

func printModelReport(r *modelcheck.Report) {
	if len(r.Findings) == 0 {
		return
	}
	fmt.Printf("%s at %s answered in %.1f s.\n", text.EscapeLine(r.Model), text.EscapeLine(r.Address), float64(r.DurationMS)/1000)
	for _, f := range r.Findings {
		fmt.Printf("  %-11s %s%s\n", f.Topic+":", either(f.Warning, "warning: ", ""), text.EscapeLine(f.Text))
	}
	if r.OK {
		fmt.Println("\nAgents can work on this model.")
	}
}
