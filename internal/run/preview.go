package run

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// A Preview is a plan as a dry run shows it. A harness that would have to be built has no digest.
type Preview struct {
	runfolder.Record
	Planned int `json:"planned"`
	// Trials are those that would run, in order. A race runs some of them, in an order of its own.
	Trials []PlannedTrial `json:"trials"`
	// Estimate is nil without an earlier run to go by.
	Estimate *Estimate `json:"estimate,omitempty"`
}

// A PlannedTrial names a trial as its result will.
type PlannedTrial struct {
	Harness string `json:"harness"`
	Task    string `json:"task"`
	Rep     int    `json:"rep"`
}

// NewPreview makes the part of the preflight that only reads, and starts nothing. It estimates the cost from the run in
// earlier or, if that is empty, from any in o.Out.
func NewPreview(o Options, earlier string) (*Preview, error) {
	p := newPlan(o)
	var err error
	if runfolder.HoldsRun(o.Out) && o.Out != "" && earlier == "" {
		earlier = o.Out
	}
	if o.Out != "" && (o.Resume || earlier != o.Out) {
		err = p.checkOut()
	}
	if err != nil {
		return nil, err
	}
	if err := steps(p.outline, p.findHarnesses, p.checkResume); err != nil {
		return nil, err
	}
	v := &Preview{Record: p.record(), Planned: p.Trials(), Trials: []PlannedTrial{}}
	v.CreatedAt = time.Time{}
	course := new(runfolder.Course)
	if p.Race && p.earlier != nil {
		if course, err = p.earlier.CourseOf(&v.Record); err != nil {
			return nil, err
		}
	}
	var left []cell
	for c := range p.cells() {
		t := PlannedTrial{p.candidates[c.Candidate].Label, p.tasks[c.Task].Name, c.Rep}
		if course.Over || course.Dropped[t.Harness] {
			continue
		} else if p.earlier != nil {
			if r, err := p.earlier.Result(t.Harness, t.Task, t.Rep); err != nil {
				return nil, err
			} else if r != nil && r.Status != trial.Error {
				continue
			}
		}
		v.Trials, left = append(v.Trials, t), append(left, c)
	}
	if earlier != "" {
		v.Estimate, err = p.estimate(earlier, left)
	}
	return v, err
}

func (p *Plan) findHarnesses() error {
	for _, h := range p.harnesses {
		if _, err := os.Stat(h.path); err != nil && h.path != runfolder.Bare {
			return fmt.Errorf("there is no harness at %s; name a folder, a source file or a .wasm, or none", h.path)
		} else if filepath.Ext(h.path) == ".wasm" {
			h.digest, _ = digest.File(h.path) // a run says what is wrong with it
		}
	}
	return nil
}
