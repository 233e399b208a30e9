package cluster

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
	"github.com/cavesson-dev/cavesson/internal/trial/containers"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// An outcome is a worker's report on a finished job. It is sent as about.json, in an archive with the job's output files.
type outcome struct {
	Error   string
	Machine trial.Machine

	Episode episode.Outcome

	Verdict  oracle.Verdict
	NoReward bool // true if Error is the text of an [oracle.NoReward]
}

// A violation is the error for something that no honest worker sends. The worker is banned, and its job goes to another.
type violation struct{ error }

func violationf(format string, args ...any) error { return violation{fmt.Errorf(format, args...)} }

const (
	// maxLogBytes limits an episode's traces and logs together, and maxOutcomeBytes the JSON of an [outcome].
	maxLogBytes     = 10 << 30
	maxOutcomeBytes = 256 << 10
)

var (
	episodeFiles = []string{
		trace.File, episode.StdoutFile, episode.StderrFile, episode.EventsFile, egress.File, containers.LogFile,
		workspace.IndexName, workspace.FilesName,
	}
	validActs     = text.LazyRegexp(`^sha256:[0-9a-f]{64}$`)
	attemptPrefix = text.LazyRegexp(`^attempts(/[1-9][0-9]?(/|$)|$)`)

	testLimits = archiveLimits{bytes: 64 << 20, entries: 4 + oracle.MaxKeptEntries, allows: func(name string) bool {
		return name == aboutFile || name == oracle.LogFile || name == egress.File || strings.HasPrefix(name+"/", oracle.KeptDir+"/")
	}}
)

// episodeLimits returns the limits on the archive that a worker sends back. It may not hold a result, receipt or audit of its own.
func episodeLimits(c episode.Config) archiveLimits {
	bytes, entries := workspace.MaxChangeSet(c.Sandbox.Limits.WithDefaults().DiskBytes)
	if c.Taped {
		bytes, entries = bytes+branch.MaxTapeDirBytes, entries+branch.MaxTapeDirEntries
	}
	episodes := 1
	if c.Harness != nil && slices.Contains(c.Harness.Manifest().Effects, abi.EffectAttempt) {
		episodes += budget.MaxAttempts
	}
	allows := func(name string) bool {
		inner := name
		if episodes > 1 {
			inner = name[len(attemptPrefix().FindString(name)):]
		}
		return name == aboutFile || inner == "" || slices.Contains(episodeFiles, inner) || strings.HasPrefix(inner, workspace.FilesName+"/") ||
			c.Taped && branch.IsTapeName(inner)
	}
	return archiveLimits{bytes: int64(episodes)*bytes + maxLogBytes, entries: episodes * (entries + len(episodeFiles) + 2), allows: allows}
}

// acceptEpisode validates a worker's outcome and its files in dir against the episode's config, and moves the files to out.
func (o *outcome) acceptEpisode(c episode.Config, dir, out, worker string) error {
	e := o.Episode
	if err := checkBranching(c, e); err != nil {
		return violation{err}
	}
	if o.Error != "" {
		// The rest of a failed episode's outcome cannot be checked, so only these fields are kept.
		o.Episode = episode.Outcome{Limits: e.Limits, Policy: e.Policy, ElapsedMS: max(e.ElapsedMS, 0), ModelIsDown: e.ModelIsDown}
		o.Episode.Acts, o.Episode.Followed = e.Acts, e.Followed
		if slices.Contains(episode.Phases, e.Phase) {
			o.Episode.Phase = e.Phase
		}
	} else if err := checkEpisode(c, e, dir); err != nil {
		return violationf("%.500w", err)
	}
	secret.Clean(&o.Machine, text.EscapeLine)
	o.Machine.Name = worker
	return moveAll(dir, out)
}

// checkBranching checks what an outcome says of its harness's acts, and of the episode that it followed.
func checkBranching(c episode.Config, e episode.Outcome) error {
	if e.Acts != "" && !validActs().MatchString(e.Acts) {
		return errors.New("its outcome has acts that are no digest")
	}
	f := e.Followed
	if f == nil {
		return nil
	}
	const most = 1 << 30
	inRange := min(f.Start.Tools, f.Start.Execs) >= 0 && max(f.Start.Tools, f.Start.Execs, f.Skipped) < most
	if c.Source == "" || !inRange || f.Skipped < f.Start.Tools+f.Start.Execs {
		return errors.New("its outcome does not fit the episode that it was to follow")
	}
	return nil
}

