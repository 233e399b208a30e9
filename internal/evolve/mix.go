package evolve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/evidence"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/evolve/merge"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
)

// A mixer makes the source of an arm from the candidates' diffs. It reads each candidate's source once.
type mixer struct {
	out     string
	state   *evolution.State
	sources map[int]files.Tree
	// mixed has the result of each base and list of toggles so far. The strategy tries many arms that begin alike, and merging is slow.
	mixed map[string]files.Tree
}

func (e *Evolution) newMixer(state *evolution.State) *mixer {
	return &mixer{out: e.Out, state: state, sources: map[int]files.Tree{}, mixed: map[string]files.Tree{}}
}

// sourceOf returns a candidate's source, or nil if it cannot be read. Its change then cannot be mixed, and nothing else is lost.
func (m *mixer) sourceOf(number int) files.Tree {
	if _, read := m.sources[number]; !read {
		m.sources[number], _ = build.Source(evolution.SourceDir(m.out, number))
	}
	return m.sources[number]
}

// mix returns an arm's source, or nil if one of its diffs does not apply or changes nothing.
func (m *mixer) mix(arm evolution.Arm) files.Tree {
	source, order := m.sourceOf(arm.Base), m.state.ToggleOrder(arm)
	for i, change := range order {
		key := fmt.Sprint(arm.Base, order[:i+1])
		if _, known := m.mixed[key]; !known {
			m.mixed[key] = m.toggle(source, change, slices.Contains(m.state.Candidates[arm.Base].Changes, change))
		}
		source = m.mixed[key]
	}
	return source
}

// toggle returns source with a change added or taken out, or nil if that cannot be done or changes nothing.
func (m *mixer) toggle(source files.Tree, change int, takeOut bool) files.Tree {
	before, after := m.sourceOf(*m.state.Candidates[change].Parent), m.sourceOf(change)
	if source == nil || before == nil || after == nil {
		return nil
	}
	if takeOut {
		before, after = after, before
	}
	next, applies := merge.Apply(source, before, after)
	if !applies || maps.EqualFunc(next, source, bytes.Equal) {
		return nil
	}
	return next
}

func (m *mixer) applies(arm evolution.Arm) bool { return m.mix(arm) != nil }

// errBadMix is the error for a mix that does not build, faults on the sample events, or is the module of a candidate with other changes.
var errBadMix = errors.New("the mix is no new harness")

// buildArm makes a candidate of the stored round's arm with this index. If that fails with [errBadMix], it records which change is to
// blame, so that the strategy does not ask for the same again.
func (e *Evolution) buildArm(ctx context.Context, index int) error {
	m := e.newMixer(e.snapshot())
	arm := m.state.Round.Arms[index]
	c, source, wasm, err := e.buildMix(ctx, m, arm)
	if errors.Is(err, errBadMix) {
		return e.blameToggle(ctx, m, arm)
	} else if err != nil {
		return err
	}
	// Only this goroutine adds candidates, so the number is still free. The files go first, so that a kill leaves no candidate without them.
	if err := e.storeSource(c.Number, source); err != nil {
		return err
	}
	if err := files.Save(e.moduleFile(c.Number), wasm); err != nil {
		return err
	}
	return e.update(func(s *evolution.State) {
		round := *s.Round
		round.Arms = slices.Clone(round.Arms)
		round.Arms[index] = evolution.Arm{Base: c.Number}
		s.Round, s.Candidates = &round, append(s.Candidates, c)
	})
}

func (e *Evolution) buildMix(ctx context.Context, m *mixer, arm evolution.Arm) (c *evolution.Candidate, source files.Tree, wasm []byte, err error) {
	if source = m.mix(arm); source == nil {
		return nil, nil, nil, errBadMix
	}
	c = &evolution.Candidate{
		Number: len(m.state.Candidates), Parent: &arm.Base, Rival: arm.Base, Origin: evolution.Mixed, Status: evolution.NotPromoted,
		Changes: evidence.Apart(m.state.Candidates[arm.Base].Changes, arm.Toggles), Flags: e.flagsOf(source), Spent: e.spent(),
	}
	wasm, c.Digest, err = e.buildAndCheck(ctx, source)
	if errors.As(err, new(*host.Fault)) && ctx.Err() == nil {
		return nil, nil, nil, errBadMix
	} else if err != nil {
		return nil, nil, nil, err
	}
	for _, other := range m.state.Candidates {
		if other.Digest == c.Digest && !slices.Equal(other.Changes, c.Changes) {
			return nil, nil, nil, errBadMix
		}
	}
	return c, source, wasm, nil
}

// blameToggle applies a failed arm's toggles one after another, and marks the first with which it fails. It then returns [errBadMix].
func (e *Evolution) blameToggle(ctx context.Context, m *mixer, arm evolution.Arm) error {
	order := m.state.ToggleOrder(arm)
	culprit := order[len(order)-1]
	for n := 1; n < len(order); n++ {
		_, _, _, err := e.buildMix(ctx, m, evolution.Arm{Base: arm.Base, Toggles: slices.Sorted(slices.Values(order[:n]))})
		if errors.Is(err, errBadMix) {
			culprit = order[n-1]
			break
		} else if err != nil {
			return err
		}
	}
	err := e.update(func(s *evolution.State) {
		if slices.Contains(s.Candidates[arm.Base].Changes, culprit) {
			s.Candidates[culprit].CannotRemove = true
		} else {
			s.Candidates[culprit].CannotAdd = true
		}
	})
	if err != nil {
		return err
	}
	return errBadMix
}
