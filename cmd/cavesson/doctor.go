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
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/hostid"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/harness/language"
	"github.com/cavesson-dev/cavesson/internal/harness/python"
	"github.com/cavesson-dev/cavesson/internal/model/modelcheck"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
	"github.com/cavesson-dev/cavesson/internal/sandbox/probe"
	"github.com/cavesson-dev/cavesson/internal/trial/agentcheck"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// A diagnosis is what doctor reports about this machine.
type diagnosis struct {
	probe.Diagnosis
	Limits []string `json:"limits"`
	// UsersProblem says why an image can have no user besides root here. It is empty if it can.
	UsersProblem string `json:"users_problem,omitempty"`
	// GuardProblem says why the reward cannot be guarded here. It is empty if it can.
	GuardProblem string `json:"guard_problem,omitempty"`
	// NetworkProblem says why only programs that use the proxy variables can reach an allowed host here. It is empty if all can.
	NetworkProblem string `json:"network_problem,omitempty"`
}

func doctorCommand() *cobra.Command {
	var backend string
	var agentFlags settings.Agents
	var modelFlags doctorModelFlags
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
			hasAgentOptions := agentFlags.Options != (agent.Options{})
			switch {
			case modelFlags.given(flags) && (flags.Changed("agent") || hasAgentOptions || backend != ""):
				return errors.New("doctor checks one thing at a time; give the flags for a model, or those for an agent or the fence")
			case modelFlags.given(flags):
				return diagnoseModel(cmd, &modelFlags, asJSON)
			case flags.Changed("agent"):
				return diagnoseAgent(cmd.Context(), agentFlags, backend, asJSON)
			case hasAgentOptions:
				return errors.New("name the agent with --agent")
			}
			return diagnoseMachine(cmd.Context(), backend, asJSON)
		},
	}
	cmd.Flags().StringVar(&backend, "backend", "", "probe only this back end: "+strings.Join(fence.Backends(), " or "))
	cmd.Flags().StringVar(&agentFlags.Name, "agent", "", "check this `agent`: "+settings.AgentChoices)
	agentFlags.List().Only("agent-path", "agent-settings").Register(cmd.Flags())
	modelFlags.register(cmd.Flags())
	jsonFlag(cmd, &asJSON)
	return cmd
}

// diagnoseMachine is doctor with neither an agent nor a model. It probes the fence, and looks for the toolchains.
func diagnoseMachine(ctx context.Context, backend string, asJSON bool) error {
	if runtime.GOOS != "linux" {
		return explainNotLinux(asJSON)
	}
	hostid.Enter()
	d := diagnosis{Diagnosis: probe.Diagnose(ctx, backend), Limits: limit.Describe()}
	if err := hostid.WhyOne(); err != nil {
		d.UsersProblem = err.Error()
	}
	if d.OK {
		if err := oracle.CheckGuard(ctx, backend); err != nil {
			d.OK, d.GuardProblem = false, err.Error()
		}
		if err := sandbox.CheckDirect(ctx, backend); err != nil {
			d.NetworkProblem = err.Error()
		}
	}
	d.Toolchains = findToolchains(ctx)
	if err := ctx.Err(); err != nil {
		return failed(err)
	}
	if err := printResult(d, asJSON, printDiagnosis); err != nil {
		return failed(err)
	}
	if d.GuardProblem != "" {
		return failed(errors.New(d.GuardProblem))
	}
	if !d.OK {
		return failed(errors.New("runs cannot work here until a fence passes; the report says what to do"))
	}
	return nil
}

// findToolchains looks for the compiler of each language in which a harness can be written.
func findToolchains(ctx context.Context) (found []probe.Toolchain) {
	for _, l := range language.All {
		compiled, ok := l.(language.Compiled)
		if !ok {
			found = append(found, probe.Toolchain{Name: l.Facts().Title, Version: python.Version + ", which needs no toolchain"})
			continue
		}
		version, err := language.InstalledVersion(ctx, compiled)
		t := probe.Toolchain{Name: l.Facts().Title, Version: version}
		if err != nil {
			t.Problem = err.Error()
		}
		found = append(found, t)
	}
	return found
}

