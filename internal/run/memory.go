package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// A MemoryRecord is what a candidate learnt, or was given.
type MemoryRecord struct {
	Label  string `json:"label"`
	Digest string `json:"digest,omitempty"`
	// Without has, for each half of the training tasks, the memory that was learnt from the other. Trials of that half
	// get it, so that none is scored on what it was taught. It is empty if the run has no such trial.
	Without []string `json:"without,omitempty"`
	// Fault is the learn hook's, and that of each trial.
	Fault *host.Fault `json:"fault,omitempty"`
}

// A LearningError kept a candidate from learning, and is no fault of its harness.
type LearningError struct {
	Label string
	Err   error
}

func (e *LearningError) Error() string { return fmt.Sprintf("%s could not learn: %v", e.Label, e.Err) }
func (e *LearningError) Unwrap() error { return e.Err }

// MemoryFile returns where the run keeps the memory with this digest.
func (s *Stored) MemoryFile(digest string) string {
	return filepath.Join(s.Dir, memoriesDir, escape(strings.TrimPrefix(digest, "sha256:")))
}

// MemoryOf returns nil for a candidate that has no memory, or none yet.
func (r *Record) MemoryOf(label string) *MemoryRecord {
	if i := slices.IndexFunc(r.Memories, func(m MemoryRecord) bool { return m.Label == label }); i >= 0 {
		return &r.Memories[i]
	}
	return nil
}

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
		f.Memories = append(f.Memories, m)
		if err := files.SaveJSON(filepath.Join(f.Dir, planFile), f.Record); err != nil {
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

func (r *Run) memoryFor(ctx context.Context, c candidate) (m MemoryRecord, err error) {
	var memories []string
	m.Label = c.Label
	if c.harness.memory != nil {
		memories = []string{*c.harness.memory}
	} else if memories, err = r.learn(ctx, c); errors.As(err, &m.Fault) {
		return m, nil
	} else if err != nil {
		return m, &LearningError{c.Label, err}
	}
	if err := os.MkdirAll(filepath.Join(r.folder.Dir, memoriesDir), 0o755); err != nil {
		return m, err
	}
	var digests []string
	for i, memory := range memories {
		digests = append(digests, digest.Bytes([]byte(memory)))
		if err := files.Save(r.folder.MemoryFile(digests[i]), []byte(memory)); err != nil {
			return m, err
		}
	}
	m.Digest, m.Without = digests[0], digests[1:]
	return m, nil
}

// remind gives a trial its candidate's memory.
func (r *Run) remind(t *trial.Trial) {
	m, result := r.folder.MemoryOf(t.Result.Harness), &t.Result
	if m == nil {
		return
	}
	result.MemoryDigest = m.Digest
	if m.Fault != nil {
		result.Forfeit(m.Fault)
	} else if len(m.Without) == 2 {
		if half, taught := r.plan.syllabus.half(t.Task); taught {
			result.MemoryDigest = m.Without[half]
		}
	}
	t.Episode.Memory, t.Receipt.Digests.Memory = r.memories[result.MemoryDigest], result.MemoryDigest
}
