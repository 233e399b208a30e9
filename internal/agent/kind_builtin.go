package agent

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/agent/builtin"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// Builtin is the agent that is part of cavesson.
var Builtin = Agent{Name: "builtin"}

// builtinKind runs cavesson's own binary as the agent.
type builtinKind struct{}

func (builtinKind) name() string                 { return Builtin.Name }
func (builtinKind) matches(a Agent) bool         { return a.Name == Builtin.Name }
func (builtinKind) digest(Agent) (string, error) { return digest.Self() }

func (builtinKind) find(value string, _ Options) (Agent, []string, error) {
	if value != Builtin.Name {
		return Agent{}, nil, errOtherKind
	}
	return Builtin, nil, nil
}

func (builtinKind) traits(Agent) traits {
	return traits{
		Facts:    adapter.Facts{Tools: []string{builtin.ToolName}, NeedsBash: true},
		revision: builtin.Revision, runsCavesson: true, toolHooks: true, alwaysCallsModel: true, speaksEveryFormat: true,
		describe: describeBuiltinCall,
	}
}

func describeBuiltinCall(call *abi.ToolCall) {
	if call.Name == builtin.ToolName {
		call.Kind = abi.ToolKindShell
		call.Command = gjson.Get(call.Arguments, "command").Str
	}
}

func (builtinKind) launch(_ Agent, m *model.Model, s adapter.Setup) (fence.Command, map[string]string) {
	gateway := []string{builtin.EnvGateway + "=" + adapter.GatewayURL, builtin.EnvToken + "=" + s.Token}
	env := slices.Concat(taskEnv(m), builtin.Env(m.Format(), m.Target(), m.Scripted), gateway)
	return fence.Command{Args: []string{fence.Self}, Name: builtin.Name, Env: env}, nil
}
