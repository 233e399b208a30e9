package run

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

var errKilled = errors.New("the run ended before this trial could be recorded")

// recover takes up what an earlier process left: the rows that it did not add, and the trials that were under way. It
// then counts the trials that need not run again.
func (r *Run) recover() error {
	locate := r.plan.locator()
	for result, err := range r.folder.Results() {
		if err == nil {
			err = r.folder.settle(result)
		}
		if err != nil {
			return err
		}
		c, _ := locate(result)
		r.count(c, result)
	}
	running := filepath.Join(r.folder.Dir, runningDir)
	entries, err := os.ReadDir(running)
	if err != nil {
		return err
	}
	for _, e := range entries { // a folder sorts before its spare file
		path := filepath.Join(running, e.Name())
		if e.IsDir() {
			err = r.salvage(path, locate)
		} else {
			err = os.RemoveAll(path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// salvage records a trial that was under way, so that its spend counts and a finished episode never runs again.
func (r *Run) salvage(dir string, locate func(*trial.Result) (cell, bool)) error {
	state := readJournal(dir)
	if state == nil {
		return files.RemoveAll(dir)
	}
	c, planned := locate(state.Result)
	if !planned || exists(r.folder.path(trialsDir, state.Result)) {
		return files.RemoveAll(dir)
	}
	t := r.newTrial(c)
	t.Result, t.Receipt = *state.Result, *state.Receipt
	last, _, err := r.folder.ledger.tries(t.Result.Harness, t.Result.Task, t.Result.Rep)
	if err != nil {
		return err
	}
	t.Result.Try = last + 1
	if !state.Played {
		t.Result.EndedBy = episode.ByError
	} else if err := checkPlayed(dir, &t.Result); err != nil {
		t.Result.EndedBy = episode.ByError
		t.Result.Fail(fmt.Errorf("its files are damaged, so it runs again: %w", err))
	}
	if t.Result.Status == "" {
		t.Result.Fail(errKilled)
	}
	r.count(c, &t.Result)
	return r.folder.commit(dir, t)
}

// checkPlayed says what is wrong with the files of a trial whose episode had finished with this result.
func checkPlayed(dir string, result *trial.Result) error {
	for _, step := range trial.EpisodeDirs(dir) {
		if err := checkTraceEnds(step); err != nil {
			return err
		}
	}
	if result.Status != "" { // there is nothing to grade, and perhaps no change set
		return nil
	}
	changes, err := workspace.Load(dir)
	if err != nil {
		return err
	}
	return changes.CheckFiles()
}

func checkTraceEnds(dir string) error {
	file, err := os.Open(filepath.Join(dir, trace.File))
	if err != nil {
		return err
	}
	defer file.Close()
	records, err := trace.NewReader(file)
	if err != nil {
		return err
	}
	for {
		record, err := records.Next()
		switch {
		case errors.Is(err, io.EOF):
			return errors.New("its trace has no end")
		case err != nil:
			return err
		case record.End != nil:
			return nil
		}
	}
}

// count takes in a stored result, unless its trial is to run again.
func (r *Run) count(c cell, result *trial.Result) {
	if result.Status == trial.Error {
		r.tried[c] = result.Try
		return
	}
	r.rewards[c] = *result.Reward
	r.summary.add(c, result)
	r.summary.Resumed++
}

// locator returns a function that finds the cell of a result.
func (p *Plan) locator() func(*trial.Result) (cell, bool) {
	candidates, tasks := map[string]int{}, map[string]int{}
	for i, c := range p.candidates {
		candidates[c.Label] = i
	}
	for i, t := range p.tasks {
		tasks[t.Name] = i
	}
	return func(r *trial.Result) (cell, bool) {
		candidate, known := candidates[r.Harness]
		task, planned := tasks[r.Task]
		return cell{Candidate: candidate, Task: task, Rep: r.Rep}, known && planned && r.Rep >= 1 && r.Rep <= p.Reps
	}
}
