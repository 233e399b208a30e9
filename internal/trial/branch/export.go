package branch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/task/checkpoint"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// maxExportedTrace bounds the trace of an episode that goes to another machine, since a [Follower] holds its events in memory.
const maxExportedTrace = 256 << 20

// Export puts what a [Follower] needs to take this course through the episode in dir into the new folder to, for another machine. That
// is the trace, the tape and one checkpoint, the same for an attempt in which the course ends, and the files of the attempts before it.
// The episode's own logs and change set stay behind.
func Export(dir string, course *Course, to string) error {
	if err := exportTrace(dir, to); err != nil {
		return err
	}
	whole, err := exportTape(dir, course, to)
	if err != nil {
		return err
	}
	for i, inner := range course.Attempts {
		from, out := AttemptDir(dir, i+1), AttemptDir(to, i+1)
		switch {
		case whole[i+1]:
			err = exportWholeAttempt(dir, from, out)
		case files.Exists(filepath.Join(from, TapeDir)):
			err = Export(from, inner, out)
		default: // it was itself a copy
			err = exportTrace(from, out)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func exportTrace(dir, to string) error {
	info, err := os.Stat(filepath.Join(dir, trace.File))
	if err != nil {
		return err
	}
	if info.Size() > maxExportedTrace {
		return fmt.Errorf("its trace has more than %d MiB", maxExportedTrace>>20)
	}
	return linkOnly(dir, to, trace.File)
}

// exportTape writes a tape that names only what is exported with it, since the other machine's course may differ if the harness reads
// the clock. It returns the numbers of the attempts that the follower will copy whole.
func exportTape(dir string, course *Course, to string) (whole map[int]bool, err error) {
	tape, err := CreateTape(to, nil) // the tools are sealed already
	if err != nil {
		return nil, err
	}
	defer tape.Close()
	whole = map[int]bool{}
	var latest Mark
	err = eachRecord(dir, func(r tapeRecord) {
		switch {
		case r.Reply != nil || r.Exec != nil || r.Attempt == nil && r.Mark == nil:
			tape.add(r)
		case r.Attempt != nil:
			if n := r.Attempt.Number; n >= 1 && n <= len(course.Attempts) && course.Attempts[n-1].Parting == nil {
				whole[n] = true
				tape.add(r)
			}
		case course.Reached.Covers(r.Mark.Position):
			latest = *r.Mark
		}
	})
	if err != nil || latest.Name == "" {
		return whole, err
	}
	if checkpoint.Export(CheckpointsDir(dir), latest.Name, CheckpointsDir(to)) != nil { // without it, the commands run again
		return whole, files.RemoveAll(CheckpointsDir(to))
	}
	tape.AddMark(latest)
	return whole, nil
}

// exportWholeAttempt exports what [Copy] reads of an attempt of the episode in outerDir.
func exportWholeAttempt(outerDir, from, to string) error {
	if err := exportTrace(from, to); err != nil {
		return err
	}
	if err := files.LinkTree(from, to, TapeDir, trace.File); err != nil {
		return err
	}
	if files.Exists(filepath.Join(from, workspace.IndexName)) {
		return nil
	}
	return linkOnly(outerDir, to, workspace.IndexName, workspace.FilesName) // an attempt that was adopted gave them to its episode
}

// linkOnly is like [files.LinkTree], for the named entries of a folder.
func linkOnly(from, to string, names ...string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	var others []string
	for _, e := range entries {
		if !slices.Contains(names, e.Name()) {
			others = append(others, e.Name())
		}
	}
	return files.LinkTree(from, to, others...)
}

// These bound the folder of a tape that comes from another machine. [FitTape] keeps an honest one within them.
const (
	MaxTapeDirBytes   = 1<<30 + maxTapeBytes
	MaxTapeDirEntries = 300_000
)

// IsTapeName reports whether a path within an episode's folder, written with slashes, can be part of its tape.
func IsTapeName(name string) bool { return tapeName().MatchString(name) }

var tapeName = text.LazyRegexp(`^` + TapeDir + `(/` + regexp.QuoteMeta(tapeFile) + `|/` + checkpointsDir + `(/[0-9a-f]{64})?)?$`)

// FitTape removes the tape of the episode in dir if it is too large to go to another machine.
func FitTape(dir string) error {
	var bytes, entries int64
	err := filepath.WalkDir(filepath.Join(dir, TapeDir), func(_ string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := d.Info()
		if err == nil {
			bytes, entries = bytes+info.Size(), entries+1
		}
		return err
	})
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err == nil && (bytes > MaxTapeDirBytes || entries > MaxTapeDirEntries):
		return files.RemoveAll(filepath.Join(dir, TapeDir))
	}
	return err
}
