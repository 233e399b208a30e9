package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// A LearningError kept a candidate from learning, and is no fault of its harness.
type LearningError struct {
	Label string
	Err   error
}

func (e *LearningError) Error() string { return fmt.Sprintf("%s could not learn: %v", e.Label, e.Err) }
func (e *LearningError) Unwrap() error { return e.Err }

// freezeMemories settles each candidate's, before any trial. What run.json names is never learnt again.
func (r *Run) freezeMemories(ctx context.Context) error {
	f := r.folder
	for _, c := range r.plan.candidates {
		learns := c.harness.learns() && r.plan.training != nil // not in its own training episodes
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
		for _, want := range slices.DeleteFunc(append([]string{m.Digest}, m.Without...), func(d string) bool { return d == "" }) {
			memory, err := readMemory(f.MemoryFile(want))
			if err != nil || digest.Bytes([]byte(memory)) != want {
				return fmt.Errorf("%s is not the memory that %s had; restore it, or give --out a new folder", f.MemoryFile(want), m.Label)
			}
			r.memories[want] = memory
		}
	}
	return nil
}

func (r *Run) memoryFor(ctx context.Context, c candidate) (m runfolder.MemoryRecord, err error) {
	var memories []string
	m.Label = c.Label
	if c.harness.memory != nil {
		memories = []string{*c.harness.memory}
	} else if memories, err = r.learn(ctx, c); errors.As(err, &m.Fault) {
		return m, nil
	} else if err != nil {
		return m, &LearningError{c.Label, err}
	}
	digests := make([]string, len(memories))
	for i, memory := range memories {
		if digests[i], err = r.folder.SaveMemory(memory); err != nil {
			return m, err
		}
	}
	m.Digest, m.Without = digests[0], digests[1:]
	return m, nil
}

// memoryIn returns the digest of the memory that a candidate has in a task, or else the fault of its learn hook.
func (r *Run) memoryIn(label string, t *task.Task) (string, *host.Fault) {
	m := r.folder.MemoryOf(label)
	if m == nil {
		return "", nil
	}
	if m.Fault == nil && len(m.Without) == 2 {
		if half, taught := r.plan.trainingSet.half(t); taught {
			return m.Without[half], nil
		}
	}
	return m.Digest, m.Fault
}
