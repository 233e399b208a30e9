// Package report writes a run, the calls of eval or an evolution as static HTML that works from file://, with the statistics of
// package compare. Files are named by number, and all text passes through html/template, so nothing from a run can become markup or a path.
package report

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// Options say what to report, and where.
type Options struct {
	Run, Out string
	Baseline string
	// Split chooses among the runs in a folder of eval, as [compare.Selection.Split] does.
	Split string
	// Public leaves out digests, the host's paths, and everything that quotes an agent, a harness or a task.
	Public bool
}

// A Report has been prepared, and is ready to be written.
type Report struct {
	Options
	run      *runfolder.Record
	stored   storedTrials
	analysis *compare.Analysis
	// evolution is set, and run is nil, in the report of an evolution. analysis then holds only the verdict and the notice.
	evolution *evolution.State
	// parts are the reports on an evolution's trials. Each is written to the subfolder that its own field subfolder names.
	parts     []*Report
	subfolder string
	folder    *outFolder
	// mask replaces the host's paths in a text if the report is public, and otherwise returns the text unchanged.
	mask func(string) string
	results
	board boardView // The first page of the leaderboard, once it has been written.
}

// storedTrials are those of one run, or of a [compare.Pool].
type storedTrials interface {
	Results() iter.Seq2[*trial.Result, error]
	TrialDir(label, task string, rep int) string
	PaidForControls(label string) (budget.Usage, error)
	Planned() int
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
	table, err := load(o.Run, o.Split)
	if err != nil {
		return nil, err
	}
	if r.folder, err = chooseFolder(o.Out, o.Run); err != nil {
		return nil, err
	}
	return r, r.prepareTrials(table)
}

func load(dir, split string) (*compare.Table, error) {
	if compare.HoldsRuns(dir) {
		return compare.LoadFolder(dir, compare.Selection{Split: split})
	}
	if _, err := runfolder.Open(dir); err != nil { // compare.Load would also take a CSV file.
		return nil, err
	}
	if split != "" {
		return nil, errors.New("--split chooses among the runs in a folder of eval; leave it out")
	}
	return compare.Load(dir)
}

// prepareTrials analyzes a table that was read from a pool or from r.Run, and indexes its trials.
func (r *Report) prepareTrials(table *compare.Table) (err error) {
	if r.analysis, err = table.Analyze(compare.Options{Baseline: r.Baseline}); err != nil {
		return err
	}
	if pool := table.Pool(); pool != nil {
		r.run, r.stored = &pool.Record, pool
	} else {
		run, err := runfolder.Open(r.Run)
		if err != nil {
			return err
		}
		r.run, r.stored = &run.Record, run
	}
	if r.Public {
		r.mask = maskPaths(r.run)
	}
	return r.loadResults()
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
	trials := len(r.trials)
	for _, part := range r.parts {
		trials += len(part.trials)
	}
	return Summary{
		Index: filepath.Join(r.Out, "index.html"), Public: r.Public, Trials: trials, Files: r.folder.files, Bytes: r.folder.bytes,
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
