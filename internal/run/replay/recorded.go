package replay

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// A cell holds the recorded trials of one task and repetition on one agent and model. A new harness would have one episode there.
type cell struct{ trials []*recorded }

// A recorded is a trial that a harness could follow.
type recorded struct {
	*trial.Result
	dir    string
	folder *runfolder.Folder
	// tree is equal for trials that branched from one another. The trials of different trees are independent draws from the model.
	tree string
}

// HoldsRuns reports whether dir is the folder of a run, of calls of eval, or of an evolution.
func HoldsRuns(dir string) bool { return len(runDirs(dir)) > 0 }

func runDirs(dir string) (dirs []string) {
	if runfolder.HoldsRun(dir) {
		return []string{dir}
	}
	entries, _ := os.ReadDir(filepath.Join(dir, "runs")) // most folders have none
	for _, entry := range entries {
		if run := filepath.Join(dir, "runs", entry.Name()); runfolder.HoldsRun(run) {
			dirs = append(dirs, run)
		}
	}
	return dirs
}

// A history is the recorded trials of a folder.
type history struct {
	folders []*runfolder.Folder
	cells   []*cell
	// leftOut counts the trials that no harness could follow: those in error, and those whose episode never began.
	leftOut int
}

func readHistory(dir string) (*history, error) {
	type cellKey struct {
		task, taskDigest, agent, model string
		rep                            int
		seed                           uint64
	}
	h, cells := new(history), map[cellKey]*cell{}
	for _, run := range runDirs(dir) {
		folder, err := runfolder.Open(run)
		if err != nil {
			return nil, err
		}
		h.folders = append(h.folders, folder)
		for r, err := range folder.Results() {
			if err != nil {
				return nil, err
			}
			t := &recorded{Result: r, dir: folder.TrialDir(r.Harness, r.Task, r.Rep), folder: folder}
			if r.Status == trial.Error || r.Status == trial.HarnessFault && !files.Exists(filepath.Join(t.dir, trace.File)) {
				h.leftOut++
				continue
			}
			if !r.Usage.Plausible() {
				return nil, fmt.Errorf("the usage in %s is too large to be true; name another run", t.dir)
			}
			key := cellKey{r.Task, r.TaskDigest, r.Agent, r.Model, r.Rep, r.Seed}
			if cells[key] == nil {
				cells[key] = new(cell)
				h.cells = append(h.cells, cells[key])
			}
			cells[key].trials = append(cells[key].trials, t)
		}
	}
	for _, c := range h.cells {
		c.findTrees()
	}
	return h, nil
}

// findTrees names each trial's tree after the trial at its root, which may be in a run that was not read. A trial that
// strayed is a draw of its own, and so a root.
func (c *cell) findTrees() {
	byName := map[string]*recorded{}
	for _, t := range c.trials {
		for _, name := range t.names() {
			byName[name] = t
		}
	}
	for _, t := range c.trials {
		root := t
		for range c.trials { // a bound, since a damaged result could make a loop
			if root.isRoot() || byName[root.From.Trial] == nil {
				break
			}
			root = byName[root.From.Trial]
		}
		t.tree = root.dir
		if !root.isRoot() {
			t.tree = root.From.Trial
		}
	}
}

func (t *recorded) isRoot() bool { return t.From == nil || t.From.Strayed }

// names returns what another trial's [trial.Origin] may call this one: its folder below its run, or below the folder of several runs.
func (t *recorded) names() []string {
	inRun, _ := filepath.Rel(t.folder.Dir, t.dir) // the one is below the other
	run, _ := filepath.Abs(t.folder.Dir)          // if this fails, the second name matches nothing
	return []string{filepath.ToSlash(inRun), filepath.ToSlash(filepath.Join("runs", filepath.Base(run), inRun))}
}

// trialOf returns the cell's first trial of the module with this digest, or nil.
func (c *cell) trialOf(moduleDigest string) *recorded {
	if i := slices.IndexFunc(c.trials, func(t *recorded) bool { return t.HarnessDigest == moduleDigest }); i >= 0 {
		return c.trials[i]
	}
	return nil
}

// fullUsage returns what a whole episode is taken to use, for a harness that follows t. A fault cut t short, so another trial stands in.
func (c *cell) fullUsage(t *recorded) budget.Usage {
	if i := slices.IndexFunc(c.trials, func(t *recorded) bool { return t.Status == trial.Graded }); t.Status != trial.Graded && i >= 0 {
		return c.trials[i].Usage
	}
	return t.Usage
}

// memory returns what the trial's harness had learnt.
func (t *recorded) memory() (string, error) {
	if t.MemoryDigest == "" {
		return "", nil
	}
	file := t.folder.MemoryFile(t.MemoryDigest)
	memory, err := files.Read(file, budget.MaxMemoryBytes)
	if err != nil || digest.Bytes(memory) != t.MemoryDigest {
		return "", fmt.Errorf("%s is not the memory that %s had; restore it, or name one with --memory", file, t.Harness)
	}
	return string(memory), nil
}

// price returns that of the trial's model at the time, or nil.
func (t *recorded) price() *price.Price {
	for _, m := range t.folder.Models {
		if m.Alias == "" && m.Name == t.Model {
			return m.Price
		}
	}
	return nil
}
