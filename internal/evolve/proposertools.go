package evolve

import (
	"context"
	"errors"
	"fmt"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/evolve/draft"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/evolve/pacing"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

const (
	checkTool = "check_draft"
	tryTool   = "try_draft"
)

// proposerHooks are the hooks around the proposer of one candidate. They answer its tools, and help it to finish within its limits.
// An episode never fires two hooks at once.
type proposerHooks struct {
	episode.StandIn
	e         *Evolution
	candidate *evolution.Candidate
	// trimmer is nil for an agent that compacts its own conversation.
	trimmer *pacing.Trimmer
	// outcomes holds how each run of a draft ended that this episode has started or resumed, by its number.
	outcomes map[int]error
}

// proposerStandIn returns the hooks for the proposer of c. ctx ends what its tools have started.
func (e *Evolution) proposerStandIn(ctx context.Context, c *evolution.Candidate) *episode.StandIn {
	p := &proposerHooks{e: e, candidate: c}
	p.Hooks = []abi.Hook{abi.HookStart, abi.HookBeforeModel, abi.HookAfterModel, abi.HookBeforeTool}
	p.Decide = func(event *abi.Event) *abi.Decision {
		switch {
		case event.Start != nil:
			return p.start()
		case event.BeforeModel != nil:
			return p.beforeModel(event)
		case event.AfterModel != nil:
			return p.afterModel(event.AfterModel)
		}
		return p.beforeTool(ctx, event.BeforeTool)
	}
	return &p.StandIn
}

func (p *proposerHooks) start() *abi.Decision {
	// An episode can start again, as when its provider asks for another format.
	p.trimmer, p.outcomes = nil, map[int]error{}
	if !p.e.Proposer.Agent.PrintsEvents() {
		p.trimmer = new(pacing.Trimmer)
	}
	tools := []abi.Tool{{
		Name: checkTool, Schema: `{"type":"object","properties":{}}`,
		Description: "Build the harness in the working folder, and replay the recorded training episodes on it. It says in which passing " +
			"and failing episodes your change would act, what it would decide, and any fault with its line. It is free, so use it often.",
	}}
	if most := p.e.Proposer.MaxTrials; most > 0 {
		tools = append(tools, abi.Tool{
			Name:   tryTool,
			Schema: `{"type":"object","properties":{"tasks":{"type":"array","items":{"type":"string"},"description":"Names of training tasks."}}}`,
			Description: fmt.Sprintf("Run the real agent under the harness in the working folder, once on each of some training tasks. It gives "+
				"each reward beside the parent's, the transcripts and what was changed. Without tasks it picks up to %d on which your change acts, failures "+
				"first. You have %d trials in all, and your clock stops while they run. So few show how the agent responds to your change, "+
				"and not whether the mean reward rises.", min(defaultDraftTasks, most), most),
		})
	}
	return &abi.Decision{Start: &abi.StartDecision{Tools: tools}}
}

func (p *proposerHooks) beforeModel(event *abi.Event) *abi.Decision {
	d := new(abi.BeforeModelDecision)
	if p.trimmer != nil && event.Conversation == abi.MainConversation {
		d.Edits = p.trimmer.BeforeModel(event.BeforeModel)
	}
	if warning := pacing.Warning(p.e.Proposer.Limits, *event.Left); warning != "" {
		d.AppendOnce = []abi.Message{{Role: abi.RoleUser, Text: warning}}
	}
	return &abi.Decision{BeforeModel: d}
}

func (p *proposerHooks) afterModel(event *abi.AfterModel) *abi.Decision {
	if p.trimmer != nil && event.Error != nil && event.Error.Kind == abi.ErrorKindTooLong && p.trimmer.Refused() {
		return &abi.Decision{AfterModel: &abi.AfterModelDecision{Retry: new("")}}
	}
	return new(abi.Decision)
}

func (p *proposerHooks) beforeTool(ctx context.Context, call *abi.ToolCall) *abi.Decision {
	var answer string
	var err error
	switch {
	case call.Name == checkTool:
		answer, err = p.checkDraft(ctx)
	case call.Name == tryTool && p.e.Proposer.MaxTrials > 0:
		answer, err = p.tryDraft(ctx, call.Arguments)
	default:
		return new(abi.Decision)
	}
	if fault, ok := errors.AsType[*host.Fault](err); ok {
		answer = fault.Error()
	} else if err != nil { // Our own errors are for the operator alone, since they may name any task.
		answer = "The tool failed, through no fault of your draft. Go on without it."
		p.noteFailure(ctx, call.Name, err)
	}
	return &abi.Decision{BeforeTool: &abi.BeforeToolDecision{Answer: new(p.e.Secrets().Redact(answer))}}
}

func (p *proposerHooks) noteFailure(ctx context.Context, tool string, err error) {
	if ctx.Err() == nil {
		p.e.note("%s: the proposer's %s failed: %s", p.candidate.Label(), tool, p.e.Secrets().Redact(err.Error()))
	}
}

func (p *proposerHooks) checkDraft(ctx context.Context) (string, error) {
	h, err := p.loadDraft(ctx)
	if err != nil {
		return "", err
	}
	defer h.Close()
	check, err := p.check(ctx, h)
	if err != nil {
		return "", err
	}
	return check.String(), nil
}

// check replays the parent's recorded training episodes on a draft.
func (p *proposerHooks) check(ctx context.Context, h *build.Harness) (*draft.Check, error) {
	c, result, err := p.parentsTrials()
	if err != nil {
		return nil, err
	}
	stored, err := p.e.Builder.Load(ctx, p.e.moduleFile(c.Number))
	if err != nil { // This is no fault of the draft's, so it must not be passed on as one.
		return nil, fmt.Errorf("loading %s: %s", c.Label(), err.Error())
	}
	defer stored.Close()
	parent := draft.Parent{Result: result, Module: stored.Module}
	for _, t := range p.e.training.Chosen() {
		parent.Tasks = append(parent.Tasks, t.Name)
	}
	for candidates := p.e.snapshot().Candidates; c.Parent != nil; {
		c = candidates[*c.Parent]
		earlier, err := p.e.trainingResult(c)
		if err != nil {
			return nil, err
		}
		parent.Ancestors = append(parent.Ancestors, earlier.Trials...)
	}
	return draft.NewCheck(ctx, h.Module, parent)
}

// loadDraft builds the working folder, in a fence of its own. If the source is to blame, the error is a [*host.Fault].
func (p *proposerHooks) loadDraft(ctx context.Context) (*build.Harness, error) {
	source, err := build.Source(p.Dir)
	if err != nil {
		return nil, err
	}
	wasm, _, err := p.e.buildAndCheck(ctx, source)
	if err != nil {
		return nil, err
	}
	return p.e.Builder.LoadModule(ctx, host.Config{Name: "harness"}, wasm)
}

// parentsTrials returns the candidate's parent and its training trials or, if it has played none, its nearest ancestor that has.
func (p *proposerHooks) parentsTrials() (*evolution.Candidate, *eval.Result, error) {
	candidates := p.e.snapshot().Candidates
	for c := candidates[*p.candidate.Parent]; ; c = candidates[*c.Parent] {
		if result, err := p.e.trainingResult(c); err != nil || len(result.Trials) > 0 || c.Parent == nil {
			return c, result, err
		}
	}
}
