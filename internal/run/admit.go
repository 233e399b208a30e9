package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

// A Refusal is a preflight's error for which a harness is to blame.
type Refusal struct {
	error
	// ForAuthor says the same to one who can change only the harness. Only [Options.CheckPermissions] sets it.
	ForAuthor string
}

func (r Refusal) Unwrap() error { return r.error }

// CheckPermissions returns a [Refusal] if a harness needs an effect that is not granted, or must learn and may not.
// hasMemory says that the operator has given it a memory, so that it need not learn.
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

// loadHarnesses reports every harness that is refused, so that they can all be mended at once.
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
	h.Harness, err = p.Builder.Load(ctx, h.path)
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
