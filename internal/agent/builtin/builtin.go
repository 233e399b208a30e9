// Package builtin is the two built-in agents: a model with a shell, and a model with a terminal. They differ only in their tool
// and their prompt. Each runs in the fence like any other agent, as a second process of whichever binary links this package.
package builtin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/terminal"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// Name is the os.Args[0] that makes a binary run the agent and exit, before main.
const Name = "cavesson-agent"

// Each agent has a MAJOR.MINOR revision, raised with any change that could alter a result. MAJOR changes with what the model is
// asked to do, such as the prompt or the tool, and no run resumes across that change. MINOR changes with how the agent copes with
// providers, images and bad replies: a run resumes across that change, says so, and records both revisions.
const (
	BashRevision     = "1.2"
	TerminalRevision = "1"
)

// These are the names of the agents' tools. Each agent has one.
const (
	BashTool     = "bash"
	TerminalTool = "terminal"
)

// Describe fills in the Kind and Command of a call to either agent's tool. A call that types no text into the terminal, such as
// one that waits or presses Ctrl-C, is not of the shell's kind, so that a harness which rewrites every shell line leaves it alone.
func Describe(call *abi.ToolCall) {
	switch call.Name {
	case BashTool:
		call.Kind, call.Command = abi.ToolKindShell, gjson.Get(call.Arguments, "command").Str
	case TerminalTool:
		in, _ := terminal.ParseInput(call.Arguments) // invalid arguments type nothing
		call.Kind, call.Command = abi.ToolKindOther, ""
		if text := in.Text(); strings.TrimSpace(text) != "" {
			call.Kind, call.Command = abi.ToolKindShell, text
		}
	}
}

// These environment variables configure the agent. The commands that it runs see none of them.
const (
	EnvInstructionFile = "CAVESSON_INSTRUCTION_FILE"
	// EnvModel holds the model's name as it appears in API requests.
	EnvModel = "CAVESSON_MODEL"
	// EnvFormat names the wire format, such as "openai".
	EnvFormat = "CAVESSON_FORMAT"
	// EnvTarget holds what is known of the model's limits and features, as the JSON of a [wire.Target].
	EnvTarget = "CAVESSON_MODEL_TARGET"
	// EnvScripted is set if the model is scripted. The agent then asks for no streams, whose only use is to reveal a stalled provider.
	EnvScripted = "CAVESSON_MODEL_SCRIPTED"
	// EnvGateway is the gateway's URL, without a path.
	EnvGateway = "CAVESSON_GATEWAY"
	EnvToken   = "CAVESSON_TOKEN"
	// EnvTool names the agent's tool, and so chooses the agent. The default is [BashTool].
	EnvTool = "CAVESSON_TOOL"
	// EnvInImage is set in a task's image, whose start-up files the shell then reads. On the host's folders they would be the host's.
	EnvInImage = "CAVESSON_IN_IMAGE"
	// EnvTape is set if the episode has a tape; see [adapter.TapeCall]. EnvRestored is set if its first commands will be skipped, so that the
	// shell's state comes from the tape, and not from the start-up files.
	EnvTape     = "CAVESSON_TAPE"
	EnvRestored = "CAVESSON_RESTORED"
	// EnvSubAgent is set for a harness's sub-agent. Its task then comes on standard input, as a JSON string. When that input ends, it kills
	// the command that it is running, and exits.
	EnvSubAgent = "CAVESSON_SUB_AGENT"
	// EnvToolTimeout is how long one command may run, as a Go duration. The default is 2 minutes.
	EnvToolTimeout = "CAVESSON_TOOL_TIMEOUT"
)

// Env returns the environment entries, as NAME=VALUE, for [EnvFormat], [EnvTarget] and [EnvScripted].
func Env(format string, target wire.Target, scripted bool) []string {
	encoded, _ := json.Marshal(target) // a Target holds only strings, numbers and booleans, which always encode
	env := []string{EnvFormat + "=" + format, EnvTarget + "=" + string(encoded)}
	if scripted {
		env = append(env, EnvScripted+"=1")
	}
	return env
}

// ToolTimeout parses a value of [EnvToolTimeout], and returns the default for an empty one.
func ToolTimeout(value string) (time.Duration, error) {
	timeout, err := time.ParseDuration(cmp.Or(value, "2m"))
	if err != nil || timeout <= 0 {
		return 0, fmt.Errorf("%s is %q; set it to a duration such as 90s", EnvToolTimeout, value)
	}
	return timeout, nil
}
