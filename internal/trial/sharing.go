package trial

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// This file has how a trial takes each step's episode from another trial, whole or up to where they part. stored.go has how it leaves
// its own to others.

// Sharing connects a trial to the others on its task and repetition, with its agent, its model and its settings.
type Sharing struct {
	Store branch.Store
	// Name is the trial's folder, for the [Origin] of those that come from it.
	Name string
	// Placed is called once the trial knows whether it must wait for another. It may be called again.
	Placed func()
	// Idle calls wait, while other trials may use this one's turn to run. It reports whether the run still starts trials.
	Idle func(wait func()) (canGoOn bool)
	// WithModule calls use with the module of a stored episode's harness.
	WithModule func(ctx context.Context, digest string, use func(*host.Module) error) error

	claim *branch.Claim // the place in the store of the latest episode that the trial ran, until it is released
}

// Release lets the trials that wait for this one go on. Call it after [Trial.Run].
func (s *Sharing) Release() {
	if s.claim != nil {
		s.claim.Release()
		s.claim = nil
	}
}

// A source is the stored episode that a trial's harness agrees with longest, and how far it does.
type source struct {
	*storedEpisode
	course *branch.Course
}

// playShared is [Trial.playOnce] for a trial that shares. Its only error is [ErrNotStarted].
func (t *Trial) playShared(ctx context.Context, config episode.Config, dir, oracleDir string, order Order) error {
	from, isCopy, err := t.findSource(ctx, config, dir)
	t.Sharing.Placed()
	switch {
	case errors.Is(err, ErrNotStarted):
		return err
	case err != nil:
		t.applyOutcome(episode.Outcome{}, Machine{}, fmt.Errorf("looking for an episode to share: %w", err))
		return nil
	case isCopy:
		t.adopt(from, order)
		return nil
	}

	config.Taped = true
	if from != nil {
		config.Source = from.episodeDir()
	}
	o, worker, redraws, err := t.playFairly(ctx, config, from, dir, oracleDir, order)
	t.applyOutcome(o, worker, err)
	t.Result.Episode = rand.Text()
	t.noteBranch(from, o.Followed, redraws)
	if from == nil || !hasStrayed(o) { // a strayed episode was kept for what its harness did, so it is no fair draw for another
		t.publish(dir, config, o, err)
	}
	if err := removeTapes(dir); err != nil {
		t.Result.fail(err)
	}
	return nil
}

// findSource walks down the store's tree as the harness's decisions lead. If it gets to an episode that the harness never parts from,
// it copies that into dir. Otherwise it claims the place for this trial's own episode, and returns the one to branch from, if any.
func (t *Trial) findSource(ctx context.Context, config episode.Config, dir string) (from *source, isCopy bool, err error) {
	// Keep the previous step's claim until this step's is taken. Those who copy that step wait for it, so they follow this trial here too.
	if last := t.Sharing.claim; last != nil {
		t.Sharing.claim = nil
		defer last.Release()
	}
	first, err := config.FirstAct(ctx)
	if err != nil {
		return nil, false, err
	}
	key := digest.Of(fmt.Sprint(t.stepIndex()), t.Result.Episode, string(t.grading()), first)
	for {
		storedDir, claim, err := t.Sharing.Store.Find(ctx, key, t.idle)
		if err != nil {
			return nil, false, err
		}
		if claim != nil {
			t.Sharing.claim = claim
			return from, false, nil
		}
		next, isCopy, err := t.tryStored(ctx, storedDir, config, dir)
		switch {
		case ctx.Err() != nil:
			return nil, false, errors.Join(context.Cause(ctx), clearEpisode(dir))
		case err != nil: // it is damaged, as after a power cut, so the next to come this way takes its place
			key = digest.Of(key, "damaged")
			if err := clearEpisode(dir); err != nil {
				return nil, false, err
			}
		case isCopy:
			return next, true, nil
		case next.course.Parting == nil:
			from, key = next, digest.Of(next.ID, "unfinished")
		default:
			from, key = next, digest.Of(next.ID, next.course.Parting.Key)
		}
	}
}

