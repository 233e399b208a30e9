package evolve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/evolve/draft"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task"
)

const (
	defaultDraftTasks = 3  // How many tasks try_draft picks if it is given none.
	maxListedTasks    = 50 // How many training tasks its answer to a wrong name lists.
)

// A draftRun is a run of one draft on the first repetition of some training tasks. The runs of a proposal are numbered from 1.
type draftRun struct {
	number int
	digest string
	tasks  []string
	// trials is what the run counts as: its tasks, and any training episodes that the draft's learn hook is shown.
	trials int
}

// tryDraft answers try_draft. A task that this very draft has played before, even in an earlier process, is not played again.
func (p *proposerHooks) tryDraft(ctx context.Context, arguments string) (string, error) {
	tasks, mistake := p.e.readDraftTasks(arguments)
	if mistake != "" {
		return mistake, nil
	}
	defer p.Pause()() // Trials have time limits of their own, and may have to wait out an outage.
	h, err := p.loadDraft(ctx)
	if err != nil {
		return "", err
	}
	defer h.Close()
	parent, err := p.parentsTrials()
	if err != nil {
		return "", err
	}
	runs, err := p.storedRuns()
	if err != nil {
		return "", err
	}
	if len(tasks) == 0 {
		check, err := draft.NewCheck(ctx, h.Module, parent)
		if err != nil {
			return "", err
		}
		if tasks = check.TasksToTry(); len(tasks) == 0 {
			return check.String() + "So nothing was run. Name the tasks to run it all the same.", nil
		}
		tasks = tasks[:min(len(tasks), defaultDraftTasks, max(p.trialsLeft(runs), 1))]
	}
	if next := p.nextRun(h, tasks, runs); len(next.tasks) > 0 {
		if refusal, err := p.reserve(next, runs); refusal != "" || err != nil {
			return refusal, err
		}
		runs = append(runs, next)
	}
	return p.playAndReport(ctx, h, runs, draft.Trials{Tasks: tasks, Parent: parent, WithOracle: p.e.ReleaseOracleOutput})
}

// readDraftTasks returns the tasks that try_draft's arguments name, or else what to tell the proposer. That is the same for a held-out
// task as for one that does not exist.
func (e *Evolution) readDraftTasks(arguments string) (tasks []string, mistake string) {
	var call struct {
		Tasks []string `json:"tasks"`
	}
	decoder := json.NewDecoder(strings.NewReader(cmp.Or(strings.TrimSpace(arguments), "{}")))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&call) != nil {
		return nil, `Nothing was run. The arguments must be {"tasks": ["NAME", ...]}, or {} to have the tasks picked for you.`
	}
	var training []string
	for _, t := range e.training.Chosen() {
		training = append(training, t.Name)
	}
	for i, name := range call.Tasks {
		if !slices.Contains(training, name) {
			known := strings.Join(training[:min(len(training), maxListedTasks)], ", ")
			return nil, fmt.Sprintf("Nothing was run: name %d in your list is not a training task's. There are %d, such as %s.",
				i+1, len(training), text.EscapeLine(known))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(call.Tasks))), ""
}

func (p *proposerHooks) runName(number int) string {
	return fmt.Sprint(p.candidate.Label(), "-draft-", number)
}

// storedRuns returns the proposal's runs so far, those from before a kill too.
func (p *proposerHooks) storedRuns() (runs []draftRun, err error) {
	counted := p.e.snapshot().Trials
	for number := 1; runfolder.HoldsRun(p.e.path(runsDir, p.runName(number))); number++ {
		stored, err := runfolder.Open(p.e.path(runsDir, p.runName(number)))
		if err != nil {
			return nil, err
		}
		r := draftRun{number: number, digest: stored.Harnesses[0].Digest, trials: counted[p.runName(number)]}
		for _, t := range stored.Tasks {
			r.tasks = append(r.tasks, t.Name)
		}
		runs = append(runs, r)
	}
	return runs, nil
}

// trialsLeft returns what is left of --proposer-max-trials after the latest run that this episode has come to. Leaving out the later
// ones lets a proposer that is resumed after a kill get the answers that it got before.
func (p *proposerHooks) trialsLeft(runs []draftRun) int {
	latest := slices.Max(append(slices.Collect(maps.Keys(p.outcomes)), 0))
	return max(p.e.Proposer.MaxTrials-trialsOf(runs[:min(latest, len(runs))]), 0)
}

func trialsOf(runs []draftRun) (trials int) {
	for _, r := range runs {
		trials += r.trials
	}
	return trials
}

