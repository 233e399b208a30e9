// Package report writes a run or an evolution as static HTML that works from file://, with the statistics of package compare.
// Files are named by number, and all text passes through html/template, so nothing from a run can become markup or a path.
package report

import (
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
	// Public leaves out digests, the host's paths, and everything that quotes an agent, a harness or a task.
	Public bool
}

// A Report has been prepared, and is ready to be written.
type Report struct {
	Options
	run      *runfolder.Folder
	analysis *compare.Analysis
	// evolution is set, and run is nil, in the report of an evolution. analysis then holds only the verdict and the notice.
	evolution *evolution.State
	folder    *outFolder
	// mask replaces the host's paths in a text if the report is public, and otherwise returns the text unchanged.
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
	return r, r.loadResults()
}

// Write writes the report, replacing any earlier report. The front page comes last, so its presence marks a complete report.
func (r *Report) Write(ctx context.Context) (Summary, error) {
	err := r.folder.open()
	if err == nil {
		err = errors.Join(r.writePages(ctx), r.folder.list.Close())
	}
	if err != nil {
		return Summary{}, fmt.Errorf("writing the report in %s: %w", r.Out, err)
	}
	return Summary{
		Index: filepath.Join(r.Out, "index.html"), Public: r.Public, Trials: len(r.trials), Files: r.folder.files, Bytes: r.folder.bytes,
		Verdict: r.mask(r.analysis.Verdict), Notice: r.analysis.Notice,
	}, nil
}

func (r *Report) writePages(ctx context.Context) error {
	if err := r.writeAsset("style.css"); err != nil {
		return err
	}
	if r.evolution != nil {
		return r.writeEvolutionPages(ctx)
	}
	if !r.Public {
		if err := r.writeTrialPages(ctx); err != nil {
			return err
		}
	}
	if err := inParallel(ctx, len(r.byTask), r.writeTaskPages); err != nil {
		return err
	}
	return r.writeFrontPage()
}

// inParallel calls do for each number from 0 to n-1, using every core, until a call fails or ctx is cancelled.
func inParallel(ctx context.Context, n int, do func(int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < n && running.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}
