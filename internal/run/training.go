package run

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// A trainingSet is the training tasks as they were chosen, before any was found not to run here.
type trainingSet struct {
	digests []string       // sorted, each once
	halves  map[string]int // by a task's face
}

// newTrainingSet deals tasks into two halves, in their order. Those with one face stay together.
func newTrainingSet(tasks []*task.Task) *trainingSet {
	s := &trainingSet{halves: map[string]int{}}
	for _, t := range tasks {
		if _, dealt := s.half(t); !dealt {
			s.halves[t.Face()] = len(s.halves) % 2
		}
		s.digests = append(s.digests, t.Digest)
	}
	s.digests = slices.Compact(s.digests)
	return s
}

// half returns the half that holds t, or a task that an agent could not tell from it.
func (s *trainingSet) half(t *task.Task) (half int, taught bool) {
	half, taught = s.halves[t.Face()]
	return half, taught
}

func (p *Plan) recordLearning() *runfolder.LearningRecord {
	if p.trainingSet == nil {
		return nil
	}
	digests := p.trainingSet.digests
	return &runfolder.LearningRecord{Episodes: p.Learn.Episodes, Labels: p.Learn.Labels, Tasks: len(digests), TasksDigest: digest.Of(digests...)}
}

func (h *harness) learns() bool {
	return h.Harness != nil && h.memory == nil && slices.Contains(h.Manifest().Hooks, abi.HookLearn)
}

// chooseTraining puts the training tasks in an order that no name decides.
func (p *Plan) chooseTraining() error {
	if !p.Learn.On() {
		return nil
	}
	t := *p
	t.Tasks, t.Only, t.Split, t.Seed, t.Learn = p.Learn.Tasks, p.Learn.Only, p.Learn.Split, p.Learn.Seed, settings.Learning{}
	t.Reps, t.Sample, t.MaxTrials, t.Race, t.Resume, t.ShareReplies = 1, 0, 0, false, true, p.Learn.ShareReplies
	t.tasks, t.spare, t.Skipped, t.earlier, t.hide = nil, nil, nil, nil, append(p.hide, t.Tasks)
	if err := cmp.Or(t.checkAgents(), t.chooseTasks()); err != nil {
		return fmt.Errorf("the tasks to learn from: %w", err)
	} else if err := GuardOut(p.top(), t.Tasks); err != nil && p.Out != "" {
		return err
	}
	slices.SortStableFunc(t.tasks, func(a, b *task.Task) int { return strings.Compare(a.Digest, b.Digest) })
	p.training, p.hide, p.trainingSet = &t, t.hide, newTrainingSet(t.tasks)
	if !p.Learn.Labels {
		return nil
	}
	for _, one := range t.tasks {
		if _, err := one.Labels(); err != nil {
			return err
		}
	}
	return nil
}

// readyTraining follows the loading of the harnesses, which shows whether any of them learns.
func (p *Plan) readyTraining(ctx context.Context) error {
	learners := len(slices.DeleteFunc(slices.Clone(p.candidates), func(c candidate) bool { return !c.harness.learns() }))
	for _, h := range p.harnesses {
		if h.memory != nil && (h.Harness == nil || !slices.Contains(h.Manifest().Hooks, abi.HookLearn)) {
			return fmt.Errorf("--memory: %s has no learn hook, and so no memory; leave that out", h.name)
		}
	}
	t := p.training
	if learners == 0 {
		return nil
	}
	t.Sandboxes, t.Builder = p.Sandboxes, p.Builder
	t.probe, t.local = p.probe, p.local
	if !p.Learn.Episodes {
		return nil
	}
	if all := p.Trials() + learners*len(t.tasks); p.MaxTrials > 0 && all > p.MaxTrials {
		return fmt.Errorf("with its training episodes the plan has %d trials, and max-trials is %d; make it smaller with --task, --sample or --reps", all, p.MaxTrials)
	}
	if err := t.readyTasks(ctx); err != nil {
		return fmt.Errorf("the tasks to learn from: %w", err)
	}
	return nil
}

func (p *Plan) readMemories() error {
	for _, name := range slices.Sorted(maps.Keys(p.Learn.Memories)) {
		i := slices.IndexFunc(p.harnesses, func(h *harness) bool { return h.name == name })
		if i < 0 {
			return fmt.Errorf("--memory: no harness is named %q; use the name of its file or folder, such as %s", name, p.harnesses[len(p.harnesses)-1].name)
		}
		memory, err := readMemory(p.Learn.Memories[name])
		if err != nil {
			return fmt.Errorf("--memory: %w", err)
		}
		p.harnesses[i].memory = &memory
	}
	return nil
}

// readMemory changes no byte, since only the harness knows what they mean.
func readMemory(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a file; name one from a run's memories folder", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, budget.MaxMemoryBytes+1))
	if len(data) > budget.MaxMemoryBytes {
		return "", fmt.Errorf("%s has more than the %d bytes that a memory may have", path, budget.MaxMemoryBytes)
	}
	return string(data), err
}
