package evolve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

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
	_, parent, err := p.parentsTrials()
	if err != nil {
		return "", err
	}
	runs, err := p.storedRuns()
	if err != nil {
		return "", err
	}
	if len(tasks) == 0 {
		check, err := p.check(ctx, h)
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
	return p.playAndReport(ctx, h, runs, draft.Trials{Tasks: tasks, Parent: parent, Changes: p.e.records.Changes, WithOracle: p.e.ReleaseOracleOutput})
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
		outcome := p.outcomes[r.number]
		if !runfolder.HoldsRun(dir) {
			delete(p.outcomes, r.number)
			return p.neverStarted(r, outcome)
		}
		if outcome != nil {
			trouble = p.explain(ctx, outcome)
		}
		result, err := eval.Read([]string{dir}, p.candidate.Label(), false)
		if err != nil {
			return "", err
		}
		report.Played = append(report.Played, slices.DeleteFunc(result.Trials, func(t eval.Trial) bool { return !isWanted(t.Task) })...)
	}
	transcripts, err := report.Transcripts(p.transcriptBytes())
	return fmt.Sprintf("%s%sTrials that you have left: %d.\n%s", report.Rewards(), trouble, p.trialsLeft(runs), transcripts), err
}

// transcriptBytes returns how much of the transcripts the proposer's agent passes on whole.
func (p *proposerHooks) transcriptBytes() int {
	if p.e.Proposer.Agent.Name == "codex" { // It cuts the middle out of a tool's answer of more than about 10 KB.
		return 8000
	}
	return 24_000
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
