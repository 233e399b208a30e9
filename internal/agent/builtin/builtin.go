// Package builtin is the built-in agent: a model with a shell. It runs in the fence like any other agent, as a
// second process of whichever binary links this package.
package builtin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// Name is the os.Args[0] that makes a binary run the agent and exit, before main.
const Name = "cavesson-agent"

// Revision is raised with any change that could alter a result. Its major part changes with what the model is asked to do,
// such as the prompt or the tool, and a run resumes only on the same one. Its minor part changes with how the agent
// copes with providers and with replies that go wrong. A run resumes across that, says so, and records both.
const Revision = "1.1"

// ToolName is the name of the agent's only tool.
const ToolName = "bash"

// These environment variables configure the agent. The commands that it runs see none of them.
const (
	EnvInstructionFile = "CAVESSON_INSTRUCTION_FILE"
	// EnvModel is the model's name as requests give it.
	EnvModel = "CAVESSON_MODEL"
	// EnvFormat names the wire format, such as "openai".
	EnvFormat = "CAVESSON_FORMAT"
	// EnvTarget holds what is known of the model's limits and features, as the JSON of a [wire.Target].
	EnvTarget = "CAVESSON_MODEL_TARGET"
	// EnvScripted is set if the model is a script. The agent then does not stream, since it streams only so that a stall shows.
	EnvScripted = "CAVESSON_MODEL_SCRIPTED"
	// EnvGateway is the gateway's URL, without a path.
	EnvGateway = "CAVESSON_GATEWAY"
	EnvToken   = "CAVESSON_TOKEN"
	// EnvToolTimeout is how long one command may run, as a Go duration. The default is 2 minutes.
	EnvToolTimeout = "CAVESSON_TOOL_TIMEOUT"
)

// Env returns the settings of [EnvFormat], [EnvTarget] and [EnvScripted] for a model.
func Env(format string, target wire.Target, scripted bool) []string {
	encoded, _ := json.Marshal(target) // it holds only strings, numbers and booleans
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
