package run

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// findEarlier opens the run to resume. Its limits on cost and trials still hold, unless new ones are given.
func (p *Plan) findEarlier() (err error) {
	p.earlier, err = runfolder.Open(p.Out)
	if err != nil {
		return err
	}
	p.MaxCost, p.MaxTrials = cmp.Or(p.MaxCost, p.earlier.MaxCost), cmp.Or(p.MaxTrials, p.earlier.MaxTrials)
	if p.SharesByDefault {
		p.ShareReplies, p.Learn.ShareReplies = p.earlier.ShareReplies, p.earlier.ShareReplies
	}
	if p.earlier.MaxEpisodeCost == 0 {
		return nil
	}
	p.Models, p.Aliases = slices.Clone(p.Models), maps.Clone(p.Aliases) // copied, so as not to modify the caller's
	for i, m := range p.Models {
		p.Models[i] = p.priceAsBefore(m)
	}
	for alias, m := range p.Aliases {
		p.Aliases[alias] = p.priceAsBefore(m)
	}
	return nil
}

// priceAsBefore returns m with the earlier run's price in place of a built-in one. A price decides where
// --max-episode-cost ends an episode, and a newer table must not keep a run from being finished.
func (p *Plan) priceAsBefore(m *model.Model) *model.Model {
	for _, old := range slices.Concat(p.earlier.Models, p.earlier.Aliases) {
		if old.Name == m.Ref && !m.PriceGiven && old.Price != nil && !reflect.DeepEqual(old.Price, m.Price) {
			p.note("%s keeps the price that this run began with, since --max-episode-cost counts by it. Your bill may differ.", m.Ref)
			kept := *m
			kept.Price = old.Price
			return &kept
		}
	}
	return m
}

// skipAsBefore skips the tasks that the run being resumed skipped. A dry run tries no image or oracle, so it could not find them.
func (p *Plan) skipAsBefore() error {
	if p.earlier == nil || !p.SkipUnsupported {
		return nil
	}
	reasons := map[string]string{}
	for _, s := range p.earlier.Skipped {
		reasons[s.Name] = s.Reason
	}
	return p.keepTasks(func(t *task.Task) error {
		if reasons[t.Name] != "" {
			return unrunnableError{errors.New(reasons[t.Name])}
		}
		return nil
	})
}

// reuseRewardFiles copies, from the run being resumed, the name of the reward file that each task's tests write.
func (p *Plan) reuseRewardFiles() {
	files := map[string][]string{}
	for _, t := range p.earlier.Tasks {
		files[t.Name] = t.RewardFiles
	}
	for _, t := range p.tasks {
		if len(files[t.Name]) == len(t.Steps) {
			p.rewardFiles[t] = files[t.Name]
		}
	}
}

// checkResume refuses to resume a run if anything that could alter a result has changed. The error lists the changes.
func (p *Plan) checkResume() error {
	if p.earlier == nil {
		return nil
	}
	was, now := &p.earlier.Record, p.record()
	var c changes
	c.settings(was, &now)
	differ(&c, "the harness", was.Harnesses, now.Harnesses, func(h runfolder.HarnessRecord) (string, any) { return h.Name, h.Digest })
	differ(&c, "the agent", was.Agents, now.Agents, func(a runfolder.AgentRecord) (string, any) { return a.Name, a.ResumeIdentity(a.Identity) })
	differ(&c, "the model", was.Models, now.Models, func(m runfolder.ModelRecord) (string, any) { return m.Name, m.Digest })
	differ(&c, "the alias", was.Aliases, now.Aliases, func(m runfolder.ModelRecord) (string, any) { return m.Alias, m.Name + m.Digest })
	differ(&c, "the task", was.Tasks, now.Tasks, func(t runfolder.TaskRecord) (string, any) { return t.Name, t.Digest })
	if !reflect.DeepEqual(was.Learning, now.Learning) {
		c.add("--learn, or a task to learn from, has changed")
	}
	if len(c) == 0 {
		differ(&c, "the memory of", was.Harnesses, now.Harnesses, func(h runfolder.HarnessRecord) (string, any) { return h.Name, cmp.Or(h.Memory, "none") })
		differ(&c, "the image of the task", was.Tasks, now.Tasks, func(t runfolder.TaskRecord) (string, any) { return t.Name, strings.Join(t.Images, " ") })
		c.models(p.earlier, &now)
		c.rights(p.earlier, &now)
	}
	if len(c) == 0 {
		return nil
	}
	return fmt.Errorf("the run in %s cannot be resumed, since its results would not be comparable:\n%w\nundo that, or give --out a new folder",
		p.Out, task.JoinCapped(c, "changes"))
}

