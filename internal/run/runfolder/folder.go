// Package runfolder reads and writes the folder that holds a run. docs/reference/results.md describes its files.
package runfolder

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/version"
	"github.com/cavesson-dev/cavesson/internal/run/race"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// These are the names of the files and folders in a run's folder.
const (
	planFile    = "run.json"
	probeFile   = "probe.json"
	ledgerFile  = "ledger.db"
	lockFile    = "run.lock"
	modulesDir  = "modules"
	memoriesDir = "memories"
	trialsDir   = "trials"
	oracleDir   = "oracle"
	triesDir    = "tries"   // a trial's earlier tries, which ended in error
	runningDir  = "running" // the trials under way; each folder is renamed into trials/ when it is done
	// repliesDir has the replies that unfinished trials have paid for. Release 1.0.0 used the name "replies" for those that it shared.
	repliesDir = "unfinished"
)

// In an eval or an evolution, all the runs share one copy of these folders. A single run has its own.
const (
	LearningDir = "learning"
	// BranchesDir holds the episodes that later trials may share.
	BranchesDir = "branches"
	// AnsweredDir holds an empty file for each model that has ever answered, so that a later process can tell an outage from a bad set-up.
	AnsweredDir = "answered"
)

const (
	maxRecordBytes = 1 << 30
	maxResultBytes = 16 << 20
)

// A Folder is a run's folder, opened to be read. The run may be unfinished, or still going.
type Folder struct {
	Dir string
	Record
}

// Open reads a run's plan, and changes nothing.
func Open(dir string) (*Folder, error) {
	s, path := &Folder{Dir: dir}, filepath.Join(dir, planFile)
	data, err := files.Read(path, maxRecordBytes)
	if errors.Is(err, fs.ErrNotExist) {
		if runs := filepath.Join(dir, "runs"); files.Exists(runs) {
			return nil, fmt.Errorf("%s holds several runs; name one of those in %s", dir, runs)
		}
		return nil, fmt.Errorf("%s holds no run, since it has no %s; name the folder that was given as --out", dir, planFile)
	}
	if err != nil {
		return nil, err
	}
	var header struct{ Format int }
	if json.Unmarshal(data, &header) == nil && header.Format > Format {
		return nil, version.NewerFormat(dir, header.Format, Format)
	}
	if err := json.Unmarshal(data, &s.Record); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if s.RaceRule > race.Latest {
		return nil, fmt.Errorf("%s was raced by rule %d, which this cavesson does not know; use a newer one", dir, s.RaceRule)
	}
	if s.Format < 1 || s.RaceRule < 0 || s.Reps < 1 || len(s.Candidates) == 0 || s.Reps > MaxTrials || s.Planned() > MaxTrials {
		return nil, fmt.Errorf("%s is not the plan of a run; name the folder that was given as --out", path)
	}
	return s, nil
}

// TrialDir returns where a trial's files are, once it is done.
func (f *Folder) TrialDir(label, task string, rep int) string {
	return place(f.Dir, trialsDir, label, task, rep)
}

// OracleDir returns where the output of a trial's tests is.
func (f *Folder) OracleDir(label, task string, rep int) string {
	return place(f.Dir, oracleDir, label, task, rep)
}

// Results yields the result of each planned trial that has one, by candidate, task and repetition. It stops at an error.
func (f *Folder) Results() iter.Seq2[*trial.Result, error] {
	return func(yield func(*trial.Result, error) bool) {
		for _, c := range f.Candidates {
			for _, t := range f.Tasks {
				for rep := 1; rep <= f.Reps; rep++ {
					r, err := f.Result(c.Label, t.Name, rep)
					if r == nil && err == nil {
						continue
					}
					if !yield(r, err) || err != nil {
						return
					}
				}
			}
		}
	}
}

// Result returns a trial's result, or nil and no error if the trial is not done.
func (f *Folder) Result(label, task string, rep int) (*trial.Result, error) {
	dir := f.TrialDir(label, task, rep)
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	r := new(trial.Result)
	data, err := files.Read(filepath.Join(dir, trial.ResultFile), maxResultBytes)
	if err == nil {
		err = json.Unmarshal(data, r)
	}
	if err == nil && (r.Harness != label || r.Task != task || r.Rep != rep || (r.Reward == nil) != (r.Status == trial.Error)) {
		err = errors.New("it does not fit its folder")
	}
	if err != nil {
		return nil, fmt.Errorf("the result in %s is damaged (%w); remove that folder, and run again with --resume", dir, err)
	}
	if r.Discarded == nil { // release 1.0.0 kept no count, and let links through
		doubtLinks(r, dir)
		r.Discarded = new(f.countDiscarded(r, max(r.Try-1, 0), nil))
	}
	return r, nil
}

// HoldsRun reports whether a run has begun in dir.
func HoldsRun(dir string) bool { return files.Exists(filepath.Join(dir, planFile)) }

// MemoryFile returns where the run keeps the memory with this digest.
func (f *Folder) MemoryFile(digest string) string {
	return filepath.Join(f.Dir, memoriesDir, escape(strings.TrimPrefix(digest, "sha256:")))
}

// ModuleFile returns where the run in dir keeps the module with this digest.
func ModuleFile(dir, digest string) string {
	return filepath.Join(dir, modulesDir, escape(strings.TrimPrefix(digest, "sha256:"))+".wasm")
}

func place(dir, top, label, task string, rep int) string {
	return filepath.Join(dir, top, escape(label), escape(task), strconv.Itoa(rep))
}

// escape encodes a name as one path element that is valid on any system. Different names give different results.
func escape(name string) string {
	const longest = 200
	var b strings.Builder
	for i := 0; i < len(name); {
		r, n := utf8.DecodeRuneInString(name[i:])
		if r == utf8.RuneError || !unicode.IsGraphic(r) || strings.ContainsRune(`%/\:*?"<>|~`, r) || i == 0 && r == '.' {
			for _, c := range []byte(name[i : i+n]) {
				fmt.Fprintf(&b, "%%%02X", c)
			}
		} else {
			b.WriteRune(r)
		}
		i += n
	}
	if b.Len() <= longest {
		return b.String()
	}
	return fmt.Sprintf("%s~%.16x", strings.ToValidUTF8(b.String()[:longest-33], ""), sha256.Sum256([]byte(name)))
}
