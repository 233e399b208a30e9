// Package records writes what a proposer may read about the candidates so far and the training tasks. It is given nothing of the
// other tasks, and copies none of a candidate's fields that draw on them but its status.
//
// A [Store] keeps two folders that only grow, and [Store.Overview] sums them up for one proposal.
package records

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
)

// The store's folders, below the evolution's. The proposer finds each at the top of its file system.
const (
	HistoryDir = "history" // One folder for each candidate, and nothing else, since scripted proposers count them.
	RecordsDir = "records"
)

const (
	tasksDir      = RecordsDir + "/tasks"
	episodesDir   = RecordsDir + "/episodes"
	changesDir    = RecordsDir + "/changes"
	testOutputDir = RecordsDir + "/test-output"
)

// A Store keeps the proposer's folders up to date. It is safe for concurrent use, and a proposer may read them at any time: each file,
// and each new folder, appears whole. All that it knows besides is in memory, so a new Store mends whatever a kill has left.
type Store struct {
	// Out is the evolution's folder.
	Out string
	// Tasks are the training tasks.
	Tasks []*Task
	// Result returns a candidate's trials on the training tasks.
	Result func(*evolution.Candidate) (*eval.Result, error)
	// ReleaseOracleOutput adds what the tests printed.
	ReleaseOracleOutput bool

	mu      sync.Mutex
	written map[int]*entry // By the candidate's number. It is nil before the first update.
}

// An entry is what the store has written about one candidate.
type entry struct {
	version version
	trials  []eval.Trial
}

// A version differs whenever a candidate's files must be written again.
type version struct {
	about, memory string
	trials        int
}

// Update brings the folders up to date with state. After its first call, it reads the trials only of the candidates whose status or
// count of training trials has changed, and writes only the trials that are new.
func (s *Store) Update(state *evolution.State) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.written == nil {
		if err := s.prepare(state.Candidates[0]); err != nil {
			return err
		}
		s.written = map[int]*entry{}
	}
	for _, c := range state.Candidates {
		var err error
		if c.IsProbe() {
			err = s.remove(c)
		} else if c.Status.Settled() {
			err = s.update(state, c)
		}
		if err != nil {
			return fmt.Errorf("adding %s to the history: %w", c.Label(), err)
		}
	}
	return nil
}

// prepare takes back any oracle's output that only an earlier process was to release, and writes the tasks that are missing.
func (s *Store) prepare(seed *evolution.Candidate) error {
	if !s.ReleaseOracleOutput {
		if err := os.RemoveAll(s.path(testOutputDir)); err != nil {
			return err
		}
	}
	return s.publish(func(b *batch) error {
		for _, dir := range []string{HistoryDir, episodesDir, changesDir} {
			if err := os.MkdirAll(b.path(dir), 0o755); err != nil {
				return err
			}
		}
		return s.writeTasks(b, seed)
	})
}

func (s *Store) update(state *evolution.State, c *evolution.Candidate) (err error) {
	now := version{about: about(state, c), memory: c.MemoryDigest}
	if c.Training != nil {
		now.trials = c.Training.Trials
	}
	if before := s.written[c.Number]; before != nil && before.version == now {
		return nil
	}
	result := new(eval.Result)
	if wasPlayed(c) {
		if result, err = s.Result(c); err != nil {
			return err
		}
	}
	if err := s.publish(func(b *batch) error { return s.writeCandidate(b, c, now.about, result) }); err != nil {
		return err
	}
	s.written[c.Number] = &entry{version: now, trials: result.Trials}
	return nil
}

// remove takes a mix out of the history, if it was there before it became a probe.
func (s *Store) remove(c *evolution.Candidate) error {
	delete(s.written, c.Number)
	dir := s.path(HistoryDir, c.Label())
	if !files.Exists(dir) {
		return nil
	}
	// The batch is deleted afterwards. Moving the folder there keeps a kill from leaving half of it.
	return s.publish(func(b *batch) error { return os.Rename(dir, b.path("removed")) })
}

func wasPlayed(c *evolution.Candidate) bool {
	return c.Status != evolution.Refused && c.Status != evolution.Duplicate
}

// listed returns the candidates that are in the history, oldest first.
func (s *Store) listed(state *evolution.State) (all []*evolution.Candidate) {
	for _, number := range slices.Sorted(maps.Keys(s.written)) {
		if number < len(state.Candidates) { // Another proposal may have brought a newer state.
			all = append(all, state.Candidates[number])
		}
	}
	return all
}

func (s *Store) path(parts ...string) string { return filepath.Join(s.Out, filepath.Join(parts...)) }

// Overview returns the files that sum up the history for a proposal that starts from parent. Call Update first.
func (s *Store) Overview(state *evolution.State, parent *evolution.Candidate) files.Tree {
	s.mu.Lock()
	defer s.mu.Unlock()
	byTask := s.trialsByTask(state)
	contrasts := s.contrasts(byTask, parent)
	tree := files.Tree{"candidates.txt": []byte(s.candidateList(state, parent)), "table.txt": []byte(s.table(state, parent))}
	tree["failures.txt"] = []byte(s.failures(byTask, parent, contrasts))
	tree.Add("contrasts", contrasts)
	return tree
}