// identityOf returns an agent's identity for run.json. On a resume, it also lists the agent's earlier compatible revisions.
func (p *Plan) identityOf(a agent.Agent) string {
	now := a.Identity(p.agentDigests[a.Name])
	if earlier := p.earlierIdentity(a); earlier != "" && a.ResumeIdentity(earlier) == a.ResumeIdentity(now) {
		return agent.JoinIdentities(earlier, now)
	}
	return now
}

func (p *Plan) earlierIdentity(a agent.Agent) string {
	if p.earlier == nil {
		return ""
	}
	for _, record := range p.earlier.Agents {
		if record.Name == a.Name {
			return record.Identity
		}
	}
	return ""
}

// AgentRevised reports whether a resumed run now uses a revision of the built-in agent that it has not used before.
func (p *Plan) AgentRevised() bool {
	return slices.ContainsFunc(p.Agents, func(a agent.Agent) bool {
		earlier := p.earlierIdentity(a)
		return earlier != "" && p.identityOf(a) != earlier
	})
}

// changes lists what keeps a run from being resumed.
type changes []error

func (c *changes) add(format string, args ...any) { *c = append(*c, fmt.Errorf("  "+format, args...)) }

func (c *changes) settings(was, now *runfolder.Record) {
	for _, change := range settings.Changes(was, now) {
		c.add("%s", change)
	}
	if was.Metering != now.Metering {
		c.add("the metering's version was %d, and is now %d", was.Metering, now.Metering)
	}
	if now.Reps < was.Reps {
		c.add("--reps was %d, and may only grow", was.Reps)
	}
}

// models adds to c each model whose base URL or price has changed. was and now must list the same models. A URL may be corrected
// until an episode has finished, and a price matters only with --max-episode-cost.
func (c *changes) models(was *runfolder.Folder, now *runfolder.Record) {
	earlier := slices.Concat(was.Models, was.Aliases)
	for _, m := range slices.Concat(now.Models, now.Aliases) {
		old := earlier[slices.IndexFunc(earlier, func(e runfolder.ModelRecord) bool { return e.Name == m.Name })]
		if old.Address != m.Address && hasEpisodes(was) {
			c.add("the base URL of %s has changed", m.Name)
		}
		if now.MaxEpisodeCost > 0 && !reflect.DeepEqual(old.Price, m.Price) {
			c.add("the price of %s has changed, and --max-episode-cost counts by it", m.Name)
		}
	}
}

// rights adds to c each task whose user had root's rights in the earlier run. was and now must list the same tasks.
func (c *changes) rights(was *runfolder.Folder, now *runfolder.Record) {
	had := map[string]bool{}
	for _, t := range was.Tasks {
		had[t.Name] = t.Unprivileged
	}
	for _, t := range now.Tasks {
		if t.Unprivileged && !had[t.Name] && hasEpisodes(was) {
			c.add("the user of the task %s had root's rights under release 1.0.0, and now has its own", t.Name)
		}
	}
}

func hasEpisodes(s *runfolder.Folder) bool {
	for r, err := range s.Results() {
		if err != nil || r.Status != trial.Error || r.EndedBy != episode.ByError { // the episode finished, even if its grading failed
			return true
		}
	}
	return false
}

// differ adds to c each item that is new, changed or missing in now, ignoring order. split returns an item's name and value. An empty
// value is not known yet, as in a dry run, and counts as unchanged.
func differ[T any](c *changes, what string, was, now []T, split func(T) (name string, value any)) {
	values := map[string]any{}
	for _, item := range was {
		name, value := split(item)
		values[name] = value
	}
	for _, item := range now {
		name, value := split(item)
		if old, ok := values[name]; !ok {
			c.add("%s %s is new", what, name)
		} else if old != value && value != "" {
			c.add("%s %s has changed", what, name)
		}
		delete(values, name)
	}
	for _, item := range was {
		if name, _ := split(item); values[name] != nil {
			c.add("%s %s is missing", what, name)
		}
	}
}
