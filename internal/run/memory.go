package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// A trainingSet identifies all the chosen training tasks, including any that are later found unable to run on this machine.
type trainingSet struct {
	digests []string       // the tasks' digests, sorted and without duplicates
	halves  map[string]int // which half of the set (0 or 1) each task is in, by [task.Task.VisibleDigest]
}

// newTrainingSet assigns the tasks alternately to two halves. Tasks that look identical to an agent go into the same half.
func newTrainingSet(tasks []*task.Task) *trainingSet {
	s := &trainingSet{halves: map[string]int{}}
	for _, t := range tasks {
		if _, dealt := s.half(t); !dealt {
			s.halves[t.VisibleDigest()] = len(s.halves) % 2
		}
		s.digests = append(s.digests, t.Digest)
	}
	s.digests = slices.Compact(s.digests)
	return s
}

// half returns which half of the training set (0 or 1) holds t or a task that looks identical. taught is false if neither does.
func (s *trainingSet) half(t *task.Task) (half int, taught bool) {
	half, taught = s.halves[t.VisibleDigest()]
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

// chooseTraining plans the training episodes. It sorts their tasks by digest, so that renaming a task cannot change what is learnt.
func (p *Plan) chooseTraining() error {
	if !p.Learn.On() {
		return nil
	}
	t := *p
	t.Tasks, t.Only, t.Split, t.Sample = p.Learn.Tasks, p.Learn.Only, p.Learn.Split, 0
	if t.Tasks != p.Tasks {
		t.Exclude = nil // it names tasks of the other folder
	}
	t.Schedule = settings.Schedule{Reps: 1, Jobs: p.Jobs, Seed: p.Learn.Seed, MaxCost: p.MaxCost, Resume: true, ShareReplies: p.Learn.ShareReplies}
	t.Learn, t.Slots = settings.Learning{}, nil
	t.tasks, t.spareTasks, t.Skipped, t.earlier = nil, nil, nil, nil
	t.hide = append(p.hide, t.Tasks)
	if err := inOrder(t.checkAgents, t.chooseTasks); err != nil {
		return fmt.Errorf("the tasks to learn from: %w", err)
	}
	if err := GuardOut(p.topFolder(), t.Tasks); err != nil && p.Out != "" {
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

// readyTraining checks --memory and, if any harness learns, prepares the training tasks. Call it after loadHarnesses.
func (p *Plan) readyTraining(ctx context.Context) error {
	learners := len(slices.DeleteFunc(slices.Clone(p.candidates), func(c candidate) bool { return !c.harness.learns() }))
	for _, h := range p.harnesses {
		if h.memory != nil && (h.Harness == nil || !slices.Contains(h.Manifest().Hooks, abi.HookLearn)) {
			if _, given := p.Learn.Memories[h.name]; !given {
				return fmt.Errorf("%s has no learn hook, and so no memory; remove %s", h.name, filepath.Join(h.path, build.WinnerMemory))
			}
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
		return fmt.Errorf("with its training episodes the plan has %d trials, and max-trials is %d; "+
			"make it smaller with --task, --sample or --reps", all, p.MaxTrials)
	}
	if err := t.readyTasks(ctx); err != nil {
		return fmt.Errorf("the tasks to learn from: %w", err)
	}
	return nil
}

// readMemories gives each harness the memory that --memory names. Failing that, an evolution's winner gets its own, unless it is to
// learn anew.
func (p *Plan) readMemories() error {
	for _, name := range slices.Sorted(maps.Keys(p.Learn.Memories)) {
		i := slices.IndexFunc(p.harnesses, func(h *harness) bool { return h.name == name })
		if i < 0 {
			return fmt.Errorf("--memory: no harness is named %q; use the name of its file or folder, such as %s", name, p.harnesses[len(p.harnesses)-1].name)
		}
		memory, err := ReadMemory(p.Learn.Memories[name])
		if err != nil {
			return fmt.Errorf("--memory: %w", err)
		}
		p.harnesses[i].memory = &memory
	}
	for _, h := range p.harnesses {
		if h.memory != nil || h.path == runfolder.Bare {
			continue
		}
		own, err := build.Memory(h.path)
		switch {
		case err != nil:
			return err
		case own != nil && p.Learn.On():
			p.note("%s learns anew, since --learn is given. Leave that out to use the memory in its folder.", h.name)
		default:
			h.memory = own
		}
	}
	return nil
}

// ReadMemory reads a file that a learn hook's output was saved to. It decodes nothing: only the harness knows what the bytes mean.
func ReadMemory(path string) (string, error) {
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

// A LearningError is a failure, such as an outage, that kept a candidate from learning and is not a fault of its harness.
type LearningError struct {
	Label string
	Err   error
}

func (e *LearningError) Error() string { return fmt.Sprintf("%s could not learn: %v", e.Label, e.Err) }
func (e *LearningError) Unwrap() error { return e.Err }

// settleMemories learns or loads each candidate's memory before any trial. A memory that run.json lists is never learnt again.
func (r *Run) settleMemories(ctx context.Context) error {
	f := r.folder
	for _, c := range r.plan.candidates {
		learns := c.harness.learns() && r.plan.training != nil // training is nil in the nested run of training episodes
		if f.MemoryOf(c.Label) != nil || c.harness.memory == nil && !learns {
			continue
		}
		m, err := r.memoryFor(ctx, c)
		if err != nil {
			return err
		}
		if err := f.AddMemory(m); err != nil {
			return err
		}
	}
	for _, m := range f.Memories {
		for _, want := range slices.DeleteFunc(append([]string{m.Digest}, m.HeldOut...), func(d string) bool { return d == "" }) {
			memory, err := ReadMemory(f.MemoryFile(want))
			if err != nil || digest.Bytes([]byte(memory)) != want {
				return fmt.Errorf("%s is not the memory that %s had; restore it, or give --out a new folder", f.MemoryFile(want), m.Label)
			}
			r.memories[want] = memory
		}
	}
	return nil
}

func (r *Run) memoryFor(ctx context.Context, c candidate) (m runfolder.MemoryRecord, err error) {
	m.Label = c.Label
	var memories []string
	if c.harness.memory != nil {
		memories = []string{*c.harness.memory}
	} else {
		memories, m.Usage, err = r.learn(ctx, c)
	}
	if errors.As(err, &m.Fault) {
		return m, nil
	}
	if err != nil {
		return m, &LearningError{c.Label, err}
	}
	digests := make([]string, len(memories))
	for i, memory := range memories {
		if digests[i], err = r.folder.SaveMemory(memory); err != nil {
			return m, err
		}
	}
	m.Digest, m.HeldOut = digests[0], digests[1:]
	return m, nil
}

// memoryIn returns the digest of the learnt memory that a candidate starts task t with, or the fault if its learn hook failed.
func (r *Run) memoryIn(label string, t *task.Task) (string, *host.Fault) {
	m := r.folder.MemoryOf(label)
	if m == nil {
		return "", nil
	}
	if m.Fault == nil && len(m.HeldOut) == 2 {
		if half, taught := r.plan.trainingSet.half(t); taught {
			return m.HeldOut[half], nil
		}
	}
	return m.Digest, m.Fault
}
