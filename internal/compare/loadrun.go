package compare

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func (l *loader) readRun(dir string, onlyInput bool) error {
	run, err := runfolder.Open(dir)
	if err != nil {
		return err
	}
	if err := l.addTasks(run); err != nil {
		return err
	}
	byLabel, err := l.addCandidates(run)
	if err != nil {
		return err
	}
	l.addPrices(run)
	for _, planned := range run.Candidates {
		if err := l.addLearning(byLabel[planned.Label], run, planned); err != nil {
			return err
		}
	}
	for r, err := range run.Results() {
		if err != nil {
			return err
		}
		c := byLabel[r.Harness]
		trials := c.byTask[r.Task]
		trials[len(trials)-run.Reps+r.Rep-1] = l.addResult(c, r) // This run's trials follow those of the runs that were read before it.
	}
	l.runsRead++
	if onlyInput && run.Race {
		l.course, err = courseOf(run)
	}
	return err
}

// addResult adds a trial's spend to its candidate, and returns its outcome.
func (l *loader) addResult(c *candidate, r *trial.Result) outcome {
	c.usage.Add(r.Usage)
	c.paid.Add(r.Paid)
	c.scripted = c.scripted || r.Scripted
	c.unpriced = c.unpriced || r.Reward != nil && Cost(r.Usage) == nil
	o := outcomeOf(r)
	o.draw = drawOf(r, l.runsRead)
	l.widenRange(o.reward)
	return o
}

func outcomeOf(r *trial.Result) outcome {
	o := outcome{used: spendOf(r.Usage), paid: spendOf(r.Paid), discarded: r.DiscardedTries(), doubtful: r.Doubtful()}
	switch {
	case r.Reward == nil:
		o.state = failed
	case r.Status == trial.HarnessFault:
		o.state = faulted
	default:
		o.state, o.reward = graded, *r.Reward
		o.keptFailing = r.KeptFailing
	}
	return o
}

func (l *loader) addPrices(run *runfolder.Folder) {
	for _, m := range slices.Concat(run.Models, run.Aliases) {
		if first := l.prices[m.Name]; first == nil {
			l.prices[m.Name] = m.Price
		} else if m.Price != nil && !reflect.DeepEqual(first, m.Price) {
			l.repriced = true
		}
	}
}

// addLearning adds what a candidate spent on learning in a run. Runs are pooled only if they have the same memory, so it counts once.
func (l *loader) addLearning(c *candidate, run *runfolder.Folder, planned runfolder.Candidate) error {
	if c.source == run.Dir && harnessOf(run, planned).Memory != "" {
		l.warnings.addf("%s was given its memory, so its cost leaves out what that took to learn.", c.Label)
	}
	spent, err := run.LearningSpend(planned.Label)
	if err != nil || spent == nil {
		return err
	}
	if c.learning == nil {
		c.learning, c.unpriced = spent, c.unpriced || Cost(spent.Usage) == nil
	} else {
		c.learning.Paid.Add(spent.Paid)
	}
	return nil
}

func (l *loader) addTasks(run *runfolder.Folder) error {
	for _, t := range run.Tasks {
		switch first := l.taskSeen[t.Name]; {
		case first.digest == "":
			l.taskSeen[t.Name] = taskOrigin{t.Digest, run.Dir, t.Images, t.Grading, t.Unprivileged}
		case first.digest != t.Digest:
			return fmt.Errorf("the task %q differs between %s and %s; compare those runs one at a time", t.Name, first.source, run.Dir)
		case !slices.Equal(first.images, t.Images):
			return fmt.Errorf("the task %q ran in different images in %s and %s; compare those runs one at a time", t.Name, first.source, run.Dir)
		case !slices.Equal(first.grading, t.Grading):
			return fmt.Errorf("the task %q was graded in different ways in %s and %s, in a fresh fence or beside the agent's services; "+
				"compare those runs one at a time", t.Name, first.source, run.Dir)
		case first.unprivileged != t.Unprivileged:
			return fmt.Errorf("the user of the task %q had root's rights in only one of %s and %s, which release 1.0.0 wrote; "+
				"compare those runs one at a time", t.Name, first.source, run.Dir)
		}
	}
	for _, t := range run.Skipped {
		l.skipped[t.Name] = true
	}
	return nil
}

// addConditions notes and returns a run's value of each setting that could affect scores.
func (l *loader) addConditions(run *runfolder.Folder) map[string]string {
	conditions := settings.Conditions(&run.Record)
	for phrase, value := range conditions {
		l.conditions[phrase] = append(l.conditions[phrase], value)
	}
	// Different base URLs for a model get a warning, but do not split a candidate, since one server may come back on another port.
	for _, m := range slices.Concat(run.Models, run.Aliases) {
		phrase := "reached " + m.Name + " at different base URLs"
		l.conditions[phrase] = append(l.conditions[phrase], m.Address)
	}
	return conditions
}

// markRead refuses to read a candidate's trials in one run a second time.
func (l *loader) markRead(run *runfolder.Folder, label string) error {
	key := runKey{run.CreatedAt.UnixNano(), run.Seed, label}
	if first, twice := l.runSeen[key]; twice {
		return fmt.Errorf("%s and %s hold the same trials of %q; name only one of them", first, run.Dir, label)
	}
	l.runSeen[key] = run.Dir
	return nil
}

// addCandidates adds a run's candidates with every planned trial marked as missing, and returns them by label.
func (l *loader) addCandidates(run *runfolder.Folder) (map[string]*candidate, error) {
	conditions, byLabel := l.addConditions(run), map[string]*candidate{}
	for _, planned := range run.Candidates {
		if err := l.markRead(run, planned.Label); err != nil {
			return nil, err
		}
		setup, err := json.Marshal(append(setupOf(run, planned), harnessOf(run, planned).Digest, conditions))
		if err != nil {
			return nil, err
		}
		c := l.candidate(identity{planned.Label, string(setup)}, candidate{Candidate: planned, source: run.Dir})
		c.raced = c.raced || run.Race
		for _, t := range run.Tasks {
			c.byTask[t.Name] = append(c.byTask[t.Name], make([]outcome, run.Reps)...)
		}
		byLabel[planned.Label] = c
	}
	return byLabel, nil
}

// setupOf lists what a run records about a candidate's memory, agent and models, apart from prices and addresses.
func setupOf(run *runfolder.Folder, c runfolder.Candidate) []any {
	setup := []any{c}
	if m := run.MemoryOf(c.Label); m != nil {
		setup = append(setup, m.Digest)
	}
	for _, a := range run.Agents {
		if a.Name == c.Agent {
			setup = append(setup, a)
		}
	}
	for _, m := range run.Models {
		if m.Name == c.Model {
			setup = append(setup, m.Digest)
		}
	}
	for _, m := range run.Aliases {
		if c.Harness != runfolder.Bare { // Only a harness can call a model by its alias.
			setup = append(setup, m.Alias, m.Name, m.Digest)
		}
	}
	return setup
}
