package builtin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/agent/shell"
	"github.com/cavesson-dev/cavesson/internal/base/exit"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

var (
	// These are the environment variables that configure the agent.
	required = []string{EnvInstructionFile, EnvModel, EnvFormat, EnvGateway, EnvToken}
	optional = []string{EnvTarget, EnvScripted, EnvTool, EnvInImage, EnvTape, EnvRestored, EnvSubAgent, EnvToolTimeout}

	logger = log.New(os.Stderr, "", 0)
)

// init runs the built-in agent and exits, if the process was started under [Name]. cmd/cavesson/roles.go lists all such roles.
func init() {
	if len(os.Args) == 0 || os.Args[0] != Name {
		return
	}
	if err := run(); err != nil {
		// Print the error on one line, because only the last line of standard error is recorded as why the trial failed.
		logger.Fatalf("%s: %s", Name, strings.Join(strings.Fields(err.Error()), " "))
	}
	exit.Success()
}

func run() error {
	for _, name := range required {
		if os.Getenv(name) == "" {
			return fmt.Errorf("%s is not set; start this agent through cavesson run", name)
		}
	}
	// Make this process non-dumpable, so that the commands it runs cannot read the token from its environment or memory.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot hide the token from the shell: %w", err)
	}
	task, err := readTask()
	if err != nil {
		return err
	}
	a, err := configure()
	if err != nil {
		return err
	}
	final, err := a.solve(task)
	if err != nil {
		return err
	}
	_, err = fmt.Println(final)
	return err
}

// configure builds the agent from its environment variables.
func configure() (*agent, error) {
	format := wire.Named(os.Getenv(EnvFormat))
	if format == nil {
		return nil, fmt.Errorf("%s is %q; set it to one of %s", EnvFormat, os.Getenv(EnvFormat), strings.Join(wire.Names(), ", "))
	}
	var target wire.Target
	if err := json.Unmarshal([]byte(cmp.Or(os.Getenv(EnvTarget), "{}")), &target); err != nil {
		return nil, fmt.Errorf("%s: %w; start this agent through cavesson run", EnvTarget, err)
	}
	timeout, err := ToolTimeout(os.Getenv(EnvToolTimeout))
	if err != nil {
		return nil, err
	}
	newTool := newBashTool
	if os.Getenv(EnvTool) == TerminalTool {
		newTool = newTerminalTool
	}
	tool, err := newTool(timeout)
	if err != nil {
		return nil, err
	}
	gateway := &client{url: os.Getenv(EnvGateway), token: os.Getenv(EnvToken), format: format}
	a := &agent{gateway: gateway, model: os.Getenv(EnvModel), target: target, tool: tool}
	a.stream, a.hasTape = os.Getenv(EnvScripted) == "", os.Getenv(EnvTape) != ""
	return a, nil
}

// newShell returns the agent's shell, with more variables than ours. In an image it has read the start-up files, and printed is
// what they printed.
func newShell(timeout time.Duration, more ...string) (_ *shell.Shell, printed string, err error) {
	sh, err := shell.New(append(shellEnv(), more...), timeout)
	if err != nil || os.Getenv(EnvInImage) == "" || os.Getenv(EnvRestored) != "" {
		return sh, "", err
	}
	out := text.NewCappedBuffer(modelOutput)
	err = sh.ReadStartUpFiles(out)
	if printed = out.String(); printed != "" {
		logger.Printf("the shell's start-up files printed %.1000q", printed)
	}
	return sh, printed, err
}

// shellEnv returns the environment for the agent's shell: ours, without the agent's own variables and without any other that
// holds the token, such as a provider's key variable.
func shellEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return slices.Contains(required, name) || slices.Contains(optional, name) || value == os.Getenv(EnvToken)
	})
}
