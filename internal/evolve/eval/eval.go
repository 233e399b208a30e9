// Package eval implements `cavesson eval`, which scores one candidate for a search loop outside Cavesson. Each call makes
// a run of its own, inside a folder where all calls share their episodes and their limit on cost.
package eval

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// Refused is the status of a candidate that did not build or was not allowed to run.
const Refused trial.Status = "refused"

// Options configure one call. They must name exactly one harness, and Out is the folder that the calls share.
type Options struct {
	run.Options
	// ReleaseOracleOutput puts what the tests printed into the feedback.
	ReleaseOracleOutput bool
}

// A Result is a candidate's score and feedback. It is what `cavesson eval` prints.
type Result struct {
	// Score is the mean of the trials' scores, or nil if Status is [trial.Error].
	Score    *float64     `json:"score"`
	Status   trial.Status `json:"status"`
	Feedback string       `json:"feedback"`
	// Doubtful counts the passes that are in doubt. DiscardedTries is the sum of the trials' own.
	Doubtful       int `json:"doubtful"`
	DiscardedTries int `json:"discarded_tries"`
	// Acted counts the trials in which the harness acted.
	Acted int `json:"acted"`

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

// A Trial is the part of a [trial.Result] that eval prints.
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
	// Score is what the trial counts as: its Reward, or 0 if that is a pass and it has Doubts.
	Score  *float64 `json:"score"`
	Doubts []string `json:"doubts"`
	// DiscardedTries counts the earlier tries of this trial that ended in error, those in earlier calls too.
	DiscardedTries int `json:"discarded_tries"`
	// Acted is true if the harness made a decision that changed something, called an effect or faulted.
	Acted bool `json:"acted"`
	// Episode and From are the result's. Two calls' trials with the same Episode are one and the same.
	Episode string        `json:"episode,omitempty"`
	From    *trial.Origin `json:"from,omitempty"`
	// Trace is the path of the trial's trace, or empty if the episode never began.
	Trace string `json:"trace,omitempty"`

	oracleDir string
	adopted   int // The number of the attempt that the harness adopted, or 0.
}

// Candidate scores o.Harnesses[0]. An error always means that Cavesson or the provider failed, never the candidate.
// If trials may have run before the failure, a result is returned with the error.
func Candidate(ctx context.Context, o Options) (*Result, error) {
	pool, err := o.openPool()
	if err != nil {
		return nil, err
	}
	r := &Result{Harness: build.Name(o.Harnesses[0]), Trials: []Trial{}}
	r.Scripted = slices.ContainsFunc(o.Models, func(m *model.Model) bool { return m.Scripted })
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
	if err := pool.Create(); err != nil {
		return nil, err
	}
	err = r.execute(ctx, plan, o)
	if pool.Err() != nil { // A run treats an unreadable record of spend as --max-cost reached, which would hide the real cause.
		r.MaxCostReached = false
		err = pool.Err()
	}
	if err != nil {
		r.Score, r.Status, r.Feedback = nil, trial.Error, text.EscapeBlock(o.Secrets().Redact(err.Error()))
		return r, err
	}
	r.Feedback = r.feedback(o.ReleaseOracleOutput)
	return r, nil
}

// openPool opens the record of spend that all calls in o.Out share, and points o at a new run in that folder. It writes nothing.
func (o *Options) openPool() (*budget.Pool, error) {
	if err := run.GuardOut(o.Out, o.Tasks); err != nil {
		return nil, err
	}
	p, err := budget.OpenPool(o.Out, o.MaxCost)
	if err != nil {
		return nil, err
	}
	o.MaxCost, o.Pool = p.MaxCost, &run.Pool{Dir: p.Dir, Book: p}
	// The run's name is made of the time and random letters, so that a candidate has no say in a path.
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
	err = errors.Join(err, started.Close(), r.readTrials(""))
	retried := r.checkRetries()
	if ctx.Err() == nil && !s.MaxCostReached { // An error from the operator's own stop says nothing about the candidate.
		err = errors.Join(err, r.storeErrors(o.Pool.Dir))
	}
	r.addEarlierCalls(o.Pool.Dir)
	switch {
	case err != nil:
		return err
	case s.MaxCostReached && s.Left+s.Errors() > 0:
		return fmt.Errorf("the calls in %s have reached their --max-cost of %v; raise it to go on", o.Pool.Dir, o.MaxCost)
	case s.Errors() > 0:
		return fmt.Errorf("%d of %d trials ended in an error that is not the candidate's; call again. The first: %s", s.Errors(), s.Planned, s.FirstError)
	}
	return retried
}

// Read returns the result of the labelled candidate in some stored runs, or in none. It leaves out the trials that have no reward.
func Read(dirs []string, label string, releaseOracleOutput bool) (*Result, error) {
	r := &Result{Harness: label}
	for _, r.Run = range dirs {
		if err := r.readTrials(label); err != nil {
			return nil, err
		}
	}
	r.Trials = slices.DeleteFunc(r.Trials, func(t Trial) bool { return t.Reward == nil })
	var scores []float64
	for _, t := range r.Trials {
		r.Usage.Add(t.Usage)
		scores = append(scores, *t.Score)
	}
	r.Score = new(oracle.Mean(scores))
	r.Feedback = r.feedback(releaseOracleOutput)
	return r, nil
}

// readTrials fills r from the labelled candidate's stored trials, in the plan's order. An empty label matches every trial.
func (r *Result) readTrials(label string) error {
	stored, err := runfolder.Open(r.Run)
	if err != nil {
		return err
	}
	var rewards []float64
	r.Status = trial.Graded
	for t, err := range stored.Results() {
		if err != nil {
			return err
		}
		if label != "" && t.Harness != label {
			continue
		}
		one := Trial{
			Task: t.Task, Rep: t.Rep, Agent: t.Agent, Model: t.Model, Status: t.Status, Reward: t.Reward, Reason: t.Reason,
			EndedBy: t.EndedBy, Flags: t.Flags, Usage: t.Usage, Doubts: append([]string{}, t.Doubts...), DiscardedTries: t.DiscardedTries(),
			Acted: t.Acts != "" || t.Status == trial.HarnessFault, Episode: t.Episode, From: t.From,
			oracleDir: stored.OracleDir(t.Harness, t.Task, t.Rep), adopted: t.Adopted,
		}
		if t.Reward != nil {
			one.Score = new(t.CountedReward())
			rewards = append(rewards, *one.Score)
		}
		if t.Doubtful() {
			r.Doubtful++
		}
		if one.Acted {
			r.Acted++
		}
		r.DiscardedTries += one.DiscardedTries
		if path := filepath.Join(stored.TrialDir(t.Harness, t.Task, t.Rep), trace.File); files.Exists(path) {
			one.Trace = path
		}
		r.Trials = append(r.Trials, one)
		r.HarnessDigest = t.HarnessDigest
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
