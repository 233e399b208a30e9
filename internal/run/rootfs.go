package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/trial/containers"
)

// leakError is the error for a task whose files or image would let the agent read the oracle or the solution.
type leakError struct{ error }

// findRootFSs gets each task's images, which may take a pull or a build.
func (p *Plan) findRootFSs(ctx context.Context) error {
	p.fetchAhead(ctx, p.tasks)
	err := p.keepTasks(func(t *task.Task) (err error) {
		if ctx.Err() == nil {
			p.rootFS[t], err = p.findRootFS(ctx, t)
		}
		return err
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// AgentRootFS returns the file system that the agent of a chosen task starts in. It can be read until Close.
func (p *Plan) AgentRootFS(t *task.Task) *rootfs.RootFS { return p.rootFS[t].Agent }

// noteUnusedSettings warns of each --image that no task asked for, and of settings in the tasks that Cavesson ignores.
func (p *Plan) noteUnusedSettings() {
	for _, name := range p.images.Unused() {
		p.note("--image %s has no effect, since no task asked for that image.", name)
	}
	noted := slices.DeleteFunc(slices.Clone(p.tasks), func(t *task.Task) bool { return len(t.Notes) == 0 })
	if len(noted) > 0 {
		p.note("%d of the tasks have settings with no effect here, which `cavesson tasks list` shows. The first, in %s: %s", len(noted), noted[0].Name, noted[0].Notes[0])
	}
}

func (p *Plan) findRootFS(ctx context.Context, t *task.Task) (*rootfs.Set, error) {
	for _, a := range p.Agents {
		if err := a.CheckMCPServers(t.MCPServers); err != nil {
			return nil, unrunnableError{fmt.Errorf("task %s: %w", t.Name, err)}
		}
	}
	set, err := p.fetch(ctx, t)
	if err != nil {
		return nil, err
	}
	if len(set.Ignored) > 0 {
		p.note("%s runs on the host's system folders, without: %.300q", t.Name, set.Ignored)
	}
	if set.Agent.Image != nil {
		if err := p.checkImage(ctx, t, set.Agent); err != nil {
			return nil, err
		}
	}
	return set, nil
}

// checkImage refuses an agent's image that holds the oracle, or in which an agent could not start.
func (p *Plan) checkImage(ctx context.Context, t *task.Task, root *rootfs.RootFS) error {
	if err := containers.Check(root); err != nil {
		return unrunnableError{fmt.Errorf("task %s: %w", t.Name, err)}
	}
	for _, path := range []string{"/solution/solve.sh", "/tests/test.sh"} {
		if _, err := root.Stat(path); err == nil {
			return leakError{fmt.Errorf("task %s: its image holds %s, which the agent could read; take it out of the image", t.Name, path)}
		}
	}
	for _, a := range p.Agents {
		if err := a.CheckImage(root.Stat); err != nil {
			return unrunnableError{fmt.Errorf("task %s: %w", t.Name, err)}
		}
	}
	if slices.Contains(p.Grant, abi.EffectAgent) && agent.Builtin.CheckImage(root.Stat) != nil {
		const why = "its image has no /bin/bash, in which a harness's sub-agent runs commands; add bash to the image, or do not grant agent"
		return unrunnableError{fmt.Errorf("task %s: %s", t.Name, why)}
	}
	if err := p.checkInstalls(t, root); err != nil {
		return fmt.Errorf("task %s: %w", t.Name, err)
	}
	needsLibraries := func(a agent.Agent) bool { return a.NeedsLibraries(root.Shell()) }
	inFence := p.Agents
	if slices.Contains(p.Grant, abi.EffectAgent) || slices.Contains(p.Grant, abi.EffectFiles) { // these run cavesson there, as that agent does
		inFence = []agent.Agent{agent.Builtin}
	}
	if p.Executor == nil && slices.ContainsFunc(inFence, needsLibraries) {
		loads, err := root.LoadsSelf(ctx, p.Sandboxes.Backend)
		if err != nil {
			return fmt.Errorf("task %s: %w", t.Name, err)
		}
		if !loads {
			return unrunnableError{fmt.Errorf("task %s: its image lacks libraries that this cavesson needs; build a static one, with CGO_ENABLED=0", t.Name)}
		}
	}
	return nil
}

// checkInstalls refuses a task whose agent runs as a user who could not read it. Workers have their own installations, which each
// episode checks.
func (p *Plan) checkInstalls(t *task.Task, root *rootfs.RootFS) error {
	isUnprivileged := func(step task.Step) bool { return root.IsUnprivileged(step.AgentUser) }
	if p.Executor != nil || !slices.ContainsFunc(t.Steps, isUnprivileged) {
		return nil
	}
	for _, a := range p.Agents {
		if err := a.CheckOpenToAll(); err != nil {
			return unrunnableError{err}
		}
	}
	return nil
}

// checkNetwork refuses a task if --network is to grant hosts that it asks for, and they cannot be allowed.
func (p *Plan) checkNetwork(t *task.Task) error {
	for i := range t.Steps {
		if _, _, err := p.Sandboxes.Modes.GrantedHosts(&t.Steps[i]); err != nil {
			return fmt.Errorf("task %s: allowed_hosts: %w", t.Name, err)
		}
	}
	return nil
}

func (p *Plan) checkModes() error {
	if p.Sandboxes.Modes.GradeInPlace && p.Executor != nil {
		return errors.New("--grade-in-place would send the oracles to the workers; leave it out, or run on one machine")
	}
	return nil
}
