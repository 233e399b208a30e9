package evolve

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/evolve/merge"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/harness/language"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// This file is about the candidates that the user gives. The first is the seed, and each of the others is treated as a change to it.

// readSeeds reads the source of each --from.
func (e *Evolution) readSeeds() error {
	for _, path := range e.Harnesses {
		if e.checkProposerMaySee(path) != nil && !e.isOwnWinner(path) {
			return fmt.Errorf("--from %s overlaps the tasks, --out or your home, and the proposer sees all of it; give the seed a folder of its own", path)
		}
		source, err := build.Source(path)
		if err != nil {
			return err
		}
		if source == nil {
			return errors.New("--from must name a harness's source, for the proposer to change; `cavesson new` writes one")
		}
		if e.seedSource == nil {
			e.seedSource = source
			continue
		}
		if language.OfFolder(source) != language.OfFolder(e.seedSource) {
			return fmt.Errorf("--from %s is in another language than %s, so their changes could not be combined; give seeds in one language",
				path, e.Harnesses[0])
		}
		e.otherSeeds = append(e.otherSeeds, source)
	}
	return nil
}

// isOwnWinner reports whether path is this evolution's exported source, which a user may well edit and hand back.
func (e *Evolution) isOwnWinner(path string) bool {
	given, err := os.Stat(path)
	for _, own := range []string{e.path("winner"), e.path("winner", "source")} {
		if info, ownErr := os.Stat(own); err == nil && ownErr == nil && os.SameFile(given, info) {
			return true
		}
	}
	return false
}

// checkOtherSeeds builds each further seed, and makes a run's checks on it.
func (e *Evolution) checkOtherSeeds(ctx context.Context) error {
	for _, path := range e.Harnesses[1:] {
		o := e.runOptions(task.Train, "preflight")
		o.Harnesses, o.Sample = []string{path}, 1
		plan, err := e.planSplit(ctx, o)
		if err != nil {
			return fmt.Errorf("--from %s: %w", path, err)
		}
		plan.Close()
	}
	return nil
}

// runSeed builds the first seed and runs it on the training tasks. Every resume reopens that run, even a finished one, because resuming
// a run is what detects a changed setting that could alter a result.
func (e *Evolution) runSeed(ctx context.Context) error {
	e.status.setPhase(Seeding)
	seed := e.state.Candidates[0]
	if seed.Status == evolution.Proposing {
		if err := e.admit(ctx, seed, e.seedSource); err != nil {
			return err
		}
	}
	if seed.Status == evolution.Refused {
		return fmt.Errorf("%s\nmend the seed, which `cavesson check` tries, and give --out a new folder", seed.Reason)
	}
	var slots []evolution.Slot
	for _, name := range e.taskNames[task.Train] {
		for rep := 1; rep <= e.Reps; rep++ {
			slots = append(slots, evolution.Slot{Task: name, Rep: rep})
		}
	}
	if round := e.state.Round; e.state.Ended == nil && round != nil && round.Split == task.Train && slices.ContainsFunc(round.Arms, isSeed) {
		slots = append(slots, round.Slots...) // After a kill, reopening the run may find finished trials of this round.
	}
	err := e.play(ctx, seed, task.Train, slots)
	if seed.Status == evolution.Seed && errors.As(err, new(spentBudget)) {
		return nil // Only the round is unfinished. The search will meet the same limit, and end.
	}
	if err != nil || seed.Status == evolution.Seed {
		return err
	}
	return e.settle(seed, evolution.Seed, "")
}

func isSeed(arm evolution.Arm) bool { return arm.Base == 0 && len(arm.Toggles) == 0 }

// addSeeds makes a candidate of each further --from that is none yet.
func (e *Evolution) addSeeds(ctx context.Context) error {
	for i, source := range e.otherSeeds {
		if slices.ContainsFunc(e.state.Candidates, func(c *evolution.Candidate) bool { return e.hasSource(c, source) }) {
			continue
		}
		parent, err := e.parentFor(source)
		if err != nil {
			return err
		}
		c := &evolution.Candidate{
			Number: len(e.state.Candidates), Parent: &parent, Rival: parent, Origin: evolution.Given, Status: evolution.Proposing,
			Hypothesis: "The seed " + text.EscapeLine(build.Name(e.Harnesses[i+1])) + ", given with --from.",
		}
		c.Changes = e.state.ChangesOf(c)
		if err := e.storeSource(c.Number, source); err != nil {
			return err
		}
		if err := e.update(func(s *evolution.State) { s.Candidates = append(s.Candidates, c) }); err != nil {
			return err
		}
		if err := e.admitGiven(ctx); err != nil {
			return err
		}
	}
	return e.admitGiven(ctx)
}

// admitGiven builds the given candidates whose source has been stored, and nothing more.
func (e *Evolution) admitGiven(ctx context.Context) error {
	for _, c := range e.state.Candidates {
		if c.Origin != evolution.Given || c.Status != evolution.Proposing {
			continue
		}
		source, err := build.Source(e.sourceDir(c.Number))
		if err != nil {
			return err
		}
		if err := e.admit(ctx, c, source); err != nil {
			return err
		}
	}
	return nil
}

// parentFor returns the built candidate whose source differs least from this one, if that is less than half as much as the first seed's
// does. Otherwise it returns the first seed, since two seeds that merely look alike are no edit of each other. The leader wins a tie.
func (e *Evolution) parentFor(source files.Tree) (nearest int, err error) {
	least := (merge.Distance(e.seedSource, source) + 1) / 2
	for _, c := range e.state.Candidates {
		if c.Digest == "" || c.Status == evolution.Refused || c.Ungradable {
			continue
		}
		other, err := build.Source(e.sourceDir(c.Number))
		if err != nil {
			return 0, err
		}
		if distance := merge.Distance(other, source); distance < least || distance == least && c.Number == e.state.Incumbent {
			nearest, least = c.Number, distance
		}
	}
	return nearest, nil
}
