package runfolder

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// NewRunningDir names a folder for a trial to run in, until [Writer.Commit] moves it into place.
func (w *Writer) NewRunningDir() string { return filepath.Join(w.Dir, runningDir, rand.Text()) }

// Commit syncs the files of a trial that is over, moves its folder into place, and then adds its row to the ledger.
func (w *Writer) Commit(dir string, r *trial.Result) error {
	written := []string{dir}
	if logs := w.path(oracleDir, r); files.Exists(logs) {
		written = append(written, logs)
	}
	if err := files.Sync(written...); err != nil {
		return err
	}
	if err := files.Move(dir, w.path(trialsDir, r)); err != nil {
		return err
	}
	_ = os.Remove(dir + trial.SpareSuffix) // there may be none
	return w.FinishCommit(r)
}

// FinishCommit does the part of a commit that follows the move, which a kill may have cut off. It may be repeated.
func (w *Writer) FinishCommit(r *trial.Result) error {
	if r.Status != trial.Error {
		_ = os.Remove(filepath.Join(w.path(trialsDir, r), trial.JournalFile)) // a journal that stays does no harm
	}
	return w.ledger.add(r)
}

// SetAsideLastTry makes room for a new try at the trial that r names, if an earlier one ended in error. If that try's
// episode had finished and its files are whole, they move to dir, so that the new try only has to grade them.
func (w *Writer) SetAsideLastTry(r *trial.Result, dir string) (earlier trial.EarlierTries, err error) {
	earlier.Count, earlier.Paid, err = w.ledger.tries(r.Harness, r.Task, r.Rep)
	if err != nil || earlier.Count == 0 {
		return earlier, err
	}
	old, aside := w.path(trialsDir, r), filepath.Join(w.path(triesDir, r), strconv.Itoa(earlier.Count))
	last := trial.ReadJournal(old)
	if last != nil && last.Played && last.CheckFiles(old) == nil {
		earlier.Played = last
		err = reuseTry(old, aside, dir)
	} else {
		err = replaceWith(aside, old, files.Move) // aside has at most a copy of the result, from a resume that was killed
	}
	if err != nil {
		return earlier, err
	}
	logs := w.path(oracleDir, r)
	return earlier, replaceWith(fmt.Sprintf("%s.try-%d", logs, earlier.Count), logs, os.Rename)
}

// reuseTry moves a try's files from old to dir, and keeps a copy of its result in aside.
func reuseTry(old, aside, dir string) error {
	result, err := os.ReadFile(filepath.Join(old, trial.ResultFile))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(aside, 0o755); err != nil {
		return err
	}
	if err := files.Save(filepath.Join(aside, trial.ResultFile), result); err != nil {
		return err
	}
	return files.Move(old, dir)
}

// replaceWith moves the folder from, if there is one, into the place of to.
func replaceWith(to, from string, move func(from, to string) error) error {
	if !files.Exists(from) {
		return nil
	}
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	return move(from, to)
}

// SalvageRunning goes through the trials that were under way when an earlier process died. It calls salvage for each
// that had begun and was not committed, with its folder, how far it got and the number of its try. It removes the rest.
func (w *Writer) SalvageRunning(salvage func(dir string, last *trial.Checkpoint, try int) error) error {
	running := filepath.Join(w.Dir, runningDir)
	entries, err := os.ReadDir(running)
	if err != nil {
		return err
	}
	for _, e := range entries { // a folder sorts before its spare file, so that is still there to be read
		path := filepath.Join(running, e.Name())
		var last *trial.Checkpoint
		if e.IsDir() {
			last = trial.ReadJournal(path)
		}
		if last == nil || files.Exists(w.path(trialsDir, last.Result)) {
			if err := files.RemoveAll(path); err != nil {
				return err
			}
			continue
		}
		tries, _, err := w.ledger.tries(last.Result.Harness, last.Result.Task, last.Result.Rep)
		if err != nil {
			return err
		}
		if err := salvage(path, last, tries+1); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) path(top string, r *trial.Result) string {
	return place(w.Dir, top, r.Harness, r.Task, r.Rep)
}
