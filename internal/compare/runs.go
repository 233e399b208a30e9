package compare

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// A runKey is the same in every copy of a run, also after one has been resumed.
type runKey struct {
	created int64
	seed    uint64
	label   string
}

func (l *loader) readRun(dir string, alone bool) error {
	s, err := runfolder.Open(dir)
	if err != nil {
		return err
	}
	if err := l.addTasks(s); err != nil {
		return err
	}
	byLabel, err := l.addCandidates(s)
	if err != nil {
		return err
	}
	for r, err := range s.Results() {
		if err != nil {
			return err
		}
		c := byLabel[r.Harness]
		c.usage.Add(r.Usage)
		c.paid.Add(r.Paid)
		c.scripted = c.scripted || r.Scripted
		o, trials := outcomeOf(r), c.byTask[r.Task]
		trials[len(trials)-s.Reps+r.Rep-1] = o // this run's are the last
		l.widen(o.reward)
	}
	if alone && s.Race {
		l.course, err = courseOf(s)
	}
	return err
}

func outcomeOf(r *trial.Result) outcome {
	switch {
	case r.Reward == nil:
		return outcome{state: failed}
	case r.Status == trial.HarnessFault:
		return outcome{state: faulted}
	}
	return outcome{state: graded, reward: *r.Reward}
}

func (l *loader) addTasks(s *runfolder.Folder) error {
	for _, t := range s.Tasks {
		if first := l.taskSeen[t.Name]; first.digest == "" {
			l.taskSeen[t.Name] = origin{t.Digest, s.Dir, t.Images}
		} else if first.digest != t.Digest {
			return fmt.Errorf("the task %q differs between %s and %s; compare those runs one at a time", t.Name, first.source, s.Dir)
		} else if !slices.Equal(first.images, t.Images) {
			return fmt.Errorf("the task %q ran in different images in %s and %s; compare those runs one at a time", t.Name, first.source, s.Dir)
		}
	}
	for _, t := range s.Skipped {
		l.skipped[t.Name] = true
	}
	return nil
}

// addCandidates enters every planned trial as missing.
func (l *loader) addCandidates(s *runfolder.Folder) (map[string]*candidate, error) {
	shared := l.addConditions(s)
	digests, byLabel := map[string]string{}, map[string]*candidate{}
	for _, h := range s.Harnesses {
		digests[h.Name] = h.Digest
	}
	for _, planned := range s.Candidates {
		key := runKey{s.CreatedAt.UnixNano(), s.Seed, planned.Label}
		if first, twice := l.runSeen[key]; twice {
			return nil, fmt.Errorf("%s and %s hold the same trials of %q; name only one of them", first, s.Dir, planned.Label)
		}
		l.runSeen[key] = s.Dir
		setup, err := json.Marshal(append(setupOf(s, planned), digests[planned.Harness], shared))
		if err != nil {
			return nil, err
		}
		c := l.candidate(identity{planned.Label, string(setup)}, candidate{Candidate: planned, source: s.Dir})
		c.raced, byLabel[planned.Label] = c.raced || s.Race, c
		for _, t := range s.Tasks {
			c.byTask[t.Name] = append(c.byTask[t.Name], make([]outcome, s.Reps)...)
		}
	}
	return byLabel, nil
}

// setupOf lists what the plan says of a candidate's agent and models, prices aside.
func setupOf(s *runfolder.Folder, c runfolder.Candidate) []any {
	setup := []any{c}
	if m := s.MemoryOf(c.Label); m != nil {
		setup = append(setup, m.Digest)
	}
	for _, a := range s.Agents {
		if a.Name == c.Agent {
			setup = append(setup, a)
		}
	}
	for _, m := range s.Models {
		if m.Name == c.Model {
			setup = append(setup, m.Digest)
		}
	}
	for _, m := range s.Aliases {
		if c.Harness != runfolder.Bare {
			setup = append(setup, m.Alias, m.Name, m.Digest)
		}
	}
	return setup
}
