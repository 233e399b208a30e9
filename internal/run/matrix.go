package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

// maxCandidates is the most candidates in a run. It keeps a mistake in the flags from exhausting memory.
const maxCandidates = 100_000

type candidate struct {
	runfolder.Candidate
	harness *harness
	agent   agent.Agent
	model   *model.Model // bound to an API format that the agent speaks
}

// makeMatrix builds the candidates: every combination of a harness, an agent, and a model whose API format that agent speaks.
func (p *Plan) makeMatrix() error {
	if err := errors.Join(p.nameHarnesses(), p.checkAgents(), p.checkModels()); err != nil {
		return err
	}
	pairs, err := p.pairAgentsWithModels()
	if err != nil {
		return err
	}
	if len(pairs)*len(p.harnesses) > maxCandidates {
		return fmt.Errorf("a run holds at most %d candidates; split it", maxCandidates)
	}
	labels := map[string]bool{}
	for _, c := range pairs {
		for _, h := range p.harnesses {
			c.harness = h
			c.Candidate = runfolder.Candidate{Label: h.name, Harness: h.name, Agent: c.agent.Name, Model: c.model.Ref}
			if len(p.Agents) > 1 {
				c.Label += "@" + c.Agent
			}
			if len(p.Models) > 1 {
				c.Label += "@" + c.Model
			}
			if labels[c.Label] {
				return fmt.Errorf("two candidates would be labelled %q; take the @ out of a name", c.Label)
			}
			labels[c.Label] = true
			p.candidates = append(p.candidates, c)
		}
	}
	if p.earlier != nil { // a resume keeps the candidates' order, which affects a race's decisions
		was := map[string]int{}
		for i, c := range p.earlier.Candidates {
			was[c.Label] = i
		}
		slices.SortStableFunc(p.candidates, func(a, b candidate) int { return was[a.Label] - was[b.Label] })
	}
	return nil
}

// pairAgentsWithModels returns a candidate, without a harness yet, for each agent and model that share an API format. It fails if
// some agent or model is in no pair.
func (p *Plan) pairAgentsWithModels() (pairs []candidate, err error) {
	// alone maps each agent's and model's name to why it is in no pair, or to nil. Names cannot clash: only a model's has a slash.
	alone := map[string]error{}
	for _, a := range p.Agents {
		for _, m := range p.Models {
			bound, err := a.Bind(m)
			if err == nil {
				pairs = append(pairs, candidate{agent: a, model: bound})
			} else {
				p.Skipped = append(p.Skipped, runfolder.Skipped{Name: a.Name + "@" + m.Ref, Reason: "they have no format in common"})
			}
			for _, name := range []string{a.Name, m.Ref} {
				if _, seen := alone[name]; err == nil || !seen {
					alone[name] = err
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(alone)) {
		if alone[name] != nil {
			return nil, alone[name]
		}
	}
	for _, pair := range pairs {
		for _, alias := range slices.Sorted(maps.Keys(p.Aliases)) {
			if m, format := p.Aliases[alias], pair.model.Format(); !m.Speaks(format) { // the gateway cannot convert formats
				return nil, fmt.Errorf("--alias %s: %s does not speak the %s format, as this run does; choose a provider that does", alias, m.Ref, format)
			}
		}
	}
	return pairs, nil
}

func (p *Plan) nameHarnesses() error {
	paths := map[string]string{}
	for _, path := range p.Harnesses {
		h := &harness{path: path, name: runfolder.Bare, digest: runfolder.Bare}
		if path != runfolder.Bare {
			h.name, h.digest = build.Name(path), ""
		}
		if other, taken := paths[h.name]; taken {
			return fmt.Errorf("the harnesses %s and %s are both named %q; rename one, or use --reps to repeat it", other, path, h.name)
		}
		paths[h.name] = path
		p.harnesses = append(p.harnesses, h)
	}
	return nil
}

// checkAgents refuses an agent that is listed twice, or whose mounts would expose the tasks, the results or the home folder.
func (p *Plan) checkAgents() error {
	for i, a := range p.Agents {
		if slices.ContainsFunc(p.Agents[:i], func(b agent.Agent) bool { return a.Name == b.Name }) {
			return fmt.Errorf("the agent %s is listed twice; list it once", a.Name)
		}
		for _, m := range a.Mounts() {
			if err := GuardMount(m.Source, p.Tasks, p.topFolder()); err != nil {
				return fmt.Errorf("the agent %s: %w", a.Name, err)
			}
		}
	}
	return nil
}

func (p *Plan) checkModels() error {
	for i, m := range p.Models {
		if slices.ContainsFunc(p.Models[:i], func(n *model.Model) bool { return m.Ref == n.Ref }) {
			return fmt.Errorf("the model %s is listed twice; list it once", m.Ref)
		}
	}
	return nil
}

// A Refusal is an error, found before any trial starts, for which a harness is to blame.
type Refusal struct {
	error
	// ForAuthor is the message for the harness's author, who cannot change the flags. Only [Options.CheckPermissions] sets it.
	ForAuthor string
}

func (r Refusal) Unwrap() error { return r.error }

// CheckPermissions returns a [Refusal] if a harness needs an effect that is not granted, or has a learn hook without --learn.
// hasMemory means that --memory gave the harness a memory, so it needs no --learn.
func (o *Options) CheckPermissions(name string, m *abi.Manifest, hasMemory bool) error {
	for _, effect := range m.Effects {
		if !slices.Contains(o.Grant, effect) {
			return Refusal{
				error:     fmt.Errorf("%s needs the %v effect; pass --grant %[2]v to allow it", name, effect),
				ForAuthor: fmt.Sprintf("it needs the %v effect, which is not granted; do without", effect),
			}
		}
	}
	if slices.Contains(m.Hooks, abi.HookLearn) && !hasMemory && !o.Learn.On() {
		return Refusal{
			error:     fmt.Errorf("%s has the learn hook; pass --learn episodes or --learn labels, or give it a memory with --memory %[1]s=FILE", name),
			ForAuthor: "it has the learn hook, which this evolution does not fire; do without",
		}
	}
	return nil
}

// loadHarnesses builds and checks each harness. It reports all failures together, so that they can be fixed at once.
func (p *Plan) loadHarnesses(ctx context.Context) error {
	p.Builder.Backend, p.Builder.Hide = p.Sandboxes.Backend, p.hide
	var errs []error
	for _, h := range p.harnesses {
		if h.path == runfolder.Bare {
			continue
		}
		errs = append(errs, p.load(ctx, h))
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return errors.Join(errs...)
}

// load builds a harness, and checks that it can work in this run.
func (p *Plan) load(ctx context.Context, h *harness) (err error) {
	err = p.loadModule(ctx, h)
	if errors.As(err, new(*host.Fault)) {
		return Refusal{error: err}
	}
	if err != nil {
		return err
	}
	h.digest = h.Digest()
	if err := p.CheckPermissions(h.name, h.Manifest(), h.memory != nil); err != nil {
		return err
	}
	if p.Sandboxes.Modes.GradeInPlace && slices.Contains(h.Manifest().Effects, abi.EffectAttempt) {
		return Refusal{error: fmt.Errorf("%s makes attempts in fences of their own, which tests in the agent's fence would not see; "+
			"leave out --grade-in-place", h.name)}
	}
	for _, a := range p.Agents {
		if err := a.CheckHarness(h.name, h.Manifest()); err != nil {
			return Refusal{error: err}
		}
	}
	return nil
}