// nextRun returns a new run of those tasks that no stored run has for this draft. It may have none.
func (p *proposerHooks) nextRun(h *build.Harness, tasks []string, runs []draftRun) draftRun {
	next := draftRun{number: len(runs) + 1, digest: h.Digest(), tasks: slices.Clone(tasks)}
	mustLearn := p.e.Learn.Episodes && slices.Contains(h.Manifest().Hooks, abi.HookLearn)
	for _, r := range runs {
		if r.digest == next.digest {
			next.tasks = slices.DeleteFunc(next.tasks, func(name string) bool { return slices.Contains(r.tasks, name) })
			mustLearn = false
		}
	}
	next.trials = len(next.tasks)
	if mustLearn {
		next.trials += p.e.taskCounts[task.Train]
	}
	return next
}

// reserve counts a new run's trials against the proposal's limit and the evolution's, or else says why the run may not start.
func (p *proposerHooks) reserve(next draftRun, earlier []draftRun) (refusal string, err error) {
	left := p.trialsLeft(earlier)
	if next.trials <= left { // A resumed proposer that goes another way has also spent the trials that it has not come to again.
		left = max(p.e.Proposer.MaxTrials-trialsOf(earlier), 0)
	}
	if next.trials > left {
		refusal = fmt.Sprintf("Nothing was run: that takes %d trials, and you have %d left.", next.trials, left)
		if learning := next.trials - len(next.tasks); learning > 0 {
			refusal += fmt.Sprintf(" The draft's learn hook alone needs %d, one for each training task.", learning)
		}
		return refusal, nil
	}
	// Ask first for the finished candidate's own training trials too, since it would be wasted if its drafts had used them up.
	name := p.runName(next.number)
	err = p.e.reserveTrials(task.Train, name, next.trials+p.e.taskCounts[task.Train])
	if errors.As(err, new(spentBudget)) {
		return "Nothing was run: the evolution has too few trials left. Go on with " + checkTool + ".", nil
	} else if err != nil {
		return "", err
	}
	return "", p.e.reserveTrials(task.Train, name, next.trials)
}

// playAndReport finishes the draft's runs that hold any of the report's tasks, and returns the report's text.
func (p *proposerHooks) playAndReport(ctx context.Context, h *build.Harness, runs []draftRun, report draft.Trials) (string, error) {
	isWanted := func(name string) bool { return slices.Contains(report.Tasks, name) }
	var trouble string
	for _, r := range runs {
		if r.digest != h.Digest() || !slices.ContainsFunc(r.tasks, isWanted) {
			continue
		}
		if _, played := p.outcomes[r.number]; !played { // Trials that end in error are paid for, so the proposer may not repeat them.
			p.outcomes[r.number] = p.play(ctx, h, r)
		}
		dir := p.e.path(runsDir, p.runName(r.number))
		if err := p.outcomes[r.number]; !runfolder.HoldsRun(dir) {
			delete(p.outcomes, r.number)
			return p.neverStarted(r, err)
		} else if err != nil {
			trouble = p.explain(ctx, err)
		}
		result, err := eval.Read([]string{dir}, p.candidate.Label(), false)
		if err != nil {
			return "", err
		}
		report.Played = append(report.Played, slices.DeleteFunc(result.Trials, func(t eval.Trial) bool { return !isWanted(t.Task) })...)
	}
	transcripts, err := report.Transcripts()
	return fmt.Sprintf("%s%sTrials that you have left: %d.\n%s", report.Rewards(), trouble, p.trialsLeft(runs), transcripts), err
}

// play starts or resumes a run. The draft has the candidate's name, so that the candidate need not learn again if it is the same module.
func (p *proposerHooks) play(ctx context.Context, h *build.Harness, r draftRun) error {
	e, label := p.e, p.candidate.Label()
	module := e.path("candidates", label, fmt.Sprint("draft-", r.number), label+".wasm")
	if err := os.MkdirAll(filepath.Dir(module), 0o755); err != nil {
		return err
	}
	if err := files.Save(module, h.Wasm); err != nil {
		return err
	}
	defer func() { _ = files.RemoveAll(filepath.Dir(module)) }() // The run has a copy.
	o := e.runOptions(task.Train, p.runName(r.number))
	o.Harnesses, o.Only, o.Reps = []string{module}, r.tasks, 1
	_, err := e.executeRun(ctx, task.Train, o)
	return err
}

// neverStarted gives back the trials of a run that failed its preflight.
func (p *proposerHooks) neverStarted(r draftRun, cause error) (string, error) {
	if err := p.e.reserveTrials(task.Train, p.runName(r.number), 0); err != nil {
		return "", errors.Join(cause, err)
	}
	if refusal, ok := errors.AsType[run.Refusal](cause); ok {
		return "Nothing was run: " + cmp.Or(refusal.ForAuthor, refusal.Error()), nil
	}
	return "", cause
}

// explain tells the proposer why some trials have no reward. The error's own text is for the operator alone.
func (p *proposerHooks) explain(ctx context.Context, err error) string {
	if errors.As(err, new(spentBudget)) {
		return "The evolution's budget ran out.\n"
	}
	p.noteFailure(ctx, tryTool, err)
	return "Trials ended in error, as they do when the model's provider is down. That need not be your draft's fault, so go on without them.\n"
}
