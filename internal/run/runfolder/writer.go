package runfolder

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox/probe"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// A Writer writes a run's folder, which it has locked against other writers. Each method leaves the folder fit to be resumed.
type Writer struct {
	Folder
	ledger  *ledger // nil until Start
	release func() error
}

// CheckUnused refuses a folder that holds anything, apart from what a run leaves when it is killed at its very start.
func CheckUnused(dir string) error {
	f, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("--out must name a new or empty folder: %w", err)
	}
	defer f.Close()
	names, err := f.Readdirnames(3)
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("--out must name a new or empty folder: %w", err)
	}
	for _, name := range names {
		if name != lockFile && name != planFile+files.Unfinished {
			return fmt.Errorf("%s holds other files, such as %q; give --out a new or empty folder", dir, name)
		}
	}
	return nil
}

// Lock creates dir if need be, and locks it. The caller must call Start next, and Close at the end.
func Lock(dir string) (*Writer, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fmt.Errorf("making the run's folder: %w", err)
	}
	release, err := files.Lock(filepath.Join(dir, lockFile))
	if errors.Is(err, files.ErrLocked) {
		return nil, fmt.Errorf("another process is writing the run in %s; wait for it, or end it", dir)
	}
	if err != nil {
		return nil, fmt.Errorf("locking the run's folder: %w", err)
	}
	return &Writer{Folder: Folder{Dir: dir}, release: release}, nil
}

// Start stores the plan, the probe's report unless that is nil, and the modules, which are given by their digests.
func (w *Writer) Start(plan Record, probed *probe.Report, modules map[string][]byte) error {
	w.Record = plan
	if err := w.saveRecord(); err != nil {
		return err
	}
	for _, name := range []string{modulesDir, runningDir} {
		if err := os.MkdirAll(filepath.Join(w.Dir, name), 0o755); err != nil {
			return err
		}
	}
	if probed != nil {
		if err := files.SaveJSON(filepath.Join(w.Dir, probeFile), probed); err != nil {
			return err
		}
	}
	for digest, wasm := range modules {
		if err := SaveModule(w.Dir, digest, wasm); err != nil {
			return err
		}
	}
	var err error
	w.ledger, err = openLedger(filepath.Join(w.Dir, ledgerFile))
	return err
}

func (w *Writer) saveRecord() error { return files.SaveJSON(filepath.Join(w.Dir, planFile), w.Record) }

// SaveModule stores a module at [ModuleFile], unless it is there already.
func SaveModule(dir, digest string, wasm []byte) error {
	path := ModuleFile(dir, digest)
	if files.Exists(path) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return files.Save(path, wasm)
}

// Close closes the ledger and unlocks the folder.
func (w *Writer) Close() error {
	if w.ledger == nil {
		return w.release()
	}
	_ = os.Remove(filepath.Join(w.Dir, runningDir)) // fails, leaving the folder, if a trial could not be recorded
	_ = os.Remove(filepath.Join(w.Dir, repliesDir)) // fails if a trial was cut short
	return errors.Join(w.ledger.close(), w.release())
}

// SaveMemory stores a memory at [Folder.MemoryFile], and returns its digest.
func (w *Writer) SaveMemory(memory string) (string, error) {
	if err := os.MkdirAll(filepath.Join(w.Dir, memoriesDir), 0o755); err != nil {
		return "", err
	}
	sum := digest.Bytes([]byte(memory))
	return sum, files.Save(w.MemoryFile(sum), []byte(memory))
}

// AddMemory enters a candidate's memory in the stored plan.
func (w *Writer) AddMemory(m MemoryRecord) error {
	w.Memories = append(w.Memories, m)
	return w.saveRecord()
}

// AddLearningSpend enters in the ledger a model call that a learn hook paid for.
func (w *Writer) AddLearningSpend(label string, u budget.Usage) error {
	return w.ledger.addCall("learning", label, u)
}

// AddControlSpend enters in the ledger a model call that a control paid for. label names the candidate that the control is made from.
func (w *Writer) AddControlSpend(label string, u budget.Usage) error {
	return w.ledger.addCall("controls", label, u)
}

// TotalPaid returns what the run has paid for all its tries, its controls and its learning.
func (w *Writer) TotalPaid() (budget.Usage, error) { return w.ledger.total() }

// NewRunningDir names a folder for a trial to run in, until [Writer.Commit] moves it into place.
func (w *Writer) NewRunningDir() string { return filepath.Join(w.Dir, runningDir, rand.Text()) }

// RepliesFile returns the path for the replies that the trial which r names has paid for, until it has a reward.
func (w *Writer) RepliesFile(r *trial.Result) string {
	name := digest.Of(r.Harness, r.Task, strconv.Itoa(r.Rep))
	return filepath.Join(w.Dir, repliesDir, strings.TrimPrefix(name, "sha256:"))
}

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
	_ = os.Remove(dir + trial.SpareSuffix) // the backup of the trial's spend may not exist
	return w.FinishCommit(r)
}

// FinishCommit removes a stored trial's journal and replies, unless it is in error, and adds it to the ledger. It is safe to repeat.
func (w *Writer) FinishCommit(r *trial.Result) error {
	if r.Status != trial.Error {
		_ = os.Remove(filepath.Join(w.path(trialsDir, r), trial.JournalFile)) // a file that stays does no harm
		_ = os.Remove(w.RepliesFile(r))
	}
	return w.ledger.add(r)
}

// SetAsideLastTry makes room for a new try at the trial that r names, if an earlier one ended in error. If that try's
// episode had finished and its files are whole, they move to dir, so that the new try only has to grade them.
func (w *Writer) SetAsideLastTry(r *trial.Result, dir string) (earlier trial.EarlierTries, err error) {
	count, _, err := w.ledger.tries(r.Harness, r.Task, r.Rep)
	if err != nil || count == 0 {
		return earlier, err
	}
	old, aside := w.path(trialsDir, r), w.tryDir(r, count)
	last := trial.ReadJournal(old)
	missedServices := last != nil && last.MissedServices
	if last != nil && last.Played && last.CheckFiles(old) == nil {
		err = reuseTry(old, aside, dir)
	} else {
		last = nil
		err = replaceWith(aside, old, files.Move) // overwrites at most a result copied by a killed resume
	}
	if err != nil {
		return earlier, err
	}
	logs := w.path(oracleDir, r)
	if err := replaceWith(fmt.Sprintf("%s.try-%d", logs, count), logs, os.Rename); err != nil {
		return earlier, err
	}
	earlier, err = w.earlierTries(r)
	earlier.Played, earlier.MissedServices = last, missedServices
	return earlier, err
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
// that had begun and was not committed, with its folder, how far it got and the tries before it. It removes the rest.
func (w *Writer) SalvageRunning(salvage func(dir string, last *trial.Checkpoint, earlier trial.EarlierTries) error) error {
	running := filepath.Join(w.Dir, runningDir)
	entries, err := os.ReadDir(running)
	if err != nil {
		return err
	}
	for _, e := range entries { // a trial's folder sorts before its .spent file, so that file is read before it is removed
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
		earlier, err := w.earlierTries(last.Result)
		if err != nil {
			return err
		}
		if err := salvage(path, last, earlier); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) path(top string, r *trial.Result) string {
	return place(w.Dir, top, r.Harness, r.Task, r.Rep)
}
