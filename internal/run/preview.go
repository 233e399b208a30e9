package run

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// A Preview is what --dry-run prints. It is made before anything is built, so a harness that is given as source has no digest.
type Preview struct {
	runfolder.Record
	Planned int `json:"planned"`
	// Trials lists the trials that would run, in order. With --race only some of them run, in a different order.
	Trials []PlannedTrial `json:"trials"`
	// Estimate is the expected spend, or nil if there is no earlier run to base it on.
	Estimate *Estimate `json:"estimate,omitempty"`
}

// A PlannedTrial identifies a trial that has yet to run, with the same fields as its result will have.
type PlannedTrial struct {
	Harness string `json:"harness"`
	Task    string `json:"task"`
	Rep     int    `json:"rep"`
}

// NewPreview makes a dry run's read-only checks. It estimates the cost from the run folder earlier, or else from any run in o.Out.
// Only an estimate of what the candidates would share builds their harnesses.
func NewPreview(ctx context.Context, o Options, earlier string) (*Preview, error) {
	p := newPlan(o)
	if earlier == "" && o.Out != "" && runfolder.HoldsRun(o.Out) {
		earlier = o.Out
	}
	if o.Out != "" && (o.Resume || earlier != o.Out) {
		if err := p.checkOut(); err != nil {
			return nil, err
		}
	}
	if err := inOrder(p.readOnlyChecks, p.findHarnesses, p.checkResume); err != nil {
		return nil, err
	}
	v := &Preview{Record: p.record(), Planned: p.Trials(), Trials: []PlannedTrial{}}
	v.CreatedAt = time.Time{}
	left, err := p.cellsLeft(&v.Record)
	if err != nil {
		return nil, err
	}
	for _, c := range left {
		v.Trials = append(v.Trials, PlannedTrial{p.candidates[c.Candidate].Label, p.tasks[c.Task].Name, c.Rep})
	}
	if earlier != "" {
		v.Estimate, err = p.estimate(ctx, earlier, left)
	}
	return v, err
}

// cellsLeft returns the trials that have no reward yet, and that no race has ruled out.
func (p *Plan) cellsLeft(record *runfolder.Record) (left []cell, err error) {
	if p.earlier == nil {
		return slices.Collect(p.cells()), nil
	}
	course := new(runfolder.Course)
	if p.Race {
		if course, err = p.earlier.CourseOf(record); err != nil {
			return nil, err
		}
	}
	for c := range p.cells() {
		label := p.candidates[c.Candidate].Label
		if course.Over || course.Dropped[label] || p.Race && course.Skips(c) {
			continue
		}
		r, err := p.earlier.Result(label, p.tasks[c.Task].Name, c.Rep)
		if err != nil {
			return nil, err
		}
		if r == nil || r.Status == trial.Error {
			left = append(left, c)
		}
	}
	return left, nil
}

// findHarnesses checks that each harness exists, and identifies those that need no build.
func (p *Plan) findHarnesses() error {
	for _, h := range p.harnesses {
		if _, err := os.Stat(h.path); err != nil && h.path != runfolder.Bare {
			return fmt.Errorf("there is no harness at %s; name a folder, a source file or a .wasm, or none", h.path)
		}
		if filepath.Ext(h.path) == ".wasm" {
			h.digest = build.Digest(h.path) // a real run reports a file that cannot be read
		}
	}
	return nil
}
