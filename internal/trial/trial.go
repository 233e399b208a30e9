// Package trial runs one candidate on one task: an episode and its grading for each of the task's steps. The two share only a stored
// change set, so they can run on different machines. trial.go follows a trial from start to end, result.go fills in its result, and
// format.go has the stored types.
package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// A Trial is one run of one candidate on one task. Fill in its fields, call [Trial.Begin], and then [Trial.Run].
type Trial struct {
	Candidate Candidate
	Task      *task.Task
	RootFS    *rootfs.Set
	// Rep numbers the repetition, from 1.
	Rep int

	// Episode is the template for each step's episode. The trial fills in its task and its sandbox.
	Episode   episode.Config
	Sandboxes Sandboxes
	Grader    *oracle.Grader
	// GradingSlots, if not nil, is a semaphore that limits how many trials are graded at once.
	GradingSlots chan struct{}
	// RewardFiles has, for each step, the only reward file that its tests are known to write, if there is one.
	RewardFiles []string
	// Grading says where each step's tests run, unless [Trial.SettledGrading] does.
	Grading task.Gradings
	// Audited are the programs whose use the audit counts.
	Audited []string

	// Local describes this machine, for the [Receipt]: the record of what the trial ran with, and under what protection.
	Local Machine
	// Executor runs the episodes on other machines, and is nil to run them here. Order is what it needs beside their config.
	Executor Executor
	Order    Order

	// Sharing is nil unless the trial may share episodes with others.
	Sharing *Sharing

	// Throwaway is true if the trial's folder will be removed, so that no journal, result or audit is written there.
	Throwaway bool
	// AdjustEpisode, if set, may change each step's episode before it runs.
	AdjustEpisode func(step int, c *episode.Config) error
	// OnGrading, if set, is called as the grading of each step begins.
	OnGrading func()
	// OnVerdict, if set, is called with the oracle's verdict on each step.
	OnVerdict func(step int, v oracle.Verdict)

	// Result and Receipt are the trial's output, which Begin and Run fill in.
	Result  Result
	Receipt Receipt

	playedEarlier bool                           // whether an earlier try already ran the current step's episode
	changes       workspace.Changes              // the latest step's change set
	verdict       oracle.Verdict                 // the latest step's grade
	leftRunning   bool                           // whether the latest episode left a process running
	keepsServices bool                           // whether an earlier try has shown that the tests may need the agent's services
	beside        func() (oracle.Verdict, error) // returns the verdict of tests that ran in the agent's fence; nil if none did
	besideMS      int64                          // how long those tests took
	stored        *storedEpisode                 // the latest step's episode in the store, or nil
}

// A Candidate identifies the harness under test, as the trial's result names it.
type Candidate struct {
	Label, HarnessDigest, MemoryDigest string
	// LearnFault is set if the harness's learn hook failed. The trial then ends as a harness fault, and no episode runs.
	LearnFault *host.Fault
}

// ErrNotStarted means that the run stopped while the trial waited for a worker, or for a trial to share with. Nothing was spent.
var ErrNotStarted = errors.New("the run stopped before it began")

// Run runs and grades one step after another until the trial has a status, and writes its records into dir. The tests' output goes to
// oracleDir, since it can give answers away. A trial's failure is recorded in its Result, so an error other than [ErrNotStarted] means
// that its files could not be written.
func (t *Trial) Run(ctx context.Context, dir, oracleDir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for {
		if !t.isOver() && !t.playedEarlier {
			if err := t.playWithJournal(ctx, dir, oracleDir); err != nil {
				return err
			}
		}
		t.playedEarlier = false
		if !t.isOver() {
			if err := t.grade(ctx, dir, oracleDir); err != nil { // this adds to Result.Steps, which moves on to the next step
				return err
			}
		}
		if err := t.writeRecords(dir); err != nil {
			return err
		}
		if t.isOver() {
			return nil
		}
	}
}

func (t *Trial) isOver() bool { return t.Result.Status != "" }

