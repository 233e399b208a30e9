package run

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/internal/agent/builtin"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/sandbox/probe"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/image"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// NewPlan makes every check that is possible before a trial starts, the quick ones first. The caller closes the plan.
func NewPlan(ctx context.Context, o Options) (*Plan, error) {
	p := newPlan(o)
	err := inOrder(p.checkOut, p.readOnlyChecks,
		func() error { return p.probeFence(ctx) },
		func() error { return p.loadHarnesses(ctx) },
		func() error { return p.readyTasks(ctx) },
		func() error { return p.readyTraining(ctx) },
		p.checkResume,
	)
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func newPlan(o Options) *Plan {
	p := &Plan{
		Options:      o,
		hide:         append([]string{o.Tasks, o.topFolder(), o.Builder.CacheDir}, o.Sandboxes.Hide...),
		secrets:      o.Secrets(),
		agentDigests: map[string]string{},
		rootFS:       map[*task.Task]*rootfs.Set{},
		rewardFiles:  map[*task.Task][]string{},
		images:       &image.Store{Dir: o.Builder.CacheDir, Replace: o.Images, Progress: o.Progress},
	}
	if home, err := os.UserHomeDir(); err == nil && home != "/" {
		p.hide = append(p.hide, home)
	}
	return p
}

// checkOut refuses an --out folder that is unsafe or not empty, unless it holds the run that --resume continues.
func (p *Plan) checkOut() error {
	if err := GuardOut(p.Out, p.Tasks); err != nil {
		return err
	}
	if !runfolder.HoldsRun(p.Out) {
		return runfolder.CheckUnused(p.Out)
	}
	if !p.Resume {
		return fmt.Errorf("%s already holds a run; give --out a new or empty folder, or go on with it by --resume", p.Out)
	}
	return p.findEarlier()
}

// inOrder runs steps until one fails.
func inOrder(all ...func() error) error {
	for _, step := range all {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// readOnlyChecks makes the checks that start no process or build, and that a dry run therefore makes too.
func (p *Plan) readOnlyChecks() error {
	return inOrder(p.checkEnv, p.checkModes, p.makeMatrix, p.checkPrices, p.noteRetired,
		p.chooseTasks, p.chooseTraining, p.readMemories, p.checkSize, p.identifyAgents)
}

func (p *Plan) checkEnv() error {
	if err := sandbox.CheckKeys(p.keys(), p.Sandboxes.Agent.Env, p.Sandboxes.Oracle.Env); err != nil {
		return err
	}
	_, err := builtin.ToolTimeout(p.Sandboxes.Agent.Env.Values[builtin.EnvToolTimeout])
	return err
}

// noteRetired warns of a model that is past its retirement. It is not refused, since a proxy may still serve that name.
func (p *Plan) noteRetired() error {
	for _, m := range p.allModels() {
		if m.Traits.Retired(time.Now()) {
			p.note("%s was listed to retire on %s, so its provider may refuse it.", m.Ref, m.Traits.Retires)
		}
	}
	return nil
}

// checkPrices refuses --max-cost and --max-episode-cost if some model has no price and does not report its own cost.
func (p *Plan) checkPrices() error {
	if p.MaxCost == 0 && p.Budget.MaxEpisodeCost == 0 {
		return nil
	}
	flag := "--max-cost"
	if p.MaxCost == 0 {
		flag = "--max-episode-cost"
	}
	for _, m := range p.allModels() {
		if m.Price != nil || m.ReportsCost() {
			continue
		}
		key := m.Ref
		if m.Scripted {
			key = m.Name
		}
		return fmt.Errorf("%s needs the price of %s, which is unknown; pass --prices FILE with the line `%s: {input: 1.25, output: 10}`, "+
			"holding its own dollars for a million tokens, or with LiteLLM's table; or use --max-tokens", flag, m.Ref, key)
	}
	return nil
}

func (p *Plan) checkSize() error {
	if p.Reps > runfolder.MaxTrials || len(p.candidates)*len(p.tasks) > runfolder.MaxTrials || p.Trials() > runfolder.MaxTrials {
		return fmt.Errorf("a run holds at most %d trials; lower --reps, or split the run", runfolder.MaxTrials)
	}
	if p.MaxTrials > 0 && p.Trials() > p.MaxTrials {
		return fmt.Errorf("the plan has %d trials (%d candidates, %d tasks, %d repetitions), and max-trials is %d; "+
			"make it smaller with --task, --sample or --reps",
			p.Trials(), len(p.candidates), len(p.tasks), p.Reps, p.MaxTrials)
	}
	return nil
}

func (p *Plan) identifyAgents() (err error) {
	for _, a := range p.Agents {
		if p.agentDigests[a.Name], err = a.Digest(); err != nil {
			return err
		}
	}
	return nil
}

// runProbe is a variable so that a test can have the probe fail.
var runProbe = probe.Run

// probeFence tests that the fence isolates its contents on this machine, and selects the back end that passed for the whole run.
func (p *Plan) probeFence(ctx context.Context) (err error) {
	if p.local.Cavesson, err = digest.Self(); err != nil {
		return err
	}
	if !p.needsFence() {
		return nil
	}
	if err := fence.CheckBackend(p.Sandboxes.Backend); err != nil {
		return err
	}
	p.probe, err = runProbe(ctx, probe.Options{Backend: p.Sandboxes.Backend, Hide: p.hide})
	if err == nil {
		err = p.probe.Ready()
	}
	if err != nil && p.Executor != nil {
		return fmt.Errorf("%w\na coordinator needs no fence if its harnesses are .wasm files and it has --grader-invite", err)
	}
	if err != nil {
		return err
	}
	p.Sandboxes.Backend = p.probe.Policy.Backend
	p.local.Probe = trial.Probe{Digest: p.probe.Digest, Checks: len(p.probe.Checks)}
	if p.Sandboxes.Modes.UnguardedReward || p.Executor != nil && p.Executor.Grades() {
		return nil
	}
	return oracle.CheckGuard(ctx, p.Sandboxes.Backend)
}

// probeImages probes a fence with an image too, if a task has one and may run on this machine.
func (p *Plan) probeImages(ctx context.Context) error {
	hasImage := func(t *task.Task) bool { return p.rootFS[t].Images() != nil }
	if !p.needsFence() || !slices.ContainsFunc(p.tasks, hasImage) {
		return nil
	}
	return probe.CheckImages(ctx, p.Sandboxes.Backend)
}

// needsFence reports whether anything is built, run or graded on this machine.
func (p *Plan) needsFence() bool {
	isSource := func(path string) bool { return path != runfolder.Bare && build.IsCompiled(path) }
	return p.Executor == nil || !p.Executor.Grades() || slices.ContainsFunc(p.Harnesses, isSource)
}
