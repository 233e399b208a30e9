package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/trial/agentcheck"
)

// findAgents finds the agents that the flags name, and says which of their settings were left out.
func findAgents(f settings.Agents) (agents []agent.Agent, err error) {
	if f.Names == nil {
		f.Names = []string{f.Name}
	}
	adapted := 0
	for _, name := range f.Names {
		if name != agent.Builtin.Name && slices.Contains(agent.Names(), name) {
			adapted++
		}
	}
	if adapted > 1 && f.Path+f.Settings != "" {
		return nil, errors.New("--agent-path and --agent-settings are for one agent; put several on PATH, or give each a run of its own")
	}
	for _, name := range f.Names {
		a, dropped, err := agent.Find(name, f.Options)
		if err != nil {
			return nil, err
		}
		if agents = append(agents, a); len(dropped) > 0 {
			fmt.Fprintf(os.Stderr, "Left out of %s: %s\n", text.EscapeLine(f.Settings), brief(strings.Join(dropped, ", ")))
		}
	}
	if adapted == 0 && f.Options != (agent.Options{}) {
		return nil, errors.New("--agent-path, --agent-settings and --agent-instructions are for claude, codex and gemini; name one with --agent")
	}
	return agents, nil
}

func examineAgent(ctx context.Context, which settings.Agents, backend string, asJSON bool) error {
	agents, err := findAgents(which)
	if err != nil {
		return err
	}
	a := agents[0]
	fmt.Fprintf(os.Stderr, "Running %s against a script. This may take a minute.\n", text.EscapeLine(strings.TrimSpace(a.Name+" "+a.Version)))
	report, err := agentcheck.Run(ctx, a, agentcheck.Options{Backend: backend})
	if err != nil {
		return failed(fmt.Errorf("%w; `cavesson doctor` checks the fence", err))
	}
	if asJSON {
		err = printJSON(report)
	} else {
		printAgentReport(report)
	}
	if !report.OK {
		err = cmp.Or(err, errors.New("some checks failed, so a harness may not work on this agent as it does on others"))
	}
	return failed(err)
}

func printAgentReport(r *agentcheck.Report) {
	var rows [][]string
	for _, c := range r.Checks {
		rows = append(rows, []string{c.Name, string(c.Status), c.Shows})
	}
	printTable(os.Stdout, 3, []string{"check", "result", "shows that"}, rows)
	fmt.Println()
	for _, c := range r.Checks {
		if c.Status != agentcheck.Works {
			fmt.Printf("%s: %s\n", c.Name, c.Detail)
		}
	}
	if r.Version != r.Tested {
		fmt.Printf("This is %s; the tests run version %s.\n", text.EscapeLine(cmp.Or(r.Version, "an unknown version")), r.Tested)
	}
	if r.OK {
		fmt.Printf("Harnesses can steer %s.\n", text.EscapeLine(r.Agent))
	}
}
