package compare

import (
	"fmt"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

// baselines maps each candidate to its baseline, if it has one, and sets a.Baseline. A baseline maps to itself.
func (t *Table) baselines(name string, a *Analysis) (map[*candidate]*candidate, error) {
	if name != "" {
		a.Baseline = name
		return t.against(name, true)
	}
	first := t.candidates[0]
	for _, name := range []string{runfolder.Bare, first.Harness} {
		if found, err := t.against(name, false); err == nil {
			a.Baseline = name
			return found, nil
		}
	}
	a.Baseline = first.Label
	return t.against(first.Label, false)
}

// against takes name for a label, or else for a harness. Unless strict, the first of a harness's versions stands for it.
func (t *Table) against(name string, strict bool) (map[*candidate]*candidate, error) {
	found := map[*candidate]*candidate{}
	if i := slices.IndexFunc(t.candidates, func(c *candidate) bool { return c.Label == name }); i >= 0 {
		for _, c := range t.candidates {
			found[c] = t.candidates[i]
		}
		return found, nil
	}
	on, example := map[[2]string]*candidate{}, ""
	for _, c := range t.candidates {
		if c.Harness != name {
			continue
		}
		if other := on[c.setting()]; other == nil {
			on[c.setting()], example = c, c.Label
		} else if strict {
			return nil, fmt.Errorf("the baseline %q could be %q or %q; give one of those in full", name, other.Label, c.Label)
		}
	}
	if len(on) == 0 {
		return nil, t.unknownBaseline(name)
	}
	for _, c := range t.candidates {
		if b := on[c.setting()]; b != nil {
			found[c] = b
		}
	}
	if len(found) == len(on) && len(t.candidates) > 1 {
		return nil, fmt.Errorf("no other harness ran on the agent and model of the baseline %q; give a label in full, such as %q", name, example)
	}
	return found, nil
}

func (c *candidate) setting() [2]string { return [2]string{c.Agent, c.Model} }

func (t *Table) unknownBaseline(name string) error {
	var harnesses []string
	for _, c := range t.candidates {
		harnesses = append(harnesses, c.Harness)
	}
	if near := text.Nearest(name, append(harnesses, t.labels()...)); near != "" {
		return fmt.Errorf("the baseline %q is not among the results; did you mean %q?", name, near)
	}
	return fmt.Errorf("the baseline %q is not among the results; choose from %s", name, list(t.labels()))
}
