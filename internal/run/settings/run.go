package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

// Run holds the flags that run, eval and evolve share, as they were given.
type Run struct {
	Harnesses []string
	Out       string
	Tasks     Tasks
	Agents    Agents
	Models    Models
	Learn     Learn
	Schedule  Schedule
	Budget    budget.PerEpisode
	Sandboxes Sandboxes

	Grant, Audited []string
	Engine         string
	MaxOutage      time.Duration
	DryRun         bool
	EstimateFrom   string
}

// List returns all of the settings.
func (r *Run) List() List {
	return slices.Concat(
		List{
			{Name: "harness", Value: &r.Harnesses, KeepsCommas: true, Path: harnessPath,
				Help: "a harness's `path` (folder, source file or .wasm), or none for the bare agent; repeatable"},
			{Name: "out", Value: &r.Out, Path: PlainPath,
				Help: "a new or empty `folder` for the run"},
		},
		r.Tasks.List(), r.Agents.List(), r.Models.List(),
		List{
			{Name: "grant", Value: &r.Grant, Choices: []string{"exec", "model", "attempt", "files", "agent"},
				Help:     "the `effects` that harnesses may use: exec, model, attempt, files, agent",
				Recorded: func(r *record) any { return r.Grant }, Difference: "granted different effects"},
		},
		r.Learn.List(), r.Schedule.List(), budgetList(&r.Budget), r.Sandboxes.List(),
		List{
			{Name: "max-outage", Value: &r.MaxOutage, Default: gateway.DefaultOutage.String(),
				Help: "how long to wait, with the clocks stopped, for a model that has answered before"},
			{Name: "audit-command", Value: &r.Audited,
				Help:     "`programs` whose use each trial's audit counts",
				Recorded: func(r *record) any { return r.Audited }},
			Engine(&r.Engine),
			{Name: "dry-run", Value: &r.DryRun,
				Help: "print the plan, and start nothing"},
			{Name: "estimate-from", Value: &r.EstimateFrom, Path: PlainPath,
				Help: "an earlier run's `folder`, from which --dry-run estimates the cost"},
		},
	)
}

// Engine returns the setting that chooses the WebAssembly engine.
func Engine(to *string) Setting {
	return Setting{Name: "engine", Value: to, Default: "wazero", Choices: []string{"wazero", "wasmtime"},
		Help:     "the WebAssembly `engine`: wazero, or wasmtime if it was built in",
		Recorded: func(r *record) any { return r.Engine }}
}

// Effects returns the granted effects, sorted and each once.
func (r *Run) Effects() (granted []abi.Effect, err error) {
	known := []abi.Effect{abi.EffectExec, abi.EffectModel, abi.EffectAttempt, abi.EffectFiles, abi.EffectAgent}
	for _, name := range r.Grant {
		i := slices.IndexFunc(known, func(e abi.Effect) bool { return e.String() == strings.TrimSpace(name) })
		if i < 0 {
			return nil, fmt.Errorf("--grant: unknown effect %q; the effects are exec, model, attempt, files and agent", name)
		}
		granted = append(granted, known[i])
	}
	slices.Sort(granted)
	return slices.Compact(granted), nil
}

// A Schedule says how many trials a run has, and how they are run.
type Schedule struct {
	Reps, Jobs int
	Seed       uint64
	// MaxTrials, unless zero, is the most trials that the plan may have.
	MaxTrials int
	// MaxCost, unless zero, limits the cost of all episodes together, including those before a resume.
	MaxCost budget.USD
	// Resume goes on with the run in the folder, if there is one.
	Resume             bool
	ShareReplies, Race bool
	// SharesByDefault is true if ShareReplies is only the default, so that a resumed run keeps its own setting.
	SharesByDefault bool
}

// List returns the settings of the schedule.
func (s *Schedule) List() List {
	return List{
		{Name: "reps", Value: &s.Reps, Default: "1", Positive: true, // no Recorded function, since a resume may raise --reps
			Help: "trials for each candidate and task"},
		{Name: "jobs", Value: &s.Jobs, Default: "4", Positive: true,
			Help: "trials at once"},
		{Name: "seed", Value: &s.Seed, Default: "1",
			Help:     "the run's seed, from which each episode's follows",
			Recorded: func(r *record) any { return r.Seed }},
		{Name: "share-replies", Value: &s.ShareReplies,
			Help:     "let candidates share an episode until they act differently, and pay for it once",
			Recorded: func(r *record) any { return r.ShareReplies }},
		{Name: "race", Value: &s.Race,
			Help:     "stop spending on candidates that are clearly behind",
			Recorded: func(r *record) any { return r.Race }},
		{Name: "resume", Value: &s.Resume,
			Help: "go on with the run in --out: run only what is missing or in error"},
		{Name: "max-trials", Value: &s.MaxTrials, Positive: true,
			Help: "refuse a plan with more trials; the lowest from any source holds"},
		{Name: "max-cost", Value: Dollars(&s.MaxCost),
			Help: "US dollars for the whole run"},
	}
}

func budgetList(b *budget.PerEpisode) List {
	const difference = "gave their episodes different budgets"
	return List{
		{Name: "max-model-calls", Value: &b.MaxModelCalls, Default: "200", Positive: true,
			Help:     "model calls for each episode, the harness's own included",
			Recorded: func(r *record) any { return r.MaxModelCalls }, Difference: difference},
		{Name: "max-tokens", Value: &b.MaxTokens, Default: "20000000", Positive: true,
			Help:     "input and output tokens for each episode",
			Recorded: func(r *record) any { return r.MaxTokens }, Difference: difference},
		{Name: "max-episode-cost", Value: Dollars(&b.MaxEpisodeCost),
			Help:     "US dollars for each episode",
			Recorded: func(r *record) any { return r.MaxEpisodeCost }, Difference: difference},
		{Name: "timeout", Value: (*time.Duration)(&b.Timeout),
			Help:     "time for each episode, in place of the task's own",
			Recorded: func(r *record) any { return r.Timeout.Milliseconds() }, RecordedAs: "--timeout, in ms,", Difference: difference},
	}
}

// Dollars returns the [Setting.Value] for an amount in US dollars.
func Dollars(to *budget.USD) any { return (*dollars)(to) }

// dollars is a flag's value for a limit on cost, in US dollars.
type dollars budget.USD

func (d *dollars) Type() string   { return "dollars" }
func (d *dollars) String() string { return budget.USD(*d).Decimal() }

func (d *dollars) Set(text string) error {
	usd, err := budget.ParseUSD(text)
	if err == nil && usd == 0 {
		return errors.New("give more than 0, or leave it out for no limit")
	}
	*d = dollars(usd)
	return err
}
