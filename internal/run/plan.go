package run

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model"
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

// A Plan is a run that has passed its preflight, the checks made before any trial. Its folder has not been written yet.
type Plan struct {
	Options
	// Skipped are the tasks that cannot run here, and the agents and models that cannot work together.
	Skipped []runfolder.Skipped

	harnesses    []*harness
	candidates   []candidate
	tasks        []*task.Task
	spareTasks   []*task.Task // the tasks that --sample left out, in the order in which it would take them
	fetched      map[*task.Task]fetched
	rootFS       map[*task.Task]*rootfs.Set
	rewardFiles  map[*task.Task][]string
	gradings     map[*task.Task]task.Gradings
	images       *image.Store
	agentDigests map[string]string // by the agent's name
	hide         []string
	secrets      secret.Set
	probe        probe.Report
	local        trial.Machine     // this machine's description, for each trial's record
	training     *Plan             // the plan of the training episodes, or nil
	trainingSet  *trainingSet      // nil if nothing is learnt
	earlier      *runfolder.Folder // the run to resume, or nil
}

type harness struct {
	path, name, digest string
	source             string  // the digest of its source, or empty if that is not known
	*build.Harness             // nil for the bare agent
	memory             *string // the memory from --memory, or nil
}

// A cell is one planned trial, by the indices of its candidate and its task.
type cell = race.Cell

// Close frees the harnesses and the images.
func (p *Plan) Close() {
	_ = p.images.Close() // closing the image store only releases locks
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

// Trials returns the number of planned trials. With --race, fewer may run.
func (p *Plan) Trials() (n int) {
	if p.Slots == nil {
		return len(p.candidates) * len(p.tasks) * p.Reps
	}
	for range p.cells() {
		n++
	}
	return n
}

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

// trialOf returns a trial of t with no candidate yet. Its Order is Trusted, so a cluster sends it only to workers that may see oracles.
func (p *Plan) trialOf(t *task.Task, grader *oracle.Grader) *trial.Trial {
	sandboxes := p.Sandboxes
	sandboxes.Hide = p.hide
	return &trial.Trial{
		Task: t, RootFS: p.rootFS[t], RewardFiles: p.rewardFiles[t], Grading: p.gradings[t], Grader: grader,
		Episode:   episode.Config{Secrets: p.agentSecrets(), Scratch: grader.Scratch},
		Sandboxes: sandboxes, Audited: p.Audited,
		Local: p.local, Executor: p.Executor, Order: trial.Order{Trusted: true},
	}
}

// cells yields the planned trials, interleaving the candidates so that a provider's slow period affects them equally.
func (p *Plan) cells() iter.Seq[cell] {
	return func(yield func(cell) bool) {
		for slot := range p.Reps * len(p.tasks) {
			t, rep := slot%len(p.tasks), slot/len(p.tasks)+1
			if p.Slots != nil && !p.Slots(p.tasks[t].Name, rep) {
				continue
			}
			first := p.firstCandidate(t, rep)
			for i := range p.candidates {
				if !yield(cell{Candidate: (first + i) % len(p.candidates), Task: t, Rep: rep}) {
					return
				}
			}
		}
	}
}

// firstCandidate returns who goes first on a task and repetition. Where episodes are shared, that is the bare agent, or else the first
// candidate, so that each of the others pays from where it acts. Otherwise they take turns, since the first meets a cold cache.
func (p *Plan) firstCandidate(task, rep int) int {
	if !p.ShareReplies {
		return (task + rep - 1) % len(p.candidates)
	}
	return max(slices.IndexFunc(p.candidates, func(c candidate) bool { return c.harness.Harness == nil }), 0)
}

// seed returns a trial's random seed. It depends on the task and the repetition but not the candidate, so comparisons are paired.
func (p *Plan) seed(c cell) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %s", p.Seed, c.Rep, p.tasks[c.Task].Name))
	return binary.LittleEndian.Uint64(sum[:])
}

func recordModel(alias string, m *model.Model) runfolder.ModelRecord {
	return runfolder.ModelRecord{Alias: alias, Name: m.Ref, Scripted: m.Scripted, Digest: m.Digest, Address: m.AddressDigest(), Price: m.Price}
}

