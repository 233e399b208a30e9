package evolve

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/compare/stats"
	"github.com/cavesson-dev/cavesson/internal/evolve/evidence"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// A trialLog holds what the search needs of each graded training and validation trial. The runs' folders are the only record of them.
type trialLog struct {
	mu    sync.Mutex
	byRun map[string][]loggedTrial
	all   []loggedTrial // each trial once, by the name of its run
}

type loggedTrial struct {
	evidence.Trial
	usage     budget.Usage
	took      time.Duration
	doubtful  bool
	discarded int
	fault     string
}

// evidenceRun matches the names of the runs that count as evidence, those of format 1 too. Controls and drafts do not.
var evidenceRun = regexp.MustCompile(`^c\d+-(train|validation)(-more|-c\d+|-c\d+-again)?$`)

// loadTrials reads the runs of earlier processes.
func (e *Evolution) loadTrials() error {
	entries, err := os.ReadDir(e.path(runsDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		match := evidenceRun.FindStringSubmatch(entry.Name())
		if match == nil || !runfolder.HoldsRun(e.path(runsDir, entry.Name())) {
			continue
		}
		if err := e.readRun(entry.Name(), task.Split(match[1])); err != nil {
			return err
		}
	}
	return nil
}

// readRun puts a run's graded trials in the log, in place of those that it had.
func (e *Evolution) readRun(name string, split task.Split) error {
	stored, err := runfolder.Open(e.path(runsDir, name))
	if err != nil {
		return err
	}
	var trials []loggedTrial
	for r, err := range stored.Results() {
		if err != nil {
			return err
		}
		if r.Reward == nil {
			continue
		}
		t := logged(r)
		t.Split, t.Seed = split, stored.Seed
		if _, err := fmt.Sscanf(r.Harness, "c%d", &t.Candidate); err != nil || t.Candidate < 0 || t.Candidate >= len(e.state.Candidates) {
			return fmt.Errorf("%s holds trials of %q, which is no candidate of this evolution; move that folder away", stored.Dir, r.Harness)
		}
		trials = append(trials, t)
	}
	e.trials.set(name, trials)
	return nil
}

// logged returns what a result counts as. A doubtful pass is a 0. So is each try that ended in error and was made again, or an error
// would be a way to dodge a 0.
func logged(r *trial.Result) loggedTrial {
	t := loggedTrial{
		Trial: evidence.Trial{Slot: evolution.Slot{Task: r.Task, Rep: r.Rep}, Episode: r.Episode, Reward: r.CountedReward()},
		usage: r.Usage, took: time.Duration(r.EpisodeMS+r.GradingMS) * time.Millisecond, doubtful: r.Doubtful(), discarded: r.DiscardedTries(),
	}
	if t.Reward > 0 {
		t.Reward /= float64(1 + t.discarded)
	}
	if r.Status == trial.HarnessFault {
		t.fault = r.Task + ": " + r.Reason
	}
	return t
}

func (l *trialLog) set(run string, trials []loggedTrial) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byRun == nil {
		l.byRun = map[string][]loggedTrial{}
	}
	l.byRun[run], l.all = trials, nil
}

// list returns each trial once. In format 1, the best candidate played the same training episodes again in every race.
func (l *trialLog) list() []loggedTrial {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.all != nil {
		return l.all
	}
	seen := map[evidence.Trial]bool{}
	for _, run := range slices.Sorted(maps.Keys(l.byRun)) {
		for _, t := range l.byRun[run] {
			if key := (evidence.Trial{Candidate: t.Candidate, Split: t.Split, Slot: t.Slot, Seed: t.Seed}); !seen[key] {
				seen[key], l.all = true, append(l.all, t)
			}
		}
	}
	return l.all
}

// evidence returns the trials, with their costs in [budget.USD], or in tokens if any price is unknown.
func (l *trialLog) evidence() (trials []evidence.Trial) {
	all := l.list()
	inTokens := slices.ContainsFunc(all, func(t loggedTrial) bool { _, known := t.usage.Cost(); return !known })
	for _, t := range all {
		cost, _ := t.usage.Cost()
		t.Cost = float64(cost)
		if inTokens {
			t.Cost = float64(t.usage.Tokens())
		}
		trials = append(trials, t.Trial)
	}
	return trials
}

func (l *trialLog) slotsIn(run string) map[evolution.Slot]bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	slots := map[evolution.Slot]bool{}
	for _, t := range l.byRun[run] {
		slots[t.Slot] = true
	}
	return slots
}

func (l *trialLog) has(candidate int) bool {
	return slices.ContainsFunc(l.list(), func(t loggedTrial) bool { return t.Candidate == candidate })
}

func (l *trialLog) of(candidate int, split task.Split) (trials []loggedTrial) {
	for _, t := range l.list() {
		if t.Candidate == candidate && t.Split == split {
			trials = append(trials, t)
		}
	}
	return trials
}

func (l *trialLog) validationFaultOf(candidate int) (first string) {
	for _, t := range l.of(candidate, task.Validation) {
		first = cmp.Or(first, t.fault)
	}
	return first
}

// trainingOf sums up a candidate's training trials, or returns nil if it has none. tasks is the number of training tasks.
func (l *trialLog) trainingOf(candidate, tasks int) *evolution.Training {
	trials := l.of(candidate, task.Train)
	if len(trials) == 0 {
		return nil
	}
	sum := &evolution.Training{Tasks: taskMeans(trials), Trials: len(trials)}
	sum.Mean, sum.Whole = meanOn(sum.Tasks, sum.Tasks), len(sum.Tasks) == tasks
	for _, t := range trials {
		sum.Usage.Add(t.usage)
	}
	sum.Doubtful, sum.Discarded = countDoubts(trials)
	return sum
}

// validationOf compares two candidates on the validation tasks that both have played. It returns nil if there is none.
func (l *trialLog) validationOf(candidate, rival int) *evolution.Validation {
	trials := l.of(candidate, task.Validation)
	own, rivals := taskMeans(trials), taskMeans(l.of(rival, task.Validation))
	maps.DeleteFunc(own, func(name string, _ float64) bool { _, played := rivals[name]; return !played })
	if len(own) == 0 {
		return nil
	}
	v := &evolution.Validation{Mean: meanOn(own, own), Rival: meanOn(rivals, own)}
	v.Doubtful, v.Discarded = countDoubts(trials)
	return v
}

func taskMeans(trials []loggedTrial) map[string]float64 {
	rewards, means := map[string][]float64{}, map[string]float64{}
	for _, t := range trials {
		rewards[t.Task] = append(rewards[t.Task], t.Reward)
	}
	for name := range rewards {
		means[name] = stats.Mean(rewards[name])
	}
	return means
}

// meanOn returns the mean of the tasks that are keys of on. It adds them in order, since a map's order could round differently each time.
func meanOn(means, on map[string]float64) float64 {
	var inOrder []float64
	for _, name := range slices.Sorted(maps.Keys(on)) {
		inOrder = append(inOrder, means[name])
	}
	return stats.Mean(inOrder)
}

func countDoubts(trials []loggedTrial) (doubtful, discarded int) {
	for _, t := range trials {
		if t.doubtful {
			doubtful++
		}
		discarded += t.discarded
	}
	return doubtful, discarded
}
