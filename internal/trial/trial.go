// Package trial joins an episode and its grading into a result. The two share only a stored change set, so they can
// run on different machines.
package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// A Trial goes through Begin, then Play and Grade until it has a status, and then Records, whatever fails on the way.
type Trial struct {
	// Episode needs no Task. Its terms, like OracleTerms, are the operator's: what they leave out is the task's.
	Episode     episode.Config
	Task        *task.Task
	Sites       *rootfs.Set
	Modes       Modes
	Grader      *oracle.Grader
	OracleTerms sandbox.Config
	// RewardFiles has, for each step, the only reward file that its tests are known to write, if there is one.
	RewardFiles []string
	Audited     []string // commands to count
	// Executor is nil to run the episodes here. Order needs no more than Started then.
	Executor Executor
	Order    Order
	// Adjust, if set, may change each step's episode before it runs.
	Adjust func(step int, c *episode.Config) error

	// The caller fills in what only the run knows: the result's harness, repetition, try and earlier spend, and the
	// receipt's probe and its digests of the agent and of cavesson.
	Result  Result
	Receipt Receipt
	// Verdict is the latest step's.
	Verdict oracle.Verdict

	changes workspace.Changes
	inPlace func() (oracle.Verdict, error) // set once the tests have run in the agent's fence
}

// Begin fills in all that is known before the episode.
func (t *Trial) Begin() {
	c, r, receipt := t.Episode, &t.Result, &t.Receipt
	r.Agent, r.AgentVersion, r.Model, r.Scripted, r.Seed = c.Agent.Name, c.Agent.Version, c.Model.Ref, c.Model.Scripted, c.Seed
	r.Task, r.TaskDigest, r.Images, r.Modes, r.StartedAt = t.Task.Name, t.Task.Digest, t.Sites.Images(), t.Modes.Names(), time.Now().UTC()
	receipt.Digests.Harness, receipt.Digests.Task, receipt.Digests.Workspace = r.HarnessDigest, r.TaskDigest, t.Sites.Agent.Digest()
	receipt.Agent, receipt.Oracle = newSide(t.agentTerms()), newSide(t.oracleTerms())
}

// Play runs the next step's episode into dir. The tests' output goes to oracleDir, since it can give answers away.
func (t *Trial) Play(ctx context.Context, dir, oracleDir string) {
	r, receipt := &t.Result, &t.Receipt
	receipt.Agent, receipt.Oracle = newSide(t.agentTerms()), newSide(t.oracleTerms())
	o, err := t.play(ctx, dir, oracleDir)
	r.EndedBy, r.Reason, r.AgentExit, r.AgentFailed, r.Events, r.Limits.Agent = o.EndedBy, o.Reason, o.AgentExit, o.AgentFailed, o.Events, o.Limits
	r.Attempts, r.Adopted, r.EpisodeMS = o.Attempts, o.Adopted, r.EpisodeMS+o.ElapsedMS
	r.Usage.Add(o.Usage)
	r.Paid.Add(o.Paid)
	receipt.Phase, receipt.Digests.Context, receipt.Agent.Policy = o.Phase, cmp.Or(receipt.Digests.Context, o.Context), o.Policy
	switch {
	case err != nil:
		r.EndedBy, r.Reason, r.ModelIsDown = episode.ByError, "", o.ModelIsDown
		r.Fail(err)
	case o.Fault != nil:
		r.Status, r.Reward, r.Fault = HarnessFault, new(0.0), o.Fault
	case o.TooLarge != "":
		r.Status, r.Reward = Graded, new(0.0)
		r.addReason(o.TooLarge)
	}
}

func (t *Trial) play(ctx context.Context, dir, oracleDir string) (o episode.Outcome, err error) {
	c, step := t.Episode, t.step()
	c.Task, c.Terms, c.Limits.Time = t.taskOf(step), t.agentTerms(), cmp.Or(c.Limits.Time, step.AgentTimeout)
	if c.Task.Before, err = t.shelve(dir); err == nil && t.Adjust != nil {
		err = t.Adjust(t.at(), &c)
	}
	if err != nil {
		return o, err
	}
	order := t.Order
	if order.Key != "" {
		order.Key += fmt.Sprint(" step ", t.at())
	}
	if t.inPlace = nil; !t.GradesInPlace() {
		o, machine, err := t.run(ctx, c, dir, order)
		t.ranOn(machine)
		return o, err
	} else if t.Executor != nil {
		return o, errors.New("tests cannot run in an agent's fence on another machine")
	}
	tests, err := t.Grader.InPlace(t.job(oracleDir))
	if err != nil {
		return o, err
	}
	defer tests.Close()
	c.Guest = tests
	if o, _, err = t.run(ctx, c, dir, order); err == nil && o.Fault == nil {
		v, err := tests.Verdict(ctx)
		t.inPlace = func() (oracle.Verdict, error) { return v, err }
	}
	return o, err
}

// GradesInPlace reports whether this step's tests run in the agent's fence, so that its grading cannot be repeated.
func (t *Trial) GradesInPlace() bool {
	return t.Modes.GradeInPlace && t.step().Verifier.Separate == nil
}

// Grade grades the change set stored in dir, unless the episode has settled the result.
func (t *Trial) Grade(ctx context.Context, dir, oracleDir string) {
	r, started := &t.Result, time.Now()
	if r.Status != "" {
		return
	}
	t.Receipt.Phase = PhaseGrading
	var err error
	if t.changes, err = workspace.Load(dir); err == nil && t.inPlace != nil {
		t.Verdict, err = t.inPlace()
	} else if err == nil {
		job := t.job(oracleDir)
		job.Changes = t.changes
		t.Verdict, err = t.Grader.Grade(ctx, job)
	}
	r.GradingMS += time.Since(started).Milliseconds()
	r.Limits.Oracle, t.Receipt.Oracle.Policy, r.Grader = t.Verdict.Limits, t.Verdict.Policy, t.Verdict.Grader
	if err != nil {
		r.Fail(err)
		return
	}
	r.addReason(t.Verdict.Reason)
	if slices.ContainsFunc(t.changes.Entries, func(c workspace.Change) bool { return c.Masked }) {
		r.addReason("a secret was masked in the agent's files before they were graded")
	}
	t.score()
}