// idle waits for another trial. One that has begun its steps goes on with them, even if the run starts no more trials.
func (t *Trial) idle(wait func() error) error {
	t.Sharing.Placed()
	var err error
	canGoOn := t.Sharing.Idle(func() { err = wait() })
	if !canGoOn && t.stepIndex() == 0 {
		return ErrNotStarted
	}
	return err
}

// tryStored matches the harness with a stored episode, and copies the episode into dir if that is all of this trial's.
func (t *Trial) tryStored(ctx context.Context, storedDir string, config episode.Config, dir string) (_ *source, isCopy bool, err error) {
	s := new(source)
	if s.storedEpisode, err = loadStored(storedDir); err != nil {
		return nil, false, err
	}
	if s.course, err = branch.Match(ctx, s.episodeDir(), config.Candidate()); err != nil {
		return nil, false, err
	}
	if s.course.Parting != nil || !s.canBeCopied() {
		return s, false, nil
	}
	if err := branch.Copy(s.episodeDir(), dir, config.Candidate(), s.course, config.Secrets); err != nil {
		return nil, false, err
	}
	if s.Outcome.TooLarge != "" {
		return s, true, nil
	}
	changes, err := workspace.Load(dir)
	if err != nil {
		return nil, false, err
	}
	return s, true, changes.CheckFiles()
}

// clearEpisode removes the files of the present step's episode from a trial's folder.
func clearEpisode(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if !isTrialsOwn(e.Name()) {
			err = errors.Join(err, files.RemoveAll(filepath.Join(dir, e.Name())))
		}
	}
	return err
}

// adopt makes a copied episode's outcome this trial's, as if it had run here and paid for nothing.
func (t *Trial) adopt(from *source, order Order) {
	o := *from.Outcome
	o.Usage, o.Paid = o.Usage.AsShared(), budget.Usage{}
	if o.EndedBy != episode.ByTime {
		o.ElapsedMS = max(o.ElapsedMS+from.course.Lag.Milliseconds(), 0)
	}
	var err error
	if from.grade == nil && order.Started != nil { // only a grading that may fail is worth a journal
		err = order.Started()
	}
	t.noteMachine(from.Machine)
	t.applyOutcome(o, Machine{}, err)
	t.stored, t.Result.Episode = from.storedEpisode, from.ID
	if from.Beside {
		t.beside = from.grade.verdict
	}
	t.noteOrigin(from, Origin{Whole: true, Turn: from.course.Turn, Hook: from.course.Hook, Commands: from.course.Commands()})
}

// noteBranch records where an episode that has run here came from. from and followed may be nil.
func (t *Trial) noteBranch(from *source, followed *branch.Report, redraws int) {
	if from == nil {
		t.noteOwnStep()
		return
	}
	at := Origin{Turn: from.course.Turn, Hook: from.course.Hook, Strayed: true, Redraws: redraws}
	if p := from.course.Parting; p != nil {
		at.Attempt, at.Turn, at.Hook = p.Attempt, p.Turn, p.Hook
	}
	if followed != nil {
		at.Commands, at.Strayed = followed.Skipped, followed.Strayed
	}
	t.noteOrigin(from, at)
}

// noteOwnStep records that a trial whose earlier steps were copies has parted from their source at the start of this one.
func (t *Trial) noteOwnStep() {
	if at := t.Result.From; at != nil && at.Whole {
		at.Whole, at.Step, at.Turn, at.Hook = false, t.stepIndex()+1, 0, abi.HookStart
		t.Receipt.From = at
	}
}

func (t *Trial) noteOrigin(from *source, at Origin) {
	at.Harness, at.Trial = from.Harness, from.Trial
	if t.step().Name != "" {
		at.Step = t.stepIndex() + 1
	}
	if earlier := t.Result.From; earlier != nil {
		at.Commands += earlier.Commands
		at.Redraws += earlier.Redraws
	}
	t.Result.From, t.Receipt.From = &at, &at
}
