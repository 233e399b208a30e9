package run

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/run/race"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/sandbox/probe"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/image"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// A Plan is a run that has passed its preflight. Nothing has been written yet.
type Plan struct {
	Options
	// Skipped are the tasks that cannot run here, and the agents and models that cannot work together.
	Skipped []runfolder.Skipped

	harnesses    []*harness
	candidates   []candidate
	tasks        []*task.Task
	spareTasks   []*task.Task // the tasks that --sample left out, in the order in which it would take them
	rootFS       map[*task.Task]*rootfs.Set
	rewardFiles  map[*task.Task][]string
	images       *image.Store
	agentDigests map[string]string // by the agent's name
	hide         []string
	secrets      secret.Set
	probe        probe.Report
	local        trial.Machine     // what receipts say of this machine
	training     *Plan             // the plan of the training episodes, or nil
	trainingSet  *trainingSet      // nil if nothing is learnt
	earlier      *runfolder.Folder // the run to resume, or nil
}

type harness struct {
	path, name, digest string
	*build.Harness             // nil for the bare agent
	memory             *string // set if the operator gave it a memory
}

// A cell is one planned trial, by the indices of its candidate and its task.
type cell = race.Cell

// Close frees the harnesses and the images.
func (p *Plan) Close() {
	_ = p.images.Close() // it only releases locks
	for _, h := range p.harnesses {
		if h.Harness != nil {
			_ = h.Close() // never fails
		}
	}
}

// Chosen returns the tasks that the plan runs.
func (p *Plan) Chosen() []*task.Task { return p.tasks }

// Hidden returns the paths that no fence of the plan may see.
func (p *Plan) Hidden() []string { return p.hide }

// Trials returns the number of trials, of which a race may need fewer.
func (p *Plan) Trials() int { return len(p.candidates) * len(p.tasks) * p.Reps }

func (p *Plan) note(format string, args ...any) {
	if p.Note != nil {
		p.Note(fmt.Sprintf(format, args...))
	}
}

func (p *Plan) newGrader(dir *files.Scratch) *oracle.Grader {
	g := &oracle.Grader{Scratch: dir, Secrets: p.secrets, Scope: p.gradingScope()}
	if p.Executor != nil && p.Executor.Grades() {
		g.RemoteTest = p.Executor.Test
	}
	return g
}

// trialOf returns a trial of t that has no candidate yet. As it stands, it is sent only to a machine that may see oracles.
func (p *Plan) trialOf(t *task.Task, grader *oracle.Grader) *trial.Trial {
	sandboxes := p.Sandboxes
	sandboxes.Hide = p.hide
	return &trial.Trial{
		Task: t, RootFS: p.rootFS[t], RewardFiles: p.rewardFiles[t], Grader: grader,
		Episode:   episode.Config{Secrets: p.agentSecrets(), Scratch: grader.Scratch},
		Sandboxes: sandboxes, Audited: p.Audited,
		Local: p.local, Executor: p.Executor, Order: trial.Order{Trusted: true},
	}
}

// cells yields the trials with the candidates side by side, so that a provider's bad hour hits them all alike. They take turns to go
// first, since the first meets a cold cache, and pays for the replies that the others share.
func (p *Plan) cells() iter.Seq[cell] {
	return func(yield func(cell) bool) {
		for slot := range p.Reps * len(p.tasks) {
			t, rep := slot%len(p.tasks), slot/len(p.tasks)+1
			for i := range p.candidates {
				if !yield(cell{Candidate: (i + t + rep - 1) % len(p.candidates), Task: t, Rep: rep}) {
					return
				}
			}
		}
	}
}

// seed returns a trial's seed. It never depends on the candidate, so that all candidates meet the same luck.
func (p *Plan) seed(c cell) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %s", p.Seed, c.Rep, p.tasks[c.Task].Name))
	return binary.LittleEndian.Uint64(sum[:])
}
