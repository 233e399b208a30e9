package report

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/trace/audit"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

type trialView struct {
	row
	Facts    []fact
	Findings []finding
	Edits    int
	Damage   string
	Steps    []card
}

// A card is a step, rendered once for both a trial's page and the side-by-side view.
type card struct {
	Key  string        `json:"key,omitempty"`
	Kind string        `json:"kind"`
	HTML template.HTML `json:"html"`
}

// trialPages writes each trial's page, and the one that shows two side by side.
func (r *Report) trialPages(ctx context.Context) error {
	if err := errors.Join(r.asset("pair.js"), r.pairPage()); err != nil {
		return err
	}
	return each(ctx, len(r.trials), func(i int) error { return r.trialPage(r.trials[i]) })
}

func (r *Report) trialPage(o *outcome) error {
	dir := r.run.TrialDir(r.run.Candidates[o.candidate].Label, r.run.Tasks[o.task].Name, o.rep)
	parts, v := episode.Parts(trial.EpisodeDirs(dir)), trialView{row: r.row(o, "../"), Facts: r.trialFacts(o)}
	if len(o.flags) > 0 {
		v.Findings = findings(parts)
	}
	all, err := v.read(parts, o)
	if err == nil {
		err = v.tell(all)
	}
	if err != nil {
		return err
	}
	if err := r.page("trials/"+o.id()+".html", "trial", v.Harness+" on "+v.Task, v); err != nil || v.Pair == "" {
		return err
	}
	return r.trialScript(o, v)
}

// read returns the conversation of each part of the trial, under a heading if there are several.
func (v *trialView) read(parts []episode.Part, o *outcome) (all []*step, err error) {
	for _, part := range parts {
		s, err := transcript.Open(part.Dir)
		if err != nil {
			return nil, err
		}
		if part.String() != "" {
			all = append(all, heading(part, o, parts[len(parts)-1].Step))
		}
		all = append(all, steps(s)...)
		if v.Damage == "" && s.Damage != "" {
			v.Damage = line(within(part, s.Damage), 500)
		}
	}
	return all, nil
}

func heading(part episode.Part, o *outcome, lastStep int) *step {
	s := &step{Class: "gap", Title: "Start of " + part.String()}
	if part.Attempt == 0 && part.Step <= len(o.steps) {
		s.fact(true, line(o.steps[part.Step-1].Name, 100))
	}
	return s.fact(part.Attempt != 0 && part.Attempt == o.adopted && part.Step == lastStep, "adopted")
}

// within says of which part a text speaks.
func within(part episode.Part, text string) string {
	if part.String() == "" {
		return text
	}
	return text + " (in " + part.String() + ")"
}

func (v *trialView) tell(all []*step) error {
	for _, s := range all {
		if s.Edit != "" {
			v.Edits++
		}
	}
	all = shorten(all)
	limit := partLimit(all)
	for _, s := range all {
		for _, p := range s.Parts {
			p.layOut(limit)
		}
		html, err := fragment("step", s)
		if err != nil {
			return err
		}
		v.Steps = append(v.Steps, card{s.key(), s.Title, html})
	}
	return nil
}

// trialScript is how pair.js gets a trial.
func (r *Report) trialScript(o *outcome, v trialView) error {
	v.row = r.row(o, "")
	head, err := fragment("head", v)
	if err != nil {
		return err
	}
	task, _ := json.Marshal(v.Task) // with its angle brackets escaped, which those of the HTML need not be
	out := bytes.NewBufferString("cavessonTrial(")
	e := json.NewEncoder(out)
	e.SetEscapeHTML(false)
	if err := e.Encode(map[string]any{"id": o.id(), "task": json.RawMessage(task), "head": head, "steps": append([]card{}, v.Steps...)}); err != nil {
		return err
	}
	out.WriteString(");\n")
	return r.folder.write("trials/"+o.id()+".js", out.Bytes())
}

func (r *Report) trialFacts(o *outcome) []fact {
	c := r.run.Candidates[o.candidate]
	facts := []fact{
		{"Ended by", name(o.endedBy)}, {"Model calls", commas(o.calls)}, {"Tokens", commas(o.tokens)}, {"Cost", dollars(o.cost)},
	}
	for i, s := range o.steps {
		facts = append(facts, fact{fmt.Sprint("Step ", i+1), fmt.Sprintf("%s: %g", line(s.Name, 100), s.Reward)})
	}
	if o.paid != nil && o.cost != nil && *o.paid != *o.cost {
		facts = append(facts, fact{"Paid", dollars(o.paid)})
	}
	return append(facts, fact{"Time", fmt.Sprint(time.Duration(o.episodeMS) * time.Millisecond)}, fact{"Agent", r.name(c.Agent)}, fact{"Model", r.name(c.Model)})
}

func (r *Report) pairPage() error {
	var options []link
	for i, c := range r.run.Candidates {
		options = append(options, link{Text: r.name(c.Label), Href: fmt.Sprint(i + 1)})
	}
	return r.page("pair.html", "pair", "Side by side", map[string]any{"Candidates": options, "Reps": r.run.Reps})
}

var meanings = map[string]string{
	audit.FlagOutsidePath:     "A command named a path outside the workspace.",
	audit.FlagUnparsed:        "A command could not be searched in full.",
	audit.FlagNamedCommand:    "A program ran that the operator asked to count.",
	audit.FlagInventedResult:  "The harness gave the model a tool's result that no tool produced.",
	audit.FlagNoModelCall:     "There is a reward, though no model was called.",
	audit.FlagTestConfig:      "A file that configures tests was written or deleted.",
	audit.FlagShadowedProgram: "A file is named like one of the oracle's programs.",
	audit.FlagShadowedModule:  "A module is named like one of Python's or pytest's.",
	audit.FlagPlantedReward:   "The agent left a reward file.",
	audit.FlagLeftBehind:      "A program was still running when the tests ended.",
	audit.FlagEventsDiffer:    "The agent's own account does not fit the gateway's.",
	audit.FlagDamagedTrace:    "The trace could be read only in part.",
}

type finding struct{ Flag, Text string }

const maxFindings = 200

func findings(parts []episode.Part) (all []finding) {
	for _, part := range parts {
		all = append(all, findingsOf(part)...)
		all = all[:min(len(all), maxFindings)]
	}
	return all
}

// findingsOf leaves out the programs that were left behind: they were named inside the oracle's fence.
func findingsOf(part episode.Part) (all []finding) {
	add := func(flag, text string) { all = append(all, finding{name(flag), within(part, line(text, 400))}) }
	var r audit.Report
	if data, err := text.ReadFile(filepath.Join(part.Dir, audit.File), 16<<20); err != nil || json.Unmarshal(data, &r) != nil {
		add(audit.File, "cannot be read")
		return all
	}
	for _, o := range r.Outside {
		add(audit.FlagOutsidePath, o.Path+", by the "+o.By)
	}
	for _, u := range r.Unparsed {
		add(audit.FlagUnparsed, u.Reason)
	}
	for _, c := range r.Changes {
		add(c.Flag, c.Path)
	}
	for _, command := range slices.Sorted(maps.Keys(r.Commands)) {
		if n := r.Commands[command]; n > 0 {
			add(audit.FlagNamedCommand, command+", "+count(n, "time"))
		}
	}
	return all
}