// playWithJournal runs a step's episode and logs its progress, so that a crash loses neither its spend nor a finished episode.
func (t *Trial) playWithJournal(ctx context.Context, dir, oracleDir string) error {
	if t.Throwaway {
		return t.play(ctx, dir, oracleDir)
	}
	j := &journal{dir: dir}
	if t.stepIndex() > 0 { // record the earlier steps' spend now, in case this step never starts
		_ = j.begin(t) // j.end returns any error
	}
	t.Order.Started = func() error { return j.begin(t) }
	t.Episode.Limits.Journal = j.spend

	if err := t.play(ctx, dir, oracleDir); err != nil {
		return err
	}
	runStopped := ctx.Err() != nil || t.Episode.Limits.Account.LimitReached()
	if t.Executor != nil && !j.begun && runStopped && t.Result.Status == Error { // a copy needs no worker, and has no journal
		return ErrNotStarted
	}
	return j.end(t)
}

// play runs the episode of the step under way, which leaves its trace and its change set in dir. Its only error is [ErrNotStarted].
func (t *Trial) play(ctx context.Context, dir, oracleDir string) error {
	t.noteSandboxes()
	t.beside, t.stored = nil, nil
	config, err := t.prepareEpisode(dir)
	if err != nil {
		t.applyOutcome(episode.Outcome{}, Machine{}, err)
		return nil
	}
	order := t.Order
	if order.Key != "" {
		order.Key += fmt.Sprint(" step ", t.stepIndex())
	}
	if t.Sharing != nil {
		return t.playShared(ctx, config, dir, oracleDir, order)
	}
	t.Result.Episode = ""
	t.noteOwnStep()
	t.applyOutcome(t.playOnce(ctx, config, dir, oracleDir, order))
	return nil
}

func (t *Trial) playOnce(ctx context.Context, config episode.Config, dir, oracleDir string, order Order) (episode.Outcome, Machine, error) {
	t.beside, t.besideMS = nil, 0
	if t.grading().MayBeBeside() {
		outcome, err := t.playAndTest(ctx, config, dir, oracleDir, order)
		return outcome, Machine{}, err
	}
	return t.runEpisode(ctx, config, dir, order)
}

func (t *Trial) prepareEpisode(dir string) (episode.Config, error) {
	config, step := t.Episode, t.step()
	config.Task = t.episodeTask(step)
	config.Sandbox = t.agentSandbox(step)
	config.Limits.Time = cmp.Or(config.Limits.Time, step.AgentTimeout)
	var err error
	if config.Task.EarlierWork, err = t.setAsideLastStep(dir); err != nil {
		return config, err
	}
	if t.AdjustEpisode != nil {
		err = t.AdjustEpisode(t.stepIndex(), &config)
	}
	return config, err
}

// grade has the oracle grade the change set in dir. That ends the trial, unless another step follows. An error is the journal's.
func (t *Trial) grade(ctx context.Context, dir, oracleDir string) error {
	isGraded := t.stored != nil && t.stored.grade != nil
	if t.GradingSlots != nil && !isGraded {
		t.GradingSlots <- struct{}{}
		defer func() { <-t.GradingSlots }()
	}
	if t.OnGrading != nil && t.beside == nil {
		t.OnGrading()
	}
	started := time.Now()
	err := t.runTests(ctx, dir, oracleDir)
	if ctx.Err() == nil {
		err = t.checkMissedServices(err)
	}
	if err == nil {
		err = t.checkMissedUser()
	}
	if errors.Is(err, errMustKeepServices) && !t.Throwaway {
		if err := noteMissedServices(t, dir); err != nil {
			return err
		}
	}
	if t.OnVerdict != nil {
		t.OnVerdict(t.stepIndex(), t.verdict)
	}
	tookMS := t.besideMS + time.Since(started).Milliseconds()
	if isGraded {
		tookMS = t.stored.grade.TookMS
	}
	if err == nil {
		t.publishGrade(t.logDir(oracleDir), tookMS)
	}
	t.besideMS = 0
	t.applyVerdict(tookMS, err)
	return nil
}

func (t *Trial) runTests(ctx context.Context, dir, oracleDir string) (err error) {
	t.verdict = oracle.Verdict{}
	if t.changes, err = workspace.Load(dir); err != nil {
		return err
	}
	if t.stored != nil && t.stored.grade != nil {
		return t.copyGrade(t.logDir(oracleDir))
	}
	if t.beside != nil {
		t.verdict, err = t.beside()
		return err
	}
	job := t.gradingJob(oracleDir)
	job.Changes = t.changes
	t.verdict, err = t.Grader.Grade(ctx, job)
	return err
}
