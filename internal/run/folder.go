package run

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// What a run's folder holds.
const (
	planFile    = "run.json"
	probeFile   = "probe.json"
	ledgerFile  = "ledger.db"
	lockFile    = "run.lock"
	modulesDir  = "modules"
	memoriesDir = "memories"
	learningDir = "learning"
	trialsDir   = "trials"
	oracleDir   = "oracle"
	triesDir    = "tries" // that ended in error, and were made again
	repliesDir  = "replies"
	runningDir  = "running" // trials under way, which move to trials/ whole
)

// A folder is a run's, held for writing. Each step leaves it in a state that a resume can go on from.
type folder struct {
	Stored
	ledger  *ledger
	release func() error
}

// checkOut refuses a folder that holds anything but the run to resume.
func (p *Plan) checkOut() error {
	if err := GuardOut(p.Out, p.Tasks); err != nil {
		return err
	}
	if exists(filepath.Join(p.Out, planFile)) {
		if !p.Resume {
			return fmt.Errorf("%s already holds a run; give --out a new or empty folder, or go on with it by --resume", p.Out)
		}
		return p.findEarlier()
	}
	dir, err := os.Open(p.Out)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("--out must name a new or empty folder: %w", err)
	}
	defer dir.Close()
	names, err := dir.Readdirnames(3)
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("--out must name a new or empty folder: %w", err)
	}
	// A run that was killed at its very start leaves these.
	if names = slices.DeleteFunc(names, func(name string) bool { return name == lockFile || name == planFile+files.Unfinished }); len(names) > 0 {
		return fmt.Errorf("%s holds other files, such as %q; give --out a new or empty folder", p.Out, names[0])
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// holdFolder makes or reopens the run's folder, and keeps every other process out of it.
func holdFolder(p *Plan) (f *folder, err error) {
	if err := os.MkdirAll(p.Out, 0o755); err != nil {
		return nil, fmt.Errorf("making the run's folder: %w", err)
	}
	f = &folder{Stored: Stored{Dir: p.Out}}
	if f.release, err = files.Lock(filepath.Join(p.Out, lockFile)); errors.Is(err, files.ErrLocked) {
		return nil, fmt.Errorf("another process is writing the run in %s; wait for it, or end it", p.Out)
	} else if err != nil {
		return nil, fmt.Errorf("locking the run's folder: %w", err)
	}
	// Builds take a while, so another process may have been here since the preflight.
	if err := steps(p.checkOut, p.checkResume, func() error { return f.fill(p) }); err != nil {
		return nil, errors.Join(err, f.release())
	}
	return f, nil
}

func (f *folder) fill(p *Plan) (err error) {
	if f.Record = p.record(); p.earlier != nil {
		f.CreatedAt, f.Memories = p.earlier.CreatedAt, p.earlier.Memories
	}
	err = steps(
		func() error { return files.SaveJSON(filepath.Join(f.Dir, planFile), f.Record) },
		func() error { return os.MkdirAll(filepath.Join(f.Dir, modulesDir), 0o755) },
		func() error { return os.MkdirAll(filepath.Join(f.Dir, runningDir), 0o755) },
	)
	if err == nil && p.needsFence() {
		err = files.SaveJSON(filepath.Join(f.Dir, probeFile), p.probe)
	}
	for _, h := range p.harnesses {
		if path := ModuleFile(f.Dir, h.digest); err == nil && h.Harness != nil && !exists(path) {
			err = files.Save(path, h.Wasm)
		}
	}
	if err == nil {
		f.ledger, err = openLedger(filepath.Join(f.Dir, ledgerFile))
	}
	return err
}

// ModuleFile returns where the run in dir keeps the module with this digest.
func ModuleFile(dir, digest string) string {
	return filepath.Join(dir, modulesDir, escape(strings.TrimPrefix(digest, "sha256:"))+".wasm")
}

func (f *folder) close() error {
	_ = os.Remove(filepath.Join(f.Dir, runningDir)) // it stays if a trial could not be recorded
	return errors.Join(f.ledger.close(), f.release())
}

func place(dir, top, label, task string, rep int) string {
	return filepath.Join(dir, top, escape(label), escape(task), strconv.Itoa(rep))
}
