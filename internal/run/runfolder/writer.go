package runfolder

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox/probe"
)

// A Writer holds a run's folder, and keeps every other process out of it. Each of its methods leaves the folder in a
// state that a resume can go on from.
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

// Lock makes dir if need be, and takes it. The caller calls Start next, and in the end Close.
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

// Close lets go of the folder.
func (w *Writer) Close() error {
	if w.ledger == nil {
		return w.release()
	}
	_ = os.Remove(filepath.Join(w.Dir, runningDir)) // it stays if a trial could not be recorded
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
	return w.ledger.addLearning(label, u)
}

// TotalPaid returns what the run has paid for all its tries and its learning.
func (w *Writer) TotalPaid() (budget.Usage, error) { return w.ledger.total() }
