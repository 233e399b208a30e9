// Package report writes a run as static HTML that works from file://. Its statistics are those of package compare. Files
// are named by number, and all text passes through html/template, so nothing from a run can become markup or a path.
package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

// Options say what to report, and where.
type Options struct {
	Run, Out string
	Baseline string
	// Public leaves out all that quotes an agent, a harness or a task, all digests, and the host's paths.
	Public bool
}

// A Report is ready to be written.
type Report struct {
	Options
	run      *runfolder.Folder
	analysis *compare.Analysis
	// evolution is set in place of run, and analysis then holds only the verdict.
	evolution *evolution.State
	folder    *folder
	// mask hides the host's paths in a public report.
	mask func(string) string
	results
}

// A Summary says what was written.
type Summary struct {
	Index   string `json:"index"`
	Public  bool   `json:"public"`
	Trials  int    `json:"trials"`
	Files   int    `json:"files"`
	Bytes   int64  `json:"bytes"`
	Verdict string `json:"verdict"`
	Notice  string `json:"notice,omitempty"`
}

// Prepare reads the run and checks the options. It changes nothing, so a refusal leaves an earlier report as it is.
func Prepare(o Options) (_ *Report, err error) {
	r := &Report{Options: o, mask: func(s string) string { return s }}
	if r.evolution, err = evolution.Read(o.Run); err != nil {
		return nil, err
	}
	if r.evolution != nil {
		return r, r.prepareEvolution()
	}
	if r.run, err = runfolder.Open(o.Run); err != nil {
		return nil, err
	}
	if r.folder, err = chooseFolder(o.Out, o.Run); err != nil {
		return nil, err
	}
	table, err := compare.Load(o.Run)
	if err != nil {
		return nil, err
	}
	if r.analysis, err = table.Analyze(compare.Options{Baseline: o.Baseline}); err != nil {
		return nil, err
	}
	if o.Public {
		r.mask = maskPaths(&r.run.Record)
	}
	return r, r.gather()
}

// Write replaces any earlier report. The front page comes last, so a report that has one is whole.
func (r *Report) Write(ctx context.Context) (Summary, error) {
	err := r.folder.open()
	if err == nil {
		err = errors.Join(r.write(ctx), r.folder.list.Close())
	}
	if err != nil {
		return Summary{}, fmt.Errorf("writing the report in %s: %w", r.Out, err)
	}
	a := r.analysis
	return Summary{filepath.Join(r.Out, "index.html"), r.Public, len(r.trials), r.folder.files, r.folder.bytes, r.mask(a.Verdict), a.Notice}, nil
}

func (r *Report) write(ctx context.Context) error {
	if err := r.asset("style.css"); err != nil {
		return err
	}
	if r.evolution != nil {
		return r.evolutionPages(ctx)
	}
	if !r.Public {
		if err := r.trialPages(ctx); err != nil {
			return err
		}
	}
	if err := each(ctx, len(r.byTask), r.taskPages); err != nil {
		return err
	}
	return r.frontPages()
}

// each calls do for 0 to n-1 on every core, until one call fails.
func each(ctx context.Context, n int, do func(int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < n && running.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
	}
	return cmp.Or(group.Wait(), context.Cause(ctx))
}
