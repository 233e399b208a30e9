package compare

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// A Pool is several runs from one folder, of eval or of an evolution, read as if they were one run. A candidate is a module under one
// set-up, whatever the runs named it. An episode that several runs scored counts once.
type Pool struct {
	// Record has the candidates, harnesses, agents, models and tasks of all the runs, and otherwise the first run's settings. Its Reps
	// is the most trials that any task has.
	runfolder.Record
	runs       []*runfolder.Folder
	searched   bool // Whether an evolution chose these trials.
	candidates []*pooledCandidate
	byLabel    map[string]*pooledCandidate
	warnings   warnings
}

type pooledCandidate struct {
	runfolder.Candidate // As the first of its runs has it, until nameCandidates.
	digest, setup       string
	conditions          string // The settings of its runs. Only runs with equal settings share episodes.
	parts               []part
	byTask              map[string][]*pooledTrial
}

// A part is a candidate's share of one run.
type part struct {
	run     *runfolder.Folder
	planned runfolder.Candidate
}

// newPool merges runs, which must be in the order in which they were made.
func newPool(runs []*runfolder.Folder, searched bool) (*Pool, error) {
	p := &Pool{Record: runs[0].Record, runs: runs, searched: searched, byLabel: map[string]*pooledCandidate{}}
	p.Candidates, p.Harnesses, p.Memories, p.Tasks, p.Agents, p.Models, p.Aliases, p.Skipped = nil, nil, nil, nil, nil, nil, nil, nil
	bySetup, taskNames := map[string]*pooledCandidate{}, map[string]string{}
	for _, run := range runs {
		p.addSettings(run)
		names := p.addTasks(run, taskNames)
		conditions := settings.Conditions(&run.Record)
		for _, planned := range run.Candidates {
			digest := harnessOf(run, planned).Digest
			setup, err := json.Marshal(append(setupOf(run, planned)[1:], planned.Agent, planned.Model, digest, conditions))
			if err != nil {
				return nil, err
			}
			c := bySetup[string(setup)]
			if c == nil {
				c = &pooledCandidate{Candidate: planned, digest: digest, setup: string(setup), byTask: map[string][]*pooledTrial{}}
				c.conditions = fmt.Sprint(conditions)
				bySetup[c.setup], p.candidates = c, append(p.candidates, c)
			}
			if err := c.addPart(part{run, planned}, names); err != nil {
				return nil, err
			}
		}
	}
	p.nameCandidates()
	p.numberTrials()
	return p, nil
}

func harnessOf(run *runfolder.Folder, c runfolder.Candidate) runfolder.HarnessRecord {
	for _, h := range run.Harnesses {
		if h.Name == c.Harness {
			return h
		}
	}
	return runfolder.HarnessRecord{}
}

func (p *Pool) addSettings(run *runfolder.Folder) {
	p.Agents = union(p.Agents, run.Agents, func(a runfolder.AgentRecord) string { return a.Name })
	p.Models = union(p.Models, run.Models, func(m runfolder.ModelRecord) string { return m.Name })
	p.Aliases = union(p.Aliases, run.Aliases, func(m runfolder.ModelRecord) string { return m.Name })
	p.Skipped = union(p.Skipped, run.Skipped, func(s runfolder.Skipped) string { return s.Name })
	p.Modes = union(p.Modes, run.Modes, func(mode string) string { return mode })
	p.Learning = cmp.Or(p.Learning, run.Learning)
}

// union appends to have each item of more whose name it lacks.
func union[T any](have, more []T, name func(T) string) []T {
	for _, item := range more {
		if !slices.ContainsFunc(have, func(other T) bool { return name(other) == name(item) }) {
			have = append(slices.Clip(have), item)
		}
	}
	return have
}

// addTasks returns the pool's name for each task of a run. A task that changed between runs gets a second name. known maps each
// version of a task that has been met to its name.
func (p *Pool) addTasks(run *runfolder.Folder, known map[string]string) (names []string) {
	for _, t := range run.Tasks {
		version := fmt.Sprintf("%q %v %v %v %v", t.Name, t.Digest, t.Images, t.Grading, t.Unprivileged)
		if known[version] == "" {
			name := t.Name
			for n := 2; slices.ContainsFunc(p.Tasks, func(other runfolder.TaskRecord) bool { return other.Name == t.Name }); n++ {
				t.Name = fmt.Sprintf("%s (version %d)", name, n)
			}
			if t.Name != name {
				p.warnings.addf("The task %s changed between runs, so %s counts as another task.", name, t.Name)
			}
			known[version], p.Tasks = t.Name, append(p.Tasks, t)
		}
		names = append(names, known[version])
	}
	return names
}

// nameCandidates gives each candidate a label of its own. Modules that share a name get the start of their digest, and further
// set-ups of one module get a number.
func (p *Pool) nameCandidates() {
	digests := map[string]map[string]bool{}
	for _, c := range p.candidates {
		if digests[c.Harness] == nil {
			digests[c.Harness] = map[string]bool{}
		}
		digests[c.Harness][c.digest] = true
	}
	apart := map[string]bool{}
	for _, c := range p.candidates {
		first := c.parts[0]
		if len(digests[c.Harness]) > 1 {
			name := fmt.Sprintf("%s-%.8s", c.Harness, strings.TrimPrefix(c.digest, "sha256:"))
			c.Harness, c.Label = name, name+strings.TrimPrefix(c.Label, c.Harness)
		}
		label := c.Label
		for n := 2; p.byLabel[c.Label] != nil; n++ {
			c.Label, apart[label] = fmt.Sprintf("%s (set-up %d)", label, n), true
		}
		p.byLabel[c.Label], p.Candidates = c, append(p.Candidates, c.Candidate)
		h := harnessOf(first.run, first.planned)
		h.Name = c.Label
		p.Harnesses = append(p.Harnesses, h)
	}
	if len(apart) > 0 {
		p.warnings.addf("These ran under several set-ups, which differ in agent, model, memory, budget, limits or permissions, "+
			"and are kept apart: %s.", list(slices.Sorted(maps.Keys(apart))))
	}
}

// Results yields the result of each trial, with the pool's label, task and repetition, in the order of [runfolder.Folder.Results].
func (p *Pool) Results() iter.Seq2[*trial.Result, error] {
	return func(yield func(*trial.Result, error) bool) {
		for _, c := range p.candidates {
			for _, task := range p.Tasks {
				for _, t := range c.byTask[task.Name] {
					if t.result == nil {
						continue
					}
					r := *t.result
					r.Harness, r.Task, r.Rep = c.Label, task.Name, t.number
					if !yield(&r, nil) {
						return
					}
				}
			}
		}
	}
}

// TrialDir returns where the files of one of [Pool.Results] are, or "" if there is no such trial.
func (p *Pool) TrialDir(label, task string, rep int) string {
	if c := p.byLabel[label]; c != nil {
		for _, t := range c.byTask[task] {
			if t.number == rep {
				return t.dir
			}
		}
	}
	return ""
}

// Planned returns the number of trials that the runs were to play.
func (p *Pool) Planned() (trials int) {
	for _, c := range p.candidates {
		for _, all := range c.byTask {
			trials += len(all)
		}
	}
	return trials
}

// PaidForControls returns what all the runs were billed for the controls that were made from a candidate.
func (p *Pool) PaidForControls(label string) (paid budget.Usage, err error) {
	for _, part := range p.byLabel[label].parts {
		more, err := part.run.PaidForControls(part.planned.Label)
		if err != nil {
			return paid, err
		}
		paid.Add(more)
	}
	return paid, nil
}
