package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/base/version"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

const (
	maxRecordBytes = 1 << 30
	maxResultBytes = 16 << 20
)

// A Stored run is a run's folder, opened to be read. The run may be unfinished, or still going.
type Stored struct {
	Dir string
	Record
}

// Open reads a run's plan, and changes nothing.
func Open(dir string) (*Stored, error) {
	s, path := &Stored{Dir: dir}, filepath.Join(dir, planFile)
	data, err := text.ReadFile(path, maxRecordBytes)
	if runs := filepath.Join(dir, "runs"); errors.Is(err, fs.ErrNotExist) && exists(runs) {
		return nil, fmt.Errorf("%s holds several runs; name one of those in %s", dir, runs)
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s holds no run, since it has no %s; name the folder that was given as --out", dir, planFile)
	} else if err != nil {
		return nil, err
	}
	var header struct{ Format int }
	if json.Unmarshal(data, &header) == nil && header.Format > Format {
		return nil, version.NewerFormat(dir, header.Format, Format)
	}
	if err := json.Unmarshal(data, &s.Record); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if s.Format < 1 || s.Reps < 1 || len(s.Candidates) == 0 || s.Reps > maxTrials || s.Planned() > maxTrials {
		return nil, fmt.Errorf("%s is not the plan of a run; name the folder that was given as --out", path)
	}
	return s, nil
}

// Planned returns the number of trials in the whole matrix.
func (r *Record) Planned() int { return len(r.Candidates) * len(r.Tasks) * r.Reps }

// TrialDir returns where a trial's files are, once it is done.
func (s *Stored) TrialDir(label, task string, rep int) string {
	return place(s.Dir, trialsDir, label, task, rep)
}

// OracleDir returns where the output of a trial's tests is.
func (s *Stored) OracleDir(label, task string, rep int) string {
	return place(s.Dir, oracleDir, label, task, rep)
}

// Results yields the result of each planned trial that has one, by candidate, task and repetition. It stops at an error.
func (s *Stored) Results() iter.Seq2[*trial.Result, error] {
	return func(yield func(*trial.Result, error) bool) {
		for _, c := range s.Candidates {
			for _, t := range s.Tasks {
				for rep := 1; rep <= s.Reps; rep++ {
					if r, err := s.result(c.Label, t.Name, rep); (r != nil || err != nil) && (!yield(r, err) || err != nil) {
						return
					}
				}
			}
		}
	}
}

// result returns nil twice for a trial that is not done.
func (s *Stored) result(label, task string, rep int) (*trial.Result, error) {
	dir := s.TrialDir(label, task, rep)
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	r := new(trial.Result)
	data, err := text.ReadFile(filepath.Join(dir, trial.ResultFile), maxResultBytes)
	if err == nil {
		err = json.Unmarshal(data, r)
	}
	if err == nil && (r.Harness != label || r.Task != task || r.Rep != rep || (r.Reward == nil) != (r.Status == trial.Error)) {
		err = errors.New("it does not fit its folder")
	}
	if err != nil {
		return nil, fmt.Errorf("the result in %s is damaged (%w); remove that folder, and run again with --resume", dir, err)
	}
	return r, nil
}
