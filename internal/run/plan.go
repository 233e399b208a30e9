// Package run plans a set of trials, runs them, and keeps the folder that holds them.
package run

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/build"
	"github.com/cavesson-dev/cavesson/internal/fence"
	"github.com/cavesson-dev/cavesson/internal/gateway"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// Bare stands for no harness, as its path, its name and its digest.
const Bare = "none"

// maxTrials is far above any real run, and keeps a slip of the keyboard from starting an endless one.
const maxTrials = 10_000_000

// Options is what the operator asks for.
type Options struct {
	Harnesses []string // paths, or Bare
	Tasks     string
	Only      []string // task names; none means all
	Out       string
	Agent     agent.Agent
	Model     *model.Model
	Aliases   map[string]*model.Model
	Grant     []abi.Effect
	Reps      int
	Jobs      int
	Seed      uint64

	// Each episode's budget. Without Timeout, its time is the task's.
	MaxModelCalls int
	MaxTokens     int64
	Timeout       time.Duration

	Retry   gateway.RetryPolicy
	Builder build.Builder
}

// A Plan is a run that has passed its preflight. Nothing has been written yet.
type Plan struct {
	Options
	harnesses []harness
	tasks     []*task.Task
	hide      []string
}

type harness struct {
	name, digest   string
	*build.Harness // nil if it is Bare
}

// A cell is one planned trial.
type cell struct {
	harness *harness
	task    *task.Task
	rep     int
}

// NewPlan checks all that can be checked before a trial starts, the quick things first. The caller closes the plan.
func NewPlan(ctx context.Context, o Options) (*Plan, error) {
	p := &Plan{Options: o, hide: []string{o.Tasks, o.Out, o.Builder.CacheDir}}
	if home, err := os.UserHomeDir(); err == nil && home != "/" {
		p.hide = append(p.hide, home)
	}
	for _, check := range []func() error{
		func() error { return checkOut(o.Out) },
		p.loadTasks,
		p.checkNames,
		func() error { return p.tryFence(ctx) },
		func() error { return p.loadHarnesses(ctx) },
	} {
		if err := check(); err != nil {
			p.Close()
			return nil, err
		}
	}
	return p, nil
}

// Close frees the harnesses.
func (p *Plan) Close() {
	for _, h := range p.harnesses {
		if h.Harness != nil {
			_ = h.Close() // never fails
		}
	}
}

// Trials returns the number of trials.
func (p *Plan) Trials() int { return len(p.Harnesses) * len(p.tasks) * p.Reps }

func (p *Plan) loadTasks() error {
	all, err := task.LoadAll(p.Tasks)
	if err != nil {
		return err
	}
	// A task that is a link lies elsewhere, and one that was not selected may hold the same answers.
	for _, t := range all {
		if info, err := os.Lstat(t.Dir); err == nil && !info.IsDir() {
			p.hide = append(p.hide, t.Dir)
		}
	}
	if p.tasks, err = task.Select(all, p.Only); err != nil {
		return err
	}
	for _, t := range p.tasks {
		if err := fence.CheckTarget(t.Workdir); err != nil {
			return fmt.Errorf("task %s: %w", t.Name, err)
		}
	}
	if p.Reps > maxTrials || p.Trials() > maxTrials {
		return fmt.Errorf("a run holds at most %d trials; lower --reps, or split the run", maxTrials)
	}
	return nil
}

func harnessName(path string) string {
	if path == Bare {
		return Bare
	}
	return build.Name(path)
}

func (p *Plan) checkNames() error {
	paths := map[string]string{}
	for _, path := range p.Harnesses {
		name := harnessName(path)
		if other, taken := paths[name]; taken {
			return fmt.Errorf("the harnesses %s and %s are both named %q; rename one, or use --reps to repeat it", other, path, name)
		}
		paths[name] = path
	}
	return nil
}

// tryFence finds a machine where nothing untrusted can run before every trial does.
func (p *Plan) tryFence(ctx context.Context) error {
	f, err := fence.Start(ctx, fence.Spec{Hide: p.hide, Gateway: true, Self: true})
	if err != nil {
		return err
	}
	defer f.Close()
	if exit, err := f.Run(ctx, fence.Command{Args: []string{"/bin/bash", "-c", ":"}}); err != nil || exit == 0 {
		return err
	}
	return errors.New("agents and tests need /bin/bash, which does not run inside the fence; install bash")
}

// loadHarnesses reports every harness that is refused, so that they can all be mended at once.
func (p *Plan) loadHarnesses(ctx context.Context) error {
	p.Builder.Hide = p.hide
	var errs []error
	for _, path := range p.Harnesses {
		h := harness{name: harnessName(path), digest: Bare}
		if path != Bare {
			var err error
			if h.Harness, err = p.Builder.Load(ctx, path); ctx.Err() != nil {
				return context.Cause(ctx)
			} else if err == nil {
				h.digest, err = h.Digest(), p.admit(h.name, h.Manifest())
			}
			errs = append(errs, err)
		}
		p.harnesses = append(p.harnesses, h)
	}
	return errors.Join(errs...)
}

func (p *Plan) admit(name string, m *abi.Manifest) error {
	for _, effect := range m.Effects {
		if !slices.Contains(p.Grant, effect) {
			return fmt.Errorf("%s needs the %v effect; pass --grant %[2]v to allow it", name, effect)
		}
	}
	return p.Agent.Check(name, m)
}

// cells yields the harnesses side by side, so that a provider's bad hour hits them all alike.
func (p *Plan) cells() iter.Seq[cell] {
	return func(yield func(cell) bool) {
		for rep := 1; rep <= p.Reps; rep++ {
			for _, t := range p.tasks {
				for i := range p.harnesses {
					if !yield(cell{&p.harnesses[i], t, rep}) {
						return
					}
				}
			}
		}
	}
}

// seed never depends on the harness, so that candidates meet the same luck.
func (p *Plan) seed(c cell) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %s", p.Seed, c.rep, c.task.Name))
	return binary.LittleEndian.Uint64(sum[:])
}
