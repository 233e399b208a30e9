package evolve

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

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

// maxHypothesis is the most characters of the proposer's final text that are kept.
const maxHypothesis = 4000

// propose has the proposer edit a copy of the parent's source, in a fence with no network, and then stores and builds the result.
// After an error, such as an outage or a spent budget, the candidate is still to be proposed, so no iteration is lost.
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
	ending, changes, err := e.runProposer(ctx, config, e.path("candidates", c.Label(), "proposer"))
	if errors.Is(err, budget.ErrRunCost) {
		return spentBudget("cost")
	} else if err != nil {
		return fmt.Errorf("the proposer: %w; --resume tries again", err)
	}
	if err := e.update(func(*evolution.State) {
		c.Hypothesis = text.EscapeBlock(fmt.Sprintf("%.*s", maxHypothesis, changes.Final))
	}); err != nil {
		return err
	}
	if ending.TooLarge != "" {
		return e.settle(c, evolution.Refused, ending.TooLarge)
	}
	draft := filepath.Join(dir, "harness")
	if err := os.Mkdir(draft, 0o755); err != nil {
		return err
	}
	if _, err := config.Task.RootFS.NewCopy(ctx, draft, "", changes); err != nil {
		return err
	}
	source, err := build.Source(draft)
	switch {
	case ending.Reason != "":
		return e.refuseUnfinished(c, ending, source)
	case err != nil: // The folder holds only what the proposer left, so the candidate is to blame.
		return e.settle(c, evolution.Refused, err.Error())
	}
	return e.admit(ctx, c, source)
}

// refuseUnfinished settles a candidate whose proposer did not finish. Half an edit is not worth a trial, but a later proposer may
// complete it, so its source is kept. source is nil if it could not be read.
func (e *Evolution) refuseUnfinished(c *evolution.Candidate, ending proposerEnding, source files.Tree) error {
	if source != nil {
		if err := replaceDir(e.sourceDir(c.Number), e.sourceDir(c.Number)+".part", source.Write); err != nil {
			return err
		}
	}
	why := ending.Reason
	switch ending.By {
	case episode.ByModelCalls:
		why = "it used up --proposer-max-model-calls"
	case episode.ByTime:
		why = "it used up --proposer-timeout"
	}
	return e.settle(c, evolution.Refused, "the proposer did not finish: "+why)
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
		Seed: e.seedFor(c.Label()), Retry: e.Retry, Scratch: e.scratch, StandIn: e.proposerStandIn(ctx, c),
		Sandbox: sandbox.Config{Backend: e.Sandboxes.Backend, Hide: e.hidden},
		Inputs:  inputs,
	}, nil
}