// checkEpisode checks that the outcome of an episode that did not fail agrees with itself, its config and its files.
func checkEpisode(c episode.Config, e episode.Outcome, dir string) error {
	ended := slices.Contains(episode.Endings, e.EndedBy) && e.EndedBy != episode.ByError
	switch {
	case !ended || !slices.Contains(episode.Phases, e.Phase) || e.Policy == nil || e.ElapsedMS < 0:
		return errors.New("its outcome is not that of an episode")
	case (e.Fault != nil) != (e.EndedBy == episode.ByFault) || e.Fault != nil && c.Harness == nil:
		return errors.New("its outcome has a fault that cannot be")
	case e.Attempts != len(episode.AttemptDirs(dir)) || e.Adopted < 0 || e.Adopted > e.Attempts:
		return errors.New("its outcome does not fit its attempts")
	}
	file, err := os.Open(filepath.Join(dir, trace.File))
	if err != nil {
		return errors.New("it has no trace")
	}
	defer file.Close()
	r, err := trace.NewReader(file)
	if err != nil {
		return err
	}
	if r.Header.HarnessDigest != trace.NewHeader(c.Harness).HarnessDigest {
		return errors.New("its trace is another harness's")
	}
	if e.TooLarge != "" {
		return nil // the changes were too large to store, so there is no change set to check
	}
	changes, err := workspace.Load(dir)
	if err != nil {
		return err
	}
	if changes.Layer != (c.Task.RootFS.Image != nil) {
		return errors.New("its change set is for another kind of task")
	}
	return changes.CheckFiles()
}

// checkFileKinds returns a [violation] for a file where the coordinator expects a folder, and a folder where it expects a file.
func checkFileKinds(dir string) error {
	attempts, _ := filepath.Glob(filepath.Join(dir, "attempts", "*")) // the pattern is valid
	for _, folder := range append(attempts, dir) {
		entries, err := os.ReadDir(folder)
		if err != nil {
			return violationf("it has a file in the place of an attempt")
		}
		for _, e := range entries {
			if e.IsDir() != slices.Contains([]string{workspace.FilesName, "attempts", branch.TapeDir, oracle.KeptDir}, e.Name()) {
				return violationf("its %s is not of the right kind", e.Name())
			}
		}
	}
	return nil
}

// acceptVerdict validates a worker's report on a run of tests, and moves the tests' logs from dir to logDir.
func (o *outcome) acceptVerdict(dir, logDir, worker string) error {
	if math.IsNaN(o.Verdict.Reward) || o.Error == "" && (o.Verdict.Policy == nil || o.NoReward) {
		return violationf("its outcome is not that of a test")
	}
	o.Verdict.Grader = worker
	if err := os.MkdirAll(logDir, 0o755); err != nil {
		return err
	}
	return moveAll(dir, logDir)
}

// maxLeases limits how many of a job's leases a [spendCounter] remembers.
const maxLeases = 100

var errImplausibleSpend = violationf("it reported a spend that cannot be")

// A spendCounter totals a job's model usage over all its leases, without double counting. account and journal may be nil.
type spendCounter struct {
	account *budget.Account
	journal func(usage, paid budget.Usage)

	paidByLease map[string]budget.Usage
	// usage comes from the job's latest lease alone, while paid is the sum over all its leases.
	usage, paid budget.Usage
}

// add counts the spend that a lease has not reported before. holds is false for a late report, from a lease that has lost the job.
func (c *spendCounter) add(lease string, s *spend, holds bool) error {
	before, known := c.paidByLease[lease]
	if s == nil || !known && (!holds || len(c.paidByLease) == maxLeases) {
		return nil
	}
	if !known {
		before = s.Counted // the coordinator from before a restart has already recorded this much
	}
	if !s.Paid.Plausible() || !s.Counted.Plausible() {
		return errImplausibleSpend
	}
	more := s.Paid.Since(before)
	exceptCalls := more
	exceptCalls.ModelCalls = 0 // ignore the count of calls, the only total that can decrease
	if !exceptCalls.Plausible() {
		return nil // the totals have decreased, so this report is out of date
	}
	c.paidByLease[lease] = s.Paid
	if holds && s.Usage.Plausible() {
		c.usage = s.Usage
	}
	c.paid.Add(more)
	c.paid.ModelCalls = max(c.paid.ModelCalls, 0)
	if more.Tokens() > 0 {
		c.account.Charge(more)
		if c.journal != nil {
			c.journal(c.usage, c.paid)
		}
	}
	if !s.Usage.Plausible() { // an honest worker can get that from its source's replies, so what it paid has been counted
		return errImplausibleSpend
	}
	return nil
}