// record returns the plan as run.json holds it.
func (p *Plan) record() runfolder.Record {
	r := runfolder.Record{
		Format: runfolder.Format, CreatedAt: time.Now().UTC(), Cavesson: p.local.Cavesson, Split: p.Split,
		Skipped: p.Skipped, Learning: p.recordLearning(), Grant: append([]abi.Effect{}, p.Grant...), Audited: p.Audited,
		Reps: p.Reps, Seed: p.Seed, Race: p.Race, ShareReplies: p.ShareReplies, MaxCost: p.MaxCost, MaxTrials: p.MaxTrials,
		Engine: cmp.Or(p.Builder.Engine, "wazero"), Metering: host.MeteringVersion,
		PerEpisode: p.Budget, TimeoutMultiplier: p.TimeoutMultiplier,
		Modes:         p.Sandboxes.Modes.Names(),
		AgentSandbox:  runfolder.RecordSandbox(p.Sandboxes.Agent),
		OracleSandbox: runfolder.RecordSandbox(p.Sandboxes.Oracle),
	}
	if p.earlier != nil {
		r.RaceRule = p.earlier.RaceRule
	} else if p.Race {
		r.RaceRule = race.Latest
	}
	for _, c := range p.candidates {
		r.Candidates = append(r.Candidates, c.Candidate)
	}
	for _, a := range p.Agents {
		a.Line = p.secrets.Redact(a.Line)
		r.Agents = append(r.Agents, runfolder.AgentRecord{Agent: a, Identity: p.identityOf(a)})
	}
	for _, m := range p.Models {
		r.Models = append(r.Models, recordModel("", m))
	}
	for _, h := range p.harnesses {
		entry := runfolder.HarnessRecord{Name: h.name, Digest: h.digest, Source: h.source}
		if h.Harness != nil {
			entry.Toolchain, entry.Hooks, entry.Effects = h.Toolchain, h.Manifest().Hooks, h.Manifest().Effects
		}
		if h.memory != nil {
			entry.Memory = digest.Bytes([]byte(*h.memory))
		}
		r.Harnesses = append(r.Harnesses, entry)
	}
	for _, alias := range slices.Sorted(maps.Keys(p.Aliases)) {
		r.Aliases = append(r.Aliases, recordModel(alias, p.Aliases[alias]))
	}
	for _, t := range p.tasks {
		entry := runfolder.TaskRecord{Name: t.Name, Digest: t.Digest, RewardFiles: p.rewardFiles[t], Grading: p.gradings[t]}
		if set := p.rootFS[t]; set != nil { // a dry run fetches no images
			entry.Images, entry.Unprivileged = set.Images(), set.HasUnprivileged(t)
		}
		r.Tasks = append(r.Tasks, entry)
	}
	return r
}

// takeFolder creates or reopens the run's folder, locks it, and stores the plan in it.
func (p *Plan) takeFolder() (*runfolder.Writer, error) {
	w, err := runfolder.Lock(p.Out)
	if err != nil {
		return nil, err
	}
	// Check the folder again under the lock: another process may have written to it while the harnesses were being built.
	if err := inOrder(p.checkOut, p.checkResume, func() error { return p.storeIn(w) }, p.keepInterpreters); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func (p *Plan) storeIn(w *runfolder.Writer) error {
	record := p.record()
	if p.earlier != nil {
		record.CreatedAt, record.Memories = p.earlier.CreatedAt, p.earlier.Memories
	}
	var probed *probe.Report
	if p.needsFence() {
		probed = &p.probe
	}
	modules := map[string][]byte{}
	for _, h := range p.harnesses {
		if h.Harness != nil {
			modules[h.digest] = h.Wasm
		}
	}
	return w.Start(record, probed, modules)
}

// keepInterpreters stores Python's interpreter once for the run, or for all the runs of its pool.
func (p *Plan) keepInterpreters() error {
	for _, h := range p.harnesses {
		if h.Harness == nil {
			continue
		}
		if err := h.SaveInterpreter(p.topFolder()); err != nil {
			return err
		}
	}
	return nil
}