const notLinuxAdvice = `The fence needs Linux, so nothing untrusted is built or run on this machine.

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

// explainNotLinux is doctor on a system other than Linux. It prints which commands work without a fence, and returns an error.
func explainNotLinux(asJSON bool) error {
	d := diagnosis{Diagnosis: probe.Diagnosis{Remedy: notLinuxAdvice}}
	if err := printResult(d, asJSON, func(d diagnosis) { fmt.Print(d.Remedy) }); err != nil {
		return failed(err)
	}
	return failed(fmt.Errorf("runs cannot work on %s by itself", runtime.GOOS))
}

func printDiagnosis(d diagnosis) {
	for _, f := range d.Backends {
		printFinding("Fence, "+f.Backend, f)
	}
	if d.Images.Status != "" {
		printFinding("Images", d.Images)
	}
	if d.NetworkProblem != "" {
		fmt.Println("Network: only programs that use HTTP_PROXY can reach an allowed host, because " + text.EscapeLine(d.NetworkProblem))
	}
	if d.Images.Status == probe.Passed {
		fmt.Println("Users in images: " + describeUsers(d.UsersProblem))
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
}

func printFinding(title string, f probe.Finding) {
	fmt.Printf("%s: %s", title, f.Status)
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
		printFailedChecks(f.Report.Checks)
	}
}

func printFailedChecks(checks []probe.Check) {
	var rows [][]string
	for _, c := range checks {
		if !c.Passed {
			rows = append(rows, []string{c.Name, c.Shows, c.Detail})
		}
	}
	printTable(3, []string{"check", "should show that", "but"}, rows)
}

// diagnoseAgent is doctor --agent. It runs the agent against a scripted model, to see which hooks and decisions work.
func diagnoseAgent(ctx context.Context, agentFlags settings.Agents, backend string, asJSON bool) error {
	agents, err := findAgents(agentFlags)
	if err != nil {
		return err
	}
	a := agents[0]
	title := strings.TrimSpace(a.Name + " " + a.Version)
	fmt.Fprintf(os.Stderr, "Running %s against a script. This may take a minute.\n", text.EscapeLine(title))
	report, err := agentcheck.Run(ctx, a, agentcheck.Options{Backend: backend})
	if err != nil {
		return failed(fmt.Errorf("%w; `cavesson doctor` checks the fence", err))
	}
	if err := printResult(report, asJSON, printAgentReport); err != nil {
		return failed(err)
	}
	if !report.OK {
		return failed(errors.New("some checks failed, so a harness may not work on this agent as it does on others"))
	}
	return nil
}

func printAgentReport(r *agentcheck.Report) {
	var rows [][]string
	for _, c := range r.Checks {
		rows = append(rows, []string{c.Name, string(c.Status), c.Shows})
	}
	printTable(3, []string{"check", "result", "shows that"}, rows)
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

// doctorModelFlags are the flags of doctor --model.
type doctorModelFlags struct {
	settings.Models
	config  string
	timeout time.Duration
}

// modelSettings are the settings that doctor --model shares with run.
var modelSettings = []string{"base-url", "provider", "prices"}

func (f *doctorModelFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.Name, "model", "", "make one small real call to this `model`: PROVIDER/NAME")
	f.List().Only(modelSettings...).Register(flags)
	flags.StringVar(&f.config, "config", "", "a settings `file` to take base-url, provider and prices from")
	flags.DurationVar(&f.timeout, "timeout", 2*time.Minute, "time for the model to answer")
}

// given reports whether any of these flags is on the command line.
func (f *doctorModelFlags) given(flags *pflag.FlagSet) bool {
	return slices.ContainsFunc(append([]string{"model", "config", "timeout"}, modelSettings...), flags.Changed)
}

// diagnoseModel is doctor --model. It makes one real call, and reports how the provider handled it.
func diagnoseModel(cmd *cobra.Command, f *doctorModelFlags, asJSON bool) error {
	if err := requireFlags(cmd, "model"); err != nil {
		return err
	}
	if f.timeout <= 0 {
		return errors.New("--timeout must be more than 0")
	}
	if err := f.List().Only(modelSettings...).FillShared(cmd.Flags(), f.config); err != nil {
		return err
	}
	models, _, err := f.Resolve(false)
	if err != nil {
		return err
	}
	report := modelcheck.Run(cmd.Context(), models[0], f.timeout)
	if err := cmd.Context().Err(); err != nil {
		return failed(err)
	}
	if err := printResult(report, asJSON, printModelReport); err != nil {
		return failed(err)
	}
	if !report.OK {
		return failed(fmt.Errorf("%s: %s; %s", report.Model, text.EscapeLine(report.Problem), report.Advice))
	}
	return nil
}

func printModelReport(r *modelcheck.Report) {
	if len(r.Findings) == 0 {
		return
	}
	fmt.Printf("%s at %s answered in %.1f s.\n", text.EscapeLine(r.Model), text.EscapeLine(r.Address), float64(r.DurationMS)/1000)
	for _, f := range r.Findings {
		fmt.Printf("  %-11s %s%s\n", f.Topic+":", either(f.Warning, "warning: ", ""), text.EscapeLine(f.Text))
	}
	if r.OK {
		fmt.Println("\nAgents can work on this model.")
	}
}
