package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/replylog"
)

// newTrial returns the first try of a planned trial (one candidate, task and repetition), ready to run.
func (r *Run) newTrial(c cell) *trial.Trial {
	p := r.plan
	who, task := p.candidates[c.Candidate], p.tasks[c.Task]
	scope := digest.Of(task.Name, task.Digest, strconv.Itoa(c.Rep), strconv.FormatUint(p.Seed, 10))

	t := p.trialOf(task, r.grader)
	t.Rep = c.Rep
	t.Candidate = trial.Candidate{Label: who.Label, HarnessDigest: who.harness.digest}
	t.Candidate.MemoryDigest, t.Candidate.LearnFault = r.memoryIn(who.Label, task)
	t.Local.Agent = p.agentDigests[who.Agent]

	t.Episode = r.episodeOf(who, r.account)
	t.Episode.Seed = p.seed(c)
	t.Episode.Memory = r.memories[t.Candidate.MemoryDigest]
	t.Episode.Scratch = r.scratch

	key := digest.Of(r.folder.CreatedAt.Format(time.RFC3339Nano), who.Label, scope)
	t.Order = trial.Order{Key: key, Engine: p.Builder.Engine, Main: p.Models[0]}
	if who.harness.Harness != nil {
		t.Order.Harness = who.harness.Harness
	}
	if r.grader.RemoteTest == nil {
		t.GradingSlots = r.gradingSlots
	}
	t.Begin()
	return t
}

// episodeOf returns the configuration that all of a candidate's episodes share. Their model calls are charged to account.
func (r *Run) episodeOf(c candidate, account *budget.Account) episode.Config {
	p := r.plan
	config := episode.Config{
		Agent: c.agent, Model: c.model, Aliases: p.Aliases, Grant: p.Grant, Limits: p.Budget.Limits(account),
		Retry: p.Retry, Rates: r.pace, Secrets: p.agentSecrets(),
	}
	if c.harness.Harness != nil {
		config.Harness = c.harness.Module
	}
	return config
}

// A try is one stored run of a trial. Its failure is empty unless it ended in error.
type try struct {
	*trial.Result
	failure trial.Failure
}

// machine names the machine on which the try failed.
func (t *try) machine() string {
	if t.failure == trial.GradingFailed {
		return t.Grader
	}
	return t.Worker
}

// needsNewDraw reports whether the try failed in a way that its own replies may have led to, so that the next must not get them.
func (t *try) needsNewDraw() bool {
	return t.Status == trial.Error && t.failure != trial.Excused && !t.ModelIsDown
}

// isSearch reports whether the run is part of an evolution's search, and so gives no verdict.
func (p *Plan) isSearch() bool { return p.Pool != nil && p.Pool.RunsOwnControls }

// runTrial runs a trial's next try, and stores it. It returns nil, nil if the try never started, and an error if it cannot be stored.
// sharing may be nil.
func (r *Run) runTrial(ctx context.Context, c cell, sharing *trial.Sharing) (*try, error) {
	dir := r.folder.NewRunningDir()
	stored, err := r.runAndCommit(ctx, c, sharing, dir)
	if errors.Is(err, trial.ErrNotStarted) {
		return nil, os.Remove(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("recording a trial in %s: %w; mend that, and run again with --resume", r.folder.Dir, err)
	}
	return stored, nil
}

func (r *Run) runAndCommit(ctx context.Context, c cell, sharing *trial.Sharing, dir string) (*try, error) {
	t := r.newTrial(c)
	earlier, err := r.folder.SetAsideLastTry(&t.Result, dir)
	if err != nil {
		return nil, err
	}
	t.ResumeAfter(earlier)
	if earlier.Discarded == 0 { // a new try is a new draw, or it would follow the failed one into its failure
		t.Sharing = sharing
	}
	if sharing != nil && (t.Sharing == nil || earlier.Played != nil) { // it will not ask the store now, so nobody need wait for that
		sharing.Placed()
	}
	t.Episode.Replies = replylog.Open(r.folder.RepliesFile(&t.Result))
	t.Order.Resumed = r.plan.earlier != nil && earlier.Count > 0
	if err := t.Run(ctx, dir, r.folder.OracleDir(t.Candidate.Label, t.Task.Name, t.Rep)); err != nil {
		return nil, err
	}
	ended := &try{&t.Result, t.Failure(ctx, dir)}
	if ended.ModelIsDown && r.plan.isSearch() { // the next try goes on with this episode, and a search must not hold it against anyone
		ended.failure = trial.Excused
	}
	if ended.needsNewDraw() {
		t.Episode.Replies.Remove()
	}
	if s := r.lastChances[c]; s != nil && r.plan.mayBeOwn(ended) && s.isToBlame(ended) {
		if err := t.BlameCandidate(dir, r.evidence(s.control)); err != nil {
			return nil, err
		}
		ended.failure = ""
	}
	if earlier.Discarded > 0 && t.Result.Reward != nil { // whether a failed grading counts depends on the reward
		discarded, err := r.folder.CountDiscarded(&t.Result, earlier.Count)
		if err != nil {
			return nil, err
		}
		if err := t.SetDiscarded(dir, discarded); err != nil {
			return nil, err
		}
	}
	return ended, r.commit(dir, ended)
}

func (r *Run) commit(dir string, t *try) error {
	if t.Status == trial.Error {
		if err := r.folder.NoteFailure(t.Result, t.failure); err != nil {
			return err
		}
	}
	return r.folder.Commit(dir, t.Result)
}

// recover loads the results of the run being resumed, and records the trials that the earlier process left half stored or under way.
// Their spend then counts, and no finished episode runs again.
func (r *Run) recover() error {
	if r.plan.earlier == nil {
		return nil
	}
	locate := r.plan.locator()
	for result, err := range r.folder.Results() {
		if err != nil {
			return err
		}
		if err := r.folder.FinishCommit(result); err != nil {
			return err
		}
		c, _ := locate(result)
		r.countStored(c, result)
	}
	return r.folder.SalvageRunning(func(dir string, last *trial.Checkpoint, earlier trial.EarlierTries) error {
		c, planned := locate(last.Result)
		if !planned {
			return files.RemoveAll(dir)
		}
		t := r.newTrial(c)
		if err := t.Salvage(dir, last, earlier); err != nil {
			return err
		}
		r.countStored(c, &t.Result)
		if r.plan.Executor != nil {
			r.leftOnWorkers[c] = true
		}
		return r.commit(dir, &try{&t.Result, trial.Excused})
	})
}

// countStored adds a stored result to the totals. For a trial in error, which will run again, it only records the number of tries.
func (r *Run) countStored(c cell, result *trial.Result) {
	if result.Status == trial.Error {
		r.earlierTries[c] = result.Try
		return
	}
	r.rewards[c] = result.CountedReward()
	r.summary.add(c, result)
	r.summary.Resumed++
}

// locator returns a function that maps a result to its planned trial, and reports whether the plan has that trial.
func (p *Plan) locator() func(*trial.Result) (cell, bool) {
	candidates, tasks := map[string]int{}, map[string]int{}
	for i, c := range p.candidates {
		candidates[c.Label] = i
	}
	for i, t := range p.tasks {
		tasks[t.Name] = i
	}
	return func(r *trial.Result) (cell, bool) {
		candidate, known := candidates[r.Harness]
		task, planned := tasks[r.Task]
		return cell{Candidate: candidate, Task: task, Rep: r.Rep}, known && planned && r.Rep >= 1 && r.Rep <= p.Reps
	}
}
