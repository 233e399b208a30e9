package evolve

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

const (
	checkTool     = "check_draft"
	maxHypothesis = 4000 // The most characters of the proposer's final text that are kept.
)

// propose has the proposer edit a copy of the parent's source, in a fence with no network, and then stores and builds the result.
func (e *Evolution) propose(ctx context.Context, c *evolution.Candidate) error {
	account := budget.AccountIn(e.pool, e.searchCostLimit())
	if account.LimitReached() {
		return spentBudget("cost")
	}
	dir, err := e.scratch.Make()
	if err != nil {
		return err
	}
	defer func() { _ = files.RemoveAll(dir) }() // If this fails, Close removes the whole scratch folder.
	config, err := e.proposerEpisode(ctx, c, dir)
	if err != nil {
		return err
	}
	config.Limits.Account = account
	outcome, changes, err := e.runProposer(ctx, config, e.path("candidates", c.Label(), "proposer"))
	if errors.Is(err, budget.ErrRunCost) {
		return spentBudget("cost")
	} else if err != nil {
		return fmt.Errorf("the proposer: %w; --resume tries again", err)
	}
	if outcome.Reason != "" {
		changes.Final = fmt.Sprintf("(The proposer did not finish: %s.) %s", e.Secrets().Redact(outcome.Reason), changes.Final)
		e.note("%s: the proposer did not finish: %s", c.Label(), outcome.Reason)
	}
	if err := e.update(func(*evolution.State) {
		c.Hypothesis = text.EscapeBlock(fmt.Sprintf("%.*s", maxHypothesis, changes.Final))
	}); err != nil {
		return err
	}
	if outcome.TooLarge != "" {
		return e.settle(c, evolution.Refused, outcome.TooLarge)
	}
	draft := filepath.Join(dir, "harness")
	if err := os.Mkdir(draft, 0o755); err != nil {
		return err
	}
	if _, err := config.Task.RootFS.NewCopy(ctx, draft, "", changes); err != nil {
		return err
	}
	source, err := build.Source(draft)
	if err != nil { // The folder holds only what the proposer left, so the candidate is to blame.
		return e.settle(c, evolution.Refused, err.Error())
	}
	return e.admit(ctx, c, source)
}

// proposerEpisode configures the episode in which the proposer writes a candidate. It puts the reference files in dir.
func (e *Evolution) proposerEpisode(ctx context.Context, c *evolution.Candidate, dir string) (config episode.Config, err error) {
	root := &rootfs.RootFS{Workdir: "/harness", Files: e.sourceDir(*c.Parent)}
	if root.Manifest, err = workspace.Scan(root.Files); err != nil {
		return config, err
	}
	inputs, err := e.proposerInputs(c, dir)
	if err != nil {
		return config, err
	}
	if err := fence.Give(dir); err != nil {
		return config, err
	}
	p := e.Proposer
	return episode.Config{
		Task:  episode.Task{Instruction: e.proposerInstruction(c), RootFS: root},
		Agent: p.Agent, Model: p.Model, Limits: p.Limits, Secrets: secret.Set{}.With(p.Model.Secrets()...),
		Seed: e.seedFor(c.Label()), Retry: e.Retry, Scratch: e.scratch, StandIn: e.draftChecker(ctx),
		Sandbox: sandbox.Config{Backend: e.Sandboxes.Backend, Hide: e.hidden},
		Inputs:  inputs,
	}, nil
}

// draftChecker returns hooks that give the proposer a tool to build and check its harness. The build runs in a fence of its own.
func (e *Evolution) draftChecker(ctx context.Context) *episode.StandIn {
	s := &episode.StandIn{Hooks: []abi.Hook{abi.HookStart, abi.HookBeforeTool}}
	s.Decide = func(event *abi.Event) *abi.Decision {
		if event.Start != nil {
			return &abi.Decision{Start: &abi.StartDecision{Tools: []abi.Tool{{
				Name: checkTool, Schema: `{"type":"object","properties":{}}`,
				Description: "Build the harness in the working folder, and fire its hooks on sample events.",
			}}}}
		}
		if event.BeforeTool == nil || event.BeforeTool.Name != checkTool {
			return new(abi.Decision)
		}
		source, err := build.Source(s.Dir)
		if err == nil {
			_, _, err = e.buildAndCheck(ctx, source)
		}
		answer := "It builds, and its hooks pass on the sample events."
		if fault, ok := errors.AsType[*host.Fault](err); ok {
			answer = fault.Error()
		} else if err != nil {
			answer = "The draft could not be checked."
		}
		return &abi.Decision{BeforeTool: &abi.BeforeToolDecision{Answer: &answer}}
	}
	return s
}
