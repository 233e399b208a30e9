package evolve

import (
	"embed"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/evolve/records"
	"github.com/cavesson-dev/cavesson/internal/evolve/reference"
	"github.com/cavesson-dev/cavesson/internal/harness/language"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
)

//go:embed prompt.txt prompt_merge.txt
var prompts embed.FS

// The most bytes of a hypothesis and of a diff in a prompt. The proposer's files have the whole of each.
const (
	maxPromptHypothesis = 600
	maxPromptDiff       = 16 << 10
)

// proposerInputs returns the read-only folders that the proposer of c sees. It writes those that are for this proposal alone in dir.
func (e *Evolution) proposerInputs(c *evolution.Candidate, dir string) ([]fence.Mount, error) {
	manual, err := reference.Files(language.OfFolder(e.seedSource))
	if err != nil {
		return nil, err
	}
	state, own := e.snapshot(), files.Tree{}
	own.Add("reference", manual)
	own.Add("overview", e.records.Overview(state, state.Candidates[*c.Parent]))
	return []fence.Mount{
		{Source: filepath.Join(dir, "reference"), Target: "/reference"},
		{Source: filepath.Join(dir, "overview"), Target: "/overview"},
		{Source: e.path(records.HistoryDir), Target: "/" + records.HistoryDir},
		{Source: e.path(records.RecordsDir), Target: "/" + records.RecordsDir},
	}, own.Write(dir)
}

// proposerInstruction returns the task of the proposer of c: to try an idea, or for a merge to bring in a change.
func (e *Evolution) proposerInstruction(c *evolution.Candidate) string {
	state, lang := e.snapshot(), language.OfFolder(e.seedSource).Facts()
	parent, agent := state.Candidates[*c.Parent], e.Agents[0]
	var held, aliases []string
	for _, change := range parent.Changes {
		held = append(held, evolution.Label(change)+":\n"+records.Hypothesis(state, change, maxPromptHypothesis))
	}
	for _, alias := range slices.Sorted(maps.Keys(e.Aliases)) {
		aliases = append(aliases, fmt.Sprintf("%s (%s)", alias, e.Aliases[alias].Ref))
	}
	name, facts := "prompt.txt", map[string]any{
		"Parent": parent.Label(), "Held": strings.Join(held, ""), "Dropped": records.Labels(records.Dropped(state)),
		"Best": evolution.Label(state.Incumbent), "BestChanges": records.Labels(state.Candidates[state.Incumbent].Changes),
		"Agent": strings.TrimSpace(agent.Name + " " + agent.Version), "Hooks": listOf(agent.Hooks()), "Model": e.Models[0].Ref,
		"Aliases": listOf(aliases), "Grants": listOf(e.Grant), "Aim": e.Aim, "Learn": e.Learn, "Released": e.ReleaseOracleOutput,
		"Budget": limitsText(e.Budget.Limits(nil)), "OwnTime": e.Budget.Timeout == 0, "OwnBudget": limitsText(e.Proposer.Limits),
		"CanTry": e.Proposer.MaxTrials > 0, "HasChanges": c.Number > 1, "FirstFailure": e.firstFailure(state, c),
		"SDK": "/reference/" + strings.Join(lang.Reference, " and /reference/"), "Legend": transcript.TextLegend, "Guidance": e.Proposer.Guidance,
	}
	if c.Origin == evolution.Merged {
		change, err := evolution.Diff(e.Out, state.Candidates[c.Merges])
		if err != nil {
			change = []byte("(It could not be read.)")
		}
		name = "prompt_merge.txt"
		facts["Change"], facts["Diff"] = evolution.Label(c.Merges), transcript.Quote(string(change), maxPromptDiff)
		facts["Hypothesis"] = records.Hypothesis(state, c.Merges, maxPromptDiff)
	}
	var b strings.Builder
	if err := template.Must(template.New(name).Option("missingkey=error").ParseFS(prompts, name)).Execute(&b, facts); err != nil {
		panic(err) // Only a mistake in the template can cause this.
	}
	return b.String()
}

// firstFailure returns the entry of failures.txt, counted from 1, that the proposer of c is to begin with, or 0 to leave that to it.
// Proposers that work at once see the same files, and would otherwise have the same idea.
func (e *Evolution) firstFailure(state *evolution.State, c *evolution.Candidate) int {
	if e.InFlight == 1 {
		return 0
	}
	earlier := 0
	for _, other := range state.Candidates {
		if other.Origin == evolution.Proposed && other.Number < c.Number {
			earlier++
		}
	}
	return earlier%e.InFlight + 1
}

func listOf[T any](items []T) string {
	if len(items) == 0 {
		return "none"
	}
	var words []string
	for _, item := range items {
		words = append(words, fmt.Sprint(item))
	}
	return strings.Join(words, ", ")
}

// limitsText names the limits that are set, as in "50 model calls, 10m0s".
func limitsText(l budget.Limits) string {
	var set []string
	if l.ModelCalls > 0 {
		set = append(set, fmt.Sprint(l.ModelCalls, " model calls"))
	}
	if l.Tokens > 0 {
		set = append(set, fmt.Sprint(l.Tokens, " tokens"))
	}
	if l.Cost > 0 {
		set = append(set, fmt.Sprint(l.Cost))
	}
	if l.Time > 0 {
		set = append(set, l.Time.Round(time.Second).String())
	}
	return listOf(set)
}
