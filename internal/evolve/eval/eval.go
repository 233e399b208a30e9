// Package eval scores one candidate for a loop that proposes many. Each call is a run of its own, in a shared folder.
package eval

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// Refused is the status of a candidate that did not build or was not admitted. The others are a trial's.
const Refused trial.Status = "refused"

// Options are a run's, with one harness. Out is the shared folder.
type Options struct {
	run.Options
	// ReleaseOracleOutput puts what the tests printed into the feedback.
	ReleaseOracleOutput bool
}

// A Result is all that a loop learns of a candidate.
type Result struct {
	// Score is the mean reward, or nil if the status is an error.
	Score    *float64     `json:"score"`
	Status   trial.Status `json:"status"`
	Feedback string       `json:"feedback"`

	Harness       string `json:"harness"`
	HarnessDigest string `json:"harness_digest,omitempty"`
	// MemoryDigest is set if the harness has a memory, and Memory is then the file that holds it.
	MemoryDigest string `json:"memory_digest,omitempty"`
	Memory       string `json:"memory,omitempty"`
	Scripted     bool   `json:"scripted"`
	// Run is the run's folder. A refused candidate has none.
	Run            string       `json:"run,omitempty"`
	MaxCostReached bool         `json:"max_cost_reached"`
	Usage          budget.Usage `json:"usage"`
	Paid           budget.Usage `json:"paid"`
	Trials         []Trial      `json:"trials"`
	// Skipped names the tasks that cannot run here, and so have no part in the score.
	Skipped []string `json:"skipped,omitempty"`
}

// A Trial is the part of a [trial.Result] that a loop needs.
type Trial struct {
	Task    string       `json:"task"`
	Rep     int          `json:"rep"`
	Agent   string       `json:"agent"`
	Model   string       `json:"model"`
	Status  trial.Status `json:"status"`
	Reward  *float64     `json:"reward"`
	Reason  string       `json:"reason"`
	EndedBy string       `json:"ended_by"`
	Flags   []string     `json:"flags"`
	Usage   budget.Usage `json:"usage"`
	// Trace is empty if the episode never began.
	Trace string `json:"trace,omitempty"`

	oracleDir string
	adopted   int
}

// Candidate scores o.Harnesses[0]. An error is our own failure, never the candidate's. It comes with a result if
// trials may have run.
func Candidate(ctx context.Context, o Options) (*Result, error) {
	p, err := o.join()
	if err != nil {
		return nil, err
	}
	r := &Result{Harness: build.Name(o.Harnesses[0]), Trials: []Trial{}}
	for _, m := range o.Models {
		r.Scripted = r.Scripted || m.Scripted
	}
	plan, err := run.NewPlan(ctx, o.Options)
	if errors.As(err, new(run.Refusal)) {
		r.Score, r.Status, r.Feedback = new(0.0), Refused, text.EscapeBlock(o.Secrets().Redact(err.Error()))
		return r, nil
	} else if err != nil {
		return nil, err
	}
	defer plan.Close()
	for _, s := range plan.Skipped {
		r.Skipped = append(r.Skipped, s.Name)
	}
	if err := p.Create(); err != nil {
		return nil, err
	}
	if err = r.execute(ctx, plan, o); p.Err() != nil {
		r.MaxCostReached, err = false, p.Err()
	}
	if err != nil {
		r.Score, r.Status, r.Feedback = nil, trial.Error, text.EscapeBlock(o.Secrets().Redact(err.Error()))
	} else {
		r.Feedback = r.feedback(o.ReleaseOracleOutput)
	}
	return r, err
}

// join turns o into the options of a new run in the shared folder. It writes nothing.
func (o *Options) join() (*budget.Pool, error) {
	if err := run.GuardOut(o.Out, o.Tasks); err != nil {
		return nil, err
	}
	p, err := budget.OpenPool(o.Out, o.MaxCost)
	if err != nil {
		return nil, err
	}
	o.MaxCost, o.Pool = p.MaxCost, &run.Pool{Dir: p.Dir, Book: p}
	// Nothing in the name is the candidate's.
	o.Out = filepath.Join(p.Dir, "runs", time.Now().UTC().Format("20060102-150405-")+rand.Text()[:10])
	return p, nil
}

func (r *Result) execute(ctx context.Context, plan *run.Plan, o Options) error {
	started, err := plan.Create()
	if err != nil {
		return err
	}
	s, err := started.Execute(ctx, func(*trial.Result) {})
	r.Run, r.Usage, r.Paid, r.MaxCostReached = o.Out, s.Usage, s.Paid, s.MaxCostReached
	switch err = cmp.Or(err, started.Close(), r.gather("")); {
	case err != nil:
		return err
	case s.MaxCostReached && s.Left+s.Errors() > 0:
		return fmt.Errorf("the calls in %s have reached their --max-cost of %v; raise it to go on", o.Pool.Dir, o.MaxCost)
	case s.Errors() > 0:
		return fmt.Errorf("%d of %d trials ended in an error that is not the candidate's; call again. The first: %s", s.Errors(), s.Planned, s.FirstError)
	}
	return nil
}

// Read returns one candidate's result from the trials of a run that have a reward.
func Read(dir, label string, releaseOracleOutput bool) (*Result, error) {
	r := &Result{Harness: label, Run: dir}
	if err := r.gather(label); err != nil {
		return nil, err
	}
	r.Trials = slices.DeleteFunc(r.Trials, func(t Trial) bool { return t.Reward == nil })
	for _, t := range r.Trials {
		r.Usage.Add(t.Usage)
	}
	r.Feedback = r.feedback(releaseOracleOutput)
	return r, nil
}

// gather reads back the trials with this label, or all, in the plan's order.
func (r *Result) gather(label string) error {
	stored, err := runfolder.Open(r.Run)
	if err != nil {
		return err
	}
	var rewards []float64
	r.Status = trial.Graded
	for t, err := range stored.Results() {
		if err != nil {
			return err
		} else if label != "" && t.Harness != label {
			continue
		}
		one := Trial{
			Task: t.Task, Rep: t.Rep, Agent: t.Agent, Model: t.Model, Status: t.Status, Reward: t.Reward, Reason: t.Reason,
			EndedBy: t.EndedBy, Flags: t.Flags, Usage: t.Usage, oracleDir: stored.OracleDir(t.Harness, t.Task, t.Rep), adopted: t.Adopted,
		}
		if path := filepath.Join(stored.TrialDir(t.Harness, t.Task, t.Rep), trace.File); exists(path) {
			one.Trace = path
		}
		r.HarnessDigest, r.Trials = t.HarnessDigest, append(r.Trials, one)
		if t.Reward != nil {
			rewards = append(rewards, *t.Reward)
		}
		if m := stored.MemoryOf(t.Harness); m != nil && m.Digest != "" {
			r.MemoryDigest, r.Memory = m.Digest, stored.MemoryFile(m.Digest)
		}
		if t.Status == trial.HarnessFault {
			r.Status = t.Status
		}
	}
	r.Score = new(oracle.Mean(rewards))
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
