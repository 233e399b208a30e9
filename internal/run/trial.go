package run

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func (r *Run) newTrial(c cell) *trial.Trial {
	p := r.plan
	who, task := p.candidates[c.Candidate], p.tasks[c.Task]
	t := p.trialOf(task, r.grader)
	e := &t.Episode
	e.Agent, e.Model, e.Aliases, e.Grant, e.Seed = who.agent, who.model, p.Aliases, p.Grant, p.seed(c)
	e.Limits.ModelCalls, e.Limits.Tokens, e.Limits.Cost, e.Limits.Account = p.MaxModelCalls, p.MaxTokens, p.MaxEpisodeCost, r.account
	scope := digest.Of(task.Name, task.Digest, strconv.Itoa(c.Rep), strconv.FormatUint(p.Seed, 10))
	e.Retry, e.Pace, e.Shared = p.Retry, r.pace, r.replies.Episode(scope)
	key := digest.Of(r.folder.CreatedAt.Format(time.RFC3339Nano), who.Label, scope)
	if t.Order = (trial.Order{Key: key, Engine: p.Builder.Engine, Main: p.Models[0]}); p.ShareReplies {
		t.Order.Replies, t.Order.Scope = filepath.Join(p.top(), repliesDir), scope
	}
	t.Result = trial.Result{Harness: who.Label, HarnessDigest: who.harness.digest, Rep: c.Rep, Try: 1}
	if t.Receipt.Digests.Agent = p.agents[who.Agent]; who.harness.Harness != nil {
		e.Harness, t.Order.Wasm = who.harness.Module, who.harness.Wasm
	}
	t.Begin()
	r.remind(t)
	return t
}

// trial makes the next try at a cell, and returns nil twice if that never started. The error is for one that cannot be recorded.
func (r *Run) trial(ctx context.Context, c cell) (*trial.Result, error) {
	t, dir := r.newTrial(c), filepath.Join(r.folder.Dir, runningDir, rand.Text())
	logs := r.folder.path(oracleDir, &t.Result)
	played, err := r.again(t, dir)
	for t.Order.Resumed = r.plan.earlier != nil && t.Result.Try > 1; err == nil; played = false { // once for each step
		if !played {
			err = play(ctx, t, dir, logs)
		}
		if errors.Is(err, errNotStarted) {
			return nil, os.Remove(dir)
		} else if err != nil {
			break
		} else if r.grade(ctx, t, dir, logs); t.Result.Status != "" {
			err = r.folder.commit(dir, t)
			break
		}
		err = writeRecords(dir, t)
	}
	if err != nil {
		return nil, fmt.Errorf("recording a trial in %s: %w; mend that, and run again with --resume", r.folder.Dir, err)
	}
	return &t.Result, nil
}

var errNotStarted = errors.New("no worker took it on")

func play(ctx context.Context, t *trial.Trial, dir, logs string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil || t.Result.Status != "" {
		return err
	}
	j, first := &journal{dir: dir}, len(t.Result.Steps) == 0
	if !first { // the earlier steps are paid for, even if this one never starts
		_ = j.begin(t) // its end reports a failure
	}
	t.Order.Started, t.Episode.Limits.Journal = func() error { return j.begin(t) }, j.spend
	if t.Play(ctx, dir, logs); !j.begun && t.Executor != nil && (ctx.Err() != nil || t.Episode.Limits.Account.Reached()) {
		return errNotStarted
	}
	return j.end(t)
}

func (r *Run) grade(ctx context.Context, t *trial.Trial, dir, logs string) {
	if r.grader.Elsewhere == nil {
		r.grading <- struct{}{}
		defer func() { <-r.grading }()
	}
	t.Grade(ctx, dir, logs)
}

func writeRecords(dir string, t *trial.Trial) error {
	for name, record := range t.Records(dir) {
		if err := writeJSON(filepath.Join(dir, name), record); err != nil {
			return err
		}
	}
	return nil
}

// again puts an earlier try that ended in error out of the way. If its episode had finished and its files are whole, t
// takes that over, in dir.
func (r *Run) again(t *trial.Trial, dir string) (played bool, err error) {
	last, paid, err := r.folder.ledger.tries(t.Result.Harness, t.Result.Task, t.Result.Rep)
	if err != nil || last == 0 {
		return false, err
	}
	old, logs := r.folder.path(trialsDir, &t.Result), r.folder.path(oracleDir, &t.Result)
	kept := filepath.Join(r.folder.path(triesDir, &t.Result), strconv.Itoa(last))
	state := readJournal(old)
	played = state != nil && state.Played && checkPlayed(old, state.Result) == nil
	if played {
		t.Result, t.Receipt = *state.Result, *state.Receipt
		err = steps(
			func() error { return os.MkdirAll(kept, 0o755) },
			func() error {
				return copyFile(filepath.Join(old, trial.ResultFile), filepath.Join(kept, trial.ResultFile))
			},
			func() error { return files.Move(old, dir) },
		)
	} else if exists(old) {
		err = steps(
			func() error { return os.RemoveAll(kept) }, // it has at most a copy of the result, from a resume that was killed
			func() error { return files.Move(old, kept) },
		)
	}
	t.Result.Try, t.Result.Paid = last+1, paid
	if err != nil || !exists(logs) {
		return played, err
	}
	oldLogs := fmt.Sprintf("%s.try-%d", logs, last)
	if err := os.RemoveAll(oldLogs); err != nil {
		return played, err
	}
	return played, os.Rename(logs, oldLogs)
}

func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return files.Save(to, data)
}

// commit syncs a trial's files, moves its folder into place, and then adds its row.
func (f *folder) commit(dir string, t *trial.Trial) error {
	if err := writeRecords(dir, t); err != nil {
		return err
	}
	written := []string{dir}
	if logs := f.path(oracleDir, &t.Result); exists(logs) {
		written = append(written, logs)
	}
	if err := files.Sync(written...); err != nil {
		return err
	}
	if err := files.Move(dir, f.path(trialsDir, &t.Result)); err != nil {
		return err
	}
	_ = os.Remove(dir + spareSuffix) // there may be none
	return f.settle(&t.Result)
}

// settle finishes the commit of a trial whose folder is in place. It may be repeated.
func (f *folder) settle(r *trial.Result) error {
	if r.Status != trial.Error {
		_ = os.Remove(filepath.Join(f.path(trialsDir, r), trial.JournalFile)) // it does no harm
	}
	return f.ledger.add(r)
}

func (f *folder) path(top string, r *trial.Result) string {
	return place(f.Dir, top, r.Harness, r.Task, r.Rep)
}
