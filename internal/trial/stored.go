package trial

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// These are the names in the folder of a stored episode.
const (
	storedFile       = "episode.json"
	storedEpisodeDir = "episode" // the episode's files, with its tape
	storedGradeDir   = "oracle"  // named like the run's own folder of what can give answers away
	storedGradeFile  = "verdict.json"
	storedLogsDir    = "logs"
)

// A storedEpisode is one step's episode in a [branch.Store].
type storedEpisode struct {
	// ID is the [Result.Episode] of the trials that have it.
	ID                            string
	Harness, HarnessDigest, Trial string
	Memory                        []byte
	// Outcome is nil if the episode ended in error. Others can still follow it to just before the error.
	Outcome *episode.Outcome
	Machine Machine
	// Beside is true if its tests ran beside its services, so that its change set alone cannot be graded.
	Beside bool

	dir   string
	grade *storedGrade // nil until it has been graded without an error
}

type storedGrade struct {
	Verdict oracle.Verdict
	TookMS  int64
}

func (g *storedGrade) verdict() (oracle.Verdict, error) { return g.Verdict, nil }

func (s *storedEpisode) episodeDir() string { return filepath.Join(s.dir, storedEpisodeDir) }

func (s *storedEpisode) canBeCopied() bool { return s.Outcome != nil && (s.grade != nil || !s.Beside) }

func loadStored(dir string) (*storedEpisode, error) {
	s := &storedEpisode{dir: dir}
	if err := readJSON(filepath.Join(dir, storedFile), s); err != nil {
		return nil, err
	}
	err := readJSON(filepath.Join(dir, storedGradeDir, storedGradeFile), &s.grade)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	return s, err
}

func readJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// publish stores the episode that has just ended in dir, with the error failure, under the trial's claim. Episodes that failed are
// stored too, or what others share would lean to the episodes that go well. If it cannot be stored, they only pay more.
func (t *Trial) publish(dir string, config episode.Config, o episode.Outcome, failure error) {
	s := &storedEpisode{
		ID: t.Result.Episode, Harness: t.Candidate.Label, HarnessDigest: t.Candidate.HarnessDigest, Trial: t.Sharing.Name,
		Memory: []byte(config.Candidate().Memory), Beside: t.beside != nil, dir: t.Sharing.claim.Dir,
		Machine: Machine{t.Result.Worker, t.Receipt.Probe, t.Receipt.Digests.Agent, t.Receipt.Digests.Cavesson},
	}
	if failure == nil {
		s.Outcome = &o
	} else if o.Usage.ModelCalls == 0 { // there is nothing to follow
		return
	}
	err := appear(s.dir, func(draft string) error {
		if err := files.LinkTree(dir, filepath.Join(draft, storedEpisodeDir), JournalFile, StepsDir); err != nil {
			return err
		}
		return writeJSON(filepath.Join(draft, storedFile), s)
	})
	if err == nil {
		t.stored = s
	}
}

// appear has fill write a new folder, which then appears as dir all at once. It fails if dir exists.
func appear(dir string, fill func(draft string) error) error {
	draft, err := os.MkdirTemp(filepath.Dir(dir), "draft-")
	if err != nil {
		return err
	}
	defer func() { _ = files.RemoveAll(draft) }()
	if err := fill(draft); err != nil {
		return err
	}
	return os.Rename(draft, dir)
}

// publishGrade adds the latest verdict, and the tests' output in logDir, to the step's stored episode, if that has none.
func (t *Trial) publishGrade(logDir string, tookMS int64) {
	if t.stored == nil || t.stored.grade != nil {
		return
	}
	_ = appear(filepath.Join(t.stored.dir, storedGradeDir), func(draft string) error { // without it, others grade for themselves
		if files.Exists(logDir) {
			if err := files.CopyTree(logDir, filepath.Join(draft, storedLogsDir)); err != nil {
				return err
			}
		}
		return writeJSON(filepath.Join(draft, storedGradeFile), storedGrade{t.verdict, tookMS})
	})
}

// copyGrade takes the verdict of the step's stored episode, and copies its tests' output into logDir.
func (t *Trial) copyGrade(logDir string) error {
	t.verdict = t.stored.grade.Verdict
	if err := files.RemoveAll(logDir); err != nil {
		return err
	}
	logs := filepath.Join(t.stored.dir, storedGradeDir, storedLogsDir)
	if !files.Exists(logs) {
		return nil
	}
	return files.CopyTree(logs, logDir)
}

// removeTapes removes the tapes of the episode in dir and of its attempts.
func removeTapes(dir string) (err error) {
	for _, part := range append(episode.AttemptDirs(dir), dir) {
		err = errors.Join(err, files.RemoveAll(filepath.Join(part, branch.TapeDir)))
	}
	return err
}
