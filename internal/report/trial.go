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

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/trace/audit"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

type trialView struct {
	trialRow
	From     *originView
	Facts    []fact
	Findings []finding
	Edits    int
	Damage   string
	Steps    []card
}

// A card is a step rendered as HTML, for both the trial's page and the side-by-side view, which aligns cards by Key and Kind.
type card struct {
	Key  string        `json:"key,omitempty"`
	Kind string        `json:"kind"`
	HTML template.HTML `json:"html"`
}

// writeTrialPages writes a page for each trial, and the page that shows two trials side by side.
func (r *Report) writeTrialPages(ctx context.Context) error {
	if err := errors.Join(r.writeAsset("pair.js"), r.writePairPage()); err != nil {
		return err
	}
	return inParallel(ctx, len(r.trials), func(i int) error { return r.writeTrialPage(r.trials[i]) })
}

func (r *Report) writeTrialPage(o *outcome) error {
	dir := r.stored.TrialDir(r.run.Candidates[o.candidate].Label, r.run.Tasks[o.task].Name, o.rep)
	parts := episode.Parts(trial.EpisodeDirs(dir))
	v := trialView{trialRow: r.row(o, "../"), From: r.origin(o), Facts: r.trialFacts(o)}
	if len(o.flags) > 0 {
		v.Findings = findings(parts)
	}
	all, err := v.readSteps(parts, o)
	if err != nil {
		return err
	}
	if err := v.renderSteps(all); err != nil {
		return err
	}
	if err := r.writePage("trials/"+o.id()+".html", "trial", v.Harness+" on "+v.Task, v); err != nil || v.Pair == "" {
		return err
	}
	return r.writeTrialScript(o, v)
}

// readSteps returns the conversations of the trial's parts (its task's steps and its attempts), with a heading for each
// if there are several. It records the first damage that it finds in a trace.
func (v *trialView) readSteps(parts []episode.Part, o *outcome) (all []*step, err error) {
	for _, part := range parts {
		s, err := transcript.Open(part.Dir)
		if err != nil {
			return nil, err
		}
		if part.String() != "" {
			all = append(all, heading(part, o, parts[len(parts)-1].Step))
		}
		all = append(all, stepsOf(s)...)
		if v.Damage == "" && s.Damage != "" {
			v.Damage = oneLine(withPartName(part, s.Damage), 500)
		}
	}
	return all, nil
}

// heading returns the box that introduces one part of a trial on its page: a step of the task, or an attempt.
func heading(part episode.Part, o *outcome, lastStep int) *step {
	s := &step{Class: "gap", Title: "Start of " + part.String()}
	if part.Attempt == 0 && part.Step <= len(o.steps) {
		s.fact(oneLine(o.steps[part.Step-1].Name, 100))
	}
	return s.factIf(part.Attempt != 0 && part.Attempt == o.adopted && part.Step == lastStep, "adopted")
}

// withPartName appends the name of a task's step or an attempt to a text about it, unless the trial has only one such part.
func withPartName(part episode.Part, text string) string {
	if part.String() == "" {
		return text
	}
	return text + " (in " + part.String() + ")"
}

// renderSteps counts the harness's edits, shortens the conversation to fit a page, and renders each step as HTML into v.Steps.
func (v *trialView) renderSteps(all []*step) error {
	for _, s := range all {
		if s.Edit != "" {
			v.Edits++
		}
	}
	all = shorten(all)
	limit := blockLimit(all)
	for _, s := range all {
		for _, p := range s.Blocks {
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

// writeTrialScript writes the script that hands a trial to pair.js, since a page from file:// cannot fetch data.
func (r *Report) writeTrialScript(o *outcome, v trialView) error {
	v.trialRow = r.row(o, "")
	head, err := fragment("head", v)
	if err != nil {
		return err
	}
	task, _ := json.Marshal(v.Task) // Escapes the angle brackets in the name, which is raw text. Those in the HTML need no escaping.
	out := bytes.NewBufferString("cavessonTrial(")
	e := json.NewEncoder(out)
	e.SetEscapeHTML(false)
	data := map[string]any{"id": o.id(), "task": json.RawMessage(task), "head": head, "steps": append([]card{}, v.Steps...)}
	if err := e.Encode(data); err != nil {
		return err
	}
	out.WriteString(");\n")
	return r.writeFile("trials/"+o.id()+".js", out.Bytes())
}

func (r *Report) trialFacts(o *outcome) []fact {
	c := r.run.Candidates[o.candidate]
	facts := []fact{{"Ended by", name(o.endedBy)}, {"Model calls", commas(o.calls)}, {"Tokens", commas(o.tokens)}, {"Cost", dollars(o.cost)}}
	for i, s := range o.steps {
		facts = append(facts, fact{fmt.Sprint("Step ", i+1), fmt.Sprintf("%s: %g", oneLine(s.Name, 100), s.Reward)})
	}
	if g := o.regraded; g != nil {
		facts = append(facts, fact{"Reward as left", compare.Number(&g.AsLeft)}, fact{"Without its changes to tools", compare.Number(&g.Without)})
	}
	if o.discarded > 0 {
		facts = append(facts, fact{"Discarded tries", commas(o.discarded)})
	}
	if o.paid != nil && o.cost != nil && *o.paid != *o.cost {
		facts = append(facts, fact{"Paid", dollars(o.paid)})
	}
	took := time.Duration(o.episodeMS) * time.Millisecond
	return append(facts, fact{"Time", took.String()}, fact{"Agent", r.name(c.Agent)}, fact{"Model", r.name(c.Model)})
}

func (r *Report) writePairPage() error {
	var options []link
	for i, c := range r.run.Candidates {
		options = append(options, link{Text: r.name(c.Label), Href: fmt.Sprint(i + 1)})
	}
	return r.writePage("pair.html", "pair", "Side by side", map[string]any{"Candidates": options, "Reps": r.run.Reps})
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

// findingsOf lists what the audit found in one step or attempt of a trial. It leaves out the programs that were left running,
// because their names were chosen inside the oracle's fence, and so could reveal the tests.
func findingsOf(part episode.Part) (all []finding) {
	add := func(flag, text string) {
		all = append(all, finding{name(flag), withPartName(part, oneLine(text, 400))})
	}
	var r audit.Report
	if data, err := files.Read(filepath.Join(part.Dir, audit.File), 16<<20); err != nil || json.Unmarshal(data, &r) != nil {
		add(audit.File, "cannot be read")
		return all
	}
	for _, o := range r.Outside {
		add(audit.FlagOutsidePath, o.Path+", by the "+o.By)
	}
	for _, n := range r.Named {
		where := "in " + n.File
		if n.File == "" {
			where = "by the " + n.By
		}
		add(audit.FlagNamesOracle, n.Path+", "+where)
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
