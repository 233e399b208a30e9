package agent

import (
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/agent/builtin"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// Builtin and Terminal are the agents that are part of cavesson. The first has a shell, and the second a terminal.
var (
	Builtin  = Agent{Name: "builtin"}
	Terminal = Agent{Name: "terminal"}
)

// builtinKind runs cavesson's own binary as the agent.
type builtinKind struct{ agent, tool, revision string }

func (k builtinKind) name() string               { return k.agent }
func (k builtinKind) matches(a Agent) bool       { return a.Name == k.agent }
func (builtinKind) digest(Agent) (string, error) { return digest.Self() }

func (k builtinKind) find(value string, _ Options) (Agent, []string, error) {
	if value != k.agent {
		return Agent{}, nil, errOtherKind
	}
	return Agent{Name: k.agent}, nil, nil
}

func (k builtinKind) traits(Agent) traits {
	return traits{
		Facts:    adapter.Facts{Tools: []string{k.tool}, NeedsBash: true},
		revision: k.revision, runsCavesson: true, toolHooks: true, alwaysCallsModel: true, speaksEveryFormat: true,
		usesTape: true, describe: k.describe,
	}
}

// describe leaves alone a call to the other agent's tool, which may be the name of a harness's own.
func (k builtinKind) describe(call *abi.ToolCall) {
	if call.Name == k.tool {
		builtin.Describe(call)
	}
}

func (k builtinKind) launch(_ Agent, m *model.Model, s adapter.Setup) (fence.Command, map[string]string) {
	own := []string{builtin.EnvGateway + "=" + adapter.GatewayURL, builtin.EnvToken + "=" + s.Token, builtin.EnvTool + "=" + k.tool}
	if s.InImage {
		own = append(own, builtin.EnvInImage+"=1")
	}
	env := slices.Concat(taskEnv(m), builtin.Env(m.Format(), m.Target(), m.Scripted), own)
	return fence.Command{Args: []string{fence.Self}, Name: builtin.Name, Env: env}, nil
}
