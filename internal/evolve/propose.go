package evolve

import (
	"context"
	_ "embed"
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
	"github.com/cavesson-dev/cavesson/internal/harness/sdk"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

//go:embed prompt.txt
var prompt string

const (
	checkTool     = "check_draft"
	maxHypothesis = 4000
)

// Secrets adds the proposer's key to the run's.
func (o *Options) Secrets() secret.Set {
	return o.Options.Secrets().With(o.Proposer.Model.Secrets()...)
}

// propose has the proposer change the candidate's parent, in a fence with no network, and admits the outcome.
func (e *Evolution) propose(ctx context.Context, c *evolution.Candidate) error {
	account := budget.AccountIn(e.pool, e.searchCost())
	if account.Reached() {
		return spentBudget("cost")
	} else if err := e.claim(training, trainingRun(c), e.need(training, 2)); err != nil { // before its proposal is paid for
		return err
	}
	dir, err := e.scratch.Make()
	if err != nil {
		return err
	}
	defer func() { _ = files.RemoveAll(dir) }() // what stays is removed with the whole scratch folder
	config, err := e.brief(ctx, c, dir)
	if err != nil {
		return err
	}
	config.Limits.Account = account
	out, draft := e.path("candidates", c.Label(), "proposer"), filepath.Join(dir, "harness")
	var o episode.Outcome
	changes, unread := workspace.Load(out) // a proposal that was finished is not paid for again
	if unread == nil {
		unread = changes.CheckFiles()
	}
	if unread != nil {
		if o, changes, err = e.converse(ctx, config, out); errors.Is(err, budget.ErrRunCost) {
			return spentBudget("cost")
		} else if err != nil {
			return fmt.Errorf("the proposer: %w; --resume tries again", err)
		}
	}
	if o.Reason != "" {
		changes.Final = fmt.Sprintf("(The proposer did not finish: %s.) %s", e.Secrets().Redact(o.Reason), changes.Final)
		e.note("%s: the proposer did not finish: %s", c.Label(), o.Reason)
	}
	if err := e.update(func(s *evolution.State) {
		c.Hypothesis = text.EscapeBlock(fmt.Sprintf("%.*s", maxHypothesis, changes.Final))
		delete(s.Trials, trainingRun(c))
	}); err != nil {
		return err
	} else if o.TooLarge != "" {
		return e.settle(c, evolution.Refused, o.TooLarge)
	}
	if err = os.Mkdir(draft, 0o755); err == nil {
		_, err = config.Task.Site.NewCopy(ctx, draft, "", changes)
	}
	if err != nil {
		return err
	}
	source, err := build.Source(draft)
	if err != nil { // all that is there is the proposer's
		return e.settle(c, evolution.Refused, err.Error())
	}
	return e.admit(ctx, c, source)
}

// converse runs the proposer. out appears only once it has finished.
func (e *Evolution) converse(ctx context.Context, config episode.Config, out string) (o episode.Outcome, changes workspace.Changes, err error) {
	err = replaceDir(out, out+".part", func(dir string) (err error) {
		if o, err = episode.Run(ctx, config, dir); err == nil && (o.AgentFailed || o.Fault != nil) && o.Usage.OutputTokens == 0 {
			err = errors.New(o.Reason) // such as a wrong key, which would waste every iteration
		}
		return err
	})
	if err == nil && o.TooLarge == "" {
		changes, err = workspace.Load(out)
	}
	return o, changes, err
}

// brief returns the proposer's episode, and keeps its files in dir.
func (e *Evolution) brief(ctx context.Context, c *evolution.Candidate, dir string) (config episode.Config, err error) {
	start := &rootfs.RootFS{Workdir: "/harness", Files: e.sourceDir(*c.Parent)}
	if start.Manifest, err = workspace.Scan(start.Files); err != nil {
		return config, err
	}
	reference, err := files.ReadTree(sdk.Source, "docs", "guest-sdk/harness", "guest-sdk/rust/src", "abi/types.gen.go")
	if err != nil {
		return config, err
	}
	if err := reference.Write(filepath.Join(dir, "reference")); err != nil {
		return config, err
	}
	if err := fence.Give(dir); err != nil {
		return config, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	p, granted := e.Proposer, "none"
	if len(e.Grant) > 0 {
		granted = fmt.Sprint(e.Grant)
	}
	instruction := fmt.Sprintf(prompt, evolution.Label(*c.Parent), granted, evolution.Label(e.state.Incumbent))
	if e.Learn.On() {
		instruction += fmt.Sprintf("\nThe harness may have a learn hook (see Memory in /reference/docs/harnesses.md). It is shown episodes: %t. It is shown labels: %t.\n", e.Learn.Episodes, e.Learn.Labels)
	}
	if p.Guidance != "" {
		instruction += "\n" + p.Guidance
	}
	return episode.Config{
		Task:  episode.Task{Instruction: instruction, Site: start},
		Agent: p.Agent, Model: p.Model, Limits: p.Limits, Seed: e.draw(c.Label()), Retry: e.Retry, StandIn: e.checker(ctx),
		Terms: sandbox.Config{Backend: e.Sandboxes.Backend, Hide: e.hide}, Secrets: secret.Set{}.With(p.Model.Secrets()...), Scratch: e.scratch,
		Inputs: []fence.Mount{{Source: filepath.Join(dir, "reference"), Target: "/reference"}, {Source: e.path(historyDir), Target: "/history"}},
	}, nil
}

// checker offers the tool that builds a draft. The build has a fence of its own.
func (e *Evolution) checker(ctx context.Context) *episode.StandIn {
	s := &episode.StandIn{Hooks: []abi.Hook{abi.HookStart, abi.HookBeforeTool}}
	s.Decide = func(event *abi.Event) *abi.Decision {
		if event.Start != nil {
			return &abi.Decision{Start: &abi.StartDecision{Tools: []abi.Tool{{
				Name: checkTool, Description: "Build the harness in the working folder, and fire its hooks on sample events.", Schema: `{"type":"object","properties":{}}`,
			}}}}
		} else if event.BeforeTool == nil || event.BeforeTool.Name != checkTool {
			return new(abi.Decision)
		}
		source, err := build.Source(s.Dir)
		if err == nil {
			_, _, err = e.try(ctx, source)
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
