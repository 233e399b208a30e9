package cluster

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

const (
	// logBytes is for an episode's traces and logs together.
	logBytes     = 4 << 30
	outcomeBytes = 256 << 10
)

var (
	episodeFiles = []string{trace.File, episode.StdoutFile, episode.StderrFile, episode.EventsFile, egress.File, workspace.IndexName, workspace.FilesName}
	inAttempt    = regexp.MustCompile(`^attempts(/[1-9][0-9]?(/|$)|$)`)

	testBounds = bounds{bytes: 64 << 20, entries: 3, name: func(name string) bool { return name == aboutFile || name == oracle.LogFile || name == egress.File }}
)

// episodeBounds admit no result, receipt or audit, which only the coordinator writes.
func episodeBounds(c episode.Config) bounds {
	bytes, entries := workspace.Largest(c.Terms.Limits.WithDefaults().DiskBytes)
	episodes := 1
	if c.Harness != nil && slices.Contains(c.Harness.Manifest().Effects, abi.EffectAttempt) {
		episodes += budget.MaxAttempts
	}
	return bounds{int64(episodes)*bytes + logBytes, episodes * (entries + len(episodeFiles) + 2), func(name string) bool {
		inner := name
		if episodes > 1 {
			inner = name[len(inAttempt.FindString(name)):]
		}
		return name == aboutFile || inner == "" || slices.Contains(episodeFiles, inner) || strings.HasPrefix(inner, workspace.FilesName+"/")
	}}
}

func (o *outcome) read(dir string) error {
	*o = outcome{}
	if err := readAbout(dir, outcomeBytes, o); err != nil {
		return breached("its outcome cannot be read: %.200v", err)
	}
	return nil
}

// acceptEpisode moves an episode's files from dir to out, if they could be the job's.
func (o *outcome) acceptEpisode(c episode.Config, dir, out, worker string) error {
	if err := o.read(dir); err != nil {
		return err
	} else if err := o.checkEpisode(c, dir); err != nil {
		return breach{fmt.Errorf("%.500w", err)}
	}
	secret.Clean(&o.Machine, text.EscapeLine)
	o.Machine.Name = worker
	return moveAll(dir, out)
}

func (o *outcome) checkEpisode(c episode.Config, dir string) error {
	e := &o.Episode
	switch err := checkKinds(dir); {
	case err != nil || o.Error != "":
		*e = episode.Outcome{Phase: known(e.Phase, episode.Phases), Limits: e.Limits, Policy: e.Policy, ElapsedMS: max(e.ElapsedMS, 0), ModelIsDown: e.ModelIsDown}
		return err
	case known(e.EndedBy, episode.Endings) == "" || e.EndedBy == episode.ByError || known(e.Phase, episode.Phases) == "" || e.Policy == nil || e.ElapsedMS < 0:
		return errors.New("its outcome is not that of an episode")
	case (e.Fault != nil) != (e.EndedBy == episode.ByFault) || e.Fault != nil && c.Harness == nil:
		return errors.New("its outcome has a fault that cannot be")
	case e.Attempts != len(episode.AttemptDirs(dir)) || e.Adopted < 0 || e.Adopted > e.Attempts:
		return errors.New("its outcome does not fit its attempts")
	}
	if err := checkTrace(dir, trace.NewHeader(c.Harness)); err != nil || e.TooLarge != "" {
		return err
	}
	changes, err := workspace.Load(dir)
	if err != nil {
		return err
	}
	if changes.Layer != (c.Task.Site.Image != nil) {
		return errors.New("its change set is for another kind of task")
	}
	return changes.CheckFiles()
}

func known(word string, words []string) string {
	if slices.Contains(words, word) {
		return word
	}
	return ""
}

// checkKinds keeps a file from the place of a folder that the coordinator writes to, and a folder from that of a file.
func checkKinds(dir string) error {
	folders, _ := filepath.Glob(filepath.Join(dir, "attempts", "*")) // the pattern is valid
	for _, folder := range append(folders, dir) {
		entries, err := os.ReadDir(folder)
		if err != nil {
			return errors.New("it has a file in the place of an attempt")
		}
		for _, e := range entries {
			if e.IsDir() != (e.Name() == workspace.FilesName || e.Name() == "attempts") {
				return fmt.Errorf("its %s is not of the right kind", e.Name())
			}
		}
	}
	return nil
}

func checkTrace(dir string, want *trace.Header) error {
	file, err := os.Open(filepath.Join(dir, trace.File))
	if err != nil {
		return errors.New("it has no trace")
	}
	defer file.Close()
	r, err := trace.NewReader(file)
	if err == nil && r.Header.HarnessDigest != want.HarnessDigest {
		return errors.New("its trace is another harness's")
	}
	return err
}

func (o *outcome) acceptVerdict(dir, logs, worker string) error {
	if err := o.read(dir); err != nil {
		return err
	} else if err := checkKinds(dir); err != nil {
		return breach{err}
	} else if v := o.Verdict; math.IsNaN(v.Reward) || o.Error == "" && (v.Policy == nil || o.NoReward) {
		return breached("its outcome is not that of a test")
	}
	o.Verdict.Grader = worker
	if err := os.MkdirAll(logs, 0o755); err != nil {
		return err
	}
	return moveAll(dir, logs)
}

// moveAll copies if the folders are on two disks.
func moveAll(from, to string) error {
	entries, err := os.ReadDir(from)
	for i := 0; i < len(entries) && err == nil; i++ {
		name := entries[i].Name()
		if os.Rename(filepath.Join(from, name), filepath.Join(to, name)) != nil {
			err = copyPart(from, to, name)
		}
	}
	return err
}

// maxLeases bounds what is remembered of a ticket's earlier holders.
const maxLeases = 100

// A tally counts what a ticket's leases have spent, each part once. The zero value has nowhere to charge it.
type tally struct {
	account *budget.Account
	journal func(usage, paid budget.Usage)

	leases map[string]budget.Usage // what each has paid
	// usage is the latest holder's, and paid that of them all.
	usage, paid budget.Usage
}

// add also takes the late report of a lease that has lost the ticket.
func (t *tally) add(lease string, s *spend, holds bool) error {
	before, known := t.leases[lease]
	if s == nil || !known && (!holds || len(t.leases) == maxLeases) {
		return nil
	} else if !known {
		before = s.Counted // an earlier coordinator's journal has that
	}
	if !s.Usage.Plausible() || !s.Paid.Plausible() || !s.Counted.Plausible() {
		return breached("it reported a spend that cannot be")
	}
	more := s.Paid.Since(before)
	tokens := more
	if tokens.ModelCalls = 0; !tokens.Plausible() { // an older report; only calls are ever taken back
		return nil
	}
	if t.leases == nil {
		t.leases = map[string]budget.Usage{}
	}
	if t.leases[lease] = s.Paid; holds {
		t.usage = s.Usage
	}
	t.paid.Add(more)
	if t.paid.ModelCalls = max(t.paid.ModelCalls, 0); more.Tokens() > 0 {
		if t.account.Charge(more); t.journal != nil {
			t.journal(t.usage, t.paid)
		}
	}
	return nil
}
