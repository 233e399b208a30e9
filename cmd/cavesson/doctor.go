package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
	"github.com/cavesson-dev/cavesson/internal/sandbox/probe"
	"github.com/cavesson-dev/cavesson/internal/trial/agentcheck"
)

// diagnosis is all that doctor reports.
type diagnosis struct {
	probe.Diagnosis
	Limits []string `json:"limits"`
}

func doctorCommand() *cobra.Command {
	var backend string
	var which settings.Agents
	var models doctorModelFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that runs can work on this machine, with an agent or on a model",
		Long: `Probe the fence in full on each back end, and look for the toolchains. It needs no model and touches only
canaries of its own. The exit status is 0 if runs can work, and 1 if not.

With --agent, run that agent in the fence against a script instead, and report which hooks and decisions work and
whether its context stays clean. That spends nothing either.

With --model, make one real call of about 6,000 tokens with a tool, and report the format, tools, effort, caching,
usage, price and any sign that the server cuts prompts.`,
		Example: "  cavesson doctor\n  cavesson doctor --agent claude\n  cavesson doctor --model openai/gpt-6.1-terra",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := fence.CheckBackend(backend); err != nil {
				return err
			}
			flags := cmd.Flags()
			agentOptions := which.Options != (agent.Options{})
			switch {
			case models.given(flags) && (flags.Changed("agent") || agentOptions || backend != ""):
				return errors.New("doctor checks one thing at a time; give the flags for a model, or those for an agent or the fence")
			case models.given(flags):
				return examineModel(cmd, &models, asJSON)
			case flags.Changed("agent"):
				return examineAgent(cmd.Context(), which, backend, asJSON)
			case agentOptions:
				return errors.New("name the agent with --agent")
			}
			if runtime.GOOS != "linux" {
				return explainElsewhere(asJSON)
			}
			d := diagnosis{probe.Diagnose(cmd.Context(), backend), limit.Describe()}
			if err := cmd.Context().Err(); err != nil {
				return failed(err)
			}
			if err := d.print(asJSON); err != nil {
				return failed(err)
			}
			return failed(d.verdict())
		},
	}
	cmd.Flags().StringVar(&backend, "backend", "", "probe only this back end: native or bwrap")
	cmd.Flags().StringVar(&which.Name, "agent", "", "check this `agent`: "+settings.AgentChoices)
	which.List().Only("agent-path", "agent-settings").Register(cmd.Flags())
	models.register(cmd.Flags())
	jsonFlag(cmd, &asJSON)
	return cmd
}

const elsewhere = `The fence needs Linux, so nothing untrusted is built or run on this machine.

These work here:
  new, examples, compare, report, replay, and tasks list, new and import
  check, for a .wasm file, and doctor --model
  go test in a harness's folder, and the Go package host
  run and eval as the coordinator of Linux workers, with --grader-invite and .wasm files

For the rest, use a Linux virtual machine. With Lima:
  brew install lima
  limactl start --name cavesson template://debian
  limactl shell cavesson
There, unpack the archive for Linux (arm64 on Apple silicon), work in the machine's own home, and run cavesson doctor again.
`

// explainElsewhere is the diagnosis of a system that has no fence.
func explainElsewhere(asJSON bool) error {
	verdict := fmt.Errorf("runs cannot work on %s by itself", runtime.GOOS)
	if !asJSON {
		fmt.Print(elsewhere)
	} else if err := printJSON(diagnosis{Diagnosis: probe.Diagnosis{Remedy: elsewhere}}); err != nil {
		return failed(err)
	}
	return failed(verdict)
}

func (d diagnosis) verdict() error {
	if d.OK {
		return nil
	}
	return errors.New("runs cannot work here until a fence passes; the report says what to do")
}

func (d diagnosis) print(asJSON bool) error {
	if asJSON {
		return printJSON(d)
	}
	for _, f := range d.Backends {
		printFinding(f)
	}
	if f := d.Images; f.Status != "" {
		fmt.Println(strings.TrimSuffix("Images: "+f.Status+": "+text.EscapeLine(f.Problem), ": "))
	}
	for _, t := range d.Toolchains {
		fmt.Printf("%s: %s\n", t.Name, text.EscapeLine(cmp.Or(t.Problem, t.Version)))
	}
	fmt.Println("Limits:")
	for _, line := range d.Limits {
		fmt.Println("  " + line)
	}
	if d.Remedy != "" {
		fmt.Printf("\nTo let AppArmor admit the fence, run:\n\n%s\n", d.Remedy)
	}
	if d.OK {
		fmt.Println("\nRuns can work here.")
	}
	return nil
}

func printFinding(f probe.Finding) {
	fmt.Printf("Fence, %s: %s", f.Backend, f.Status)
	if r := f.Report; r != nil {
		landlock := "no Landlock"
		if r.Policy.Landlock > 0 {
			landlock = fmt.Sprint("Landlock ABI ", r.Policy.Landlock)
		}
		fmt.Printf(" (%s; seccomp, %s; digest %s)", plural(len(r.Checks), "check"), landlock, r.Digest)
	}
	fmt.Println()
	if f.Problem != "" {
		fmt.Println("  " + text.EscapeLine(f.Problem))
	}
	if f.Report != nil && f.Status != probe.Passed {
		printFailures(f.Report.Checks)
	}
}

func printFailures(checks []probe.Check) {
	var rows [][]string
	for _, c := range checks {
		if !c.Passed {
			rows = append(rows, []string{c.Name, c.Shows, c.Detail})
		}
	}
	printTable(os.Stdout, 3, []string{"check", "should show that", "but"}, rows)
}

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
