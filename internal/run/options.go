package run

import (
	"maps"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/task/image"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

// Options is what the operator asks for.
type Options struct {
	// Out is the run's folder.
	Out string
	Matrix
	settings.TaskChoice
	settings.Schedule
	Learn     settings.Learning
	Budget    budget.PerEpisode
	Sandboxes trial.Sandboxes
	// Audited are the programs whose use each trial's audit counts.
	Audited []string
	Services
}

// A Matrix makes the candidates: each harness on each agent with each model.
type Matrix struct {
	// Harnesses are paths, or [runfolder.Bare].
	Harnesses []string
	Agents    []agent.Agent
	Models    []*model.Model
	// Aliases are the other models that the harnesses may choose, and Grant the effects that they may use.
	Aliases map[string]*model.Model
	Grant   []abi.Effect
}

// Services are the parts of the program that a run works with.
type Services struct {
	Builder build.Builder
	Retry   gateway.RetryPolicy
	// Executor is nil to run all trials here. With one, Jobs counts only the gradings that stay here.
	Executor trial.Executor
	// Pool is nil unless the run is one of several in a folder.
	Pool *Pool
	// Progress is told of pulls and builds, and Note of whatever else the operator should know. Either may be nil.
	Progress func(image.Progress)
	Note     func(line string)
}

// A Pool is what the runs in one folder share, even across processes: the replies, and the spend that MaxCost limits.
type Pool struct {
	Dir  string
	Book budget.Book
}

// topFolder returns the outermost folder with results, which no fence may see.
func (o *Options) topFolder() string {
	if o.Pool != nil {
		return o.Pool.Dir
	}
	return o.Out
}

// Secrets returns the keys and the forwarded values that must not be stored or printed.
func (o *Options) Secrets() secret.Set {
	return o.agentSecrets().With(o.Sandboxes.Oracle.Env.Secrets...)
}

// agentSecrets leaves out the oracle's secrets: an agent that writes one has found it by itself, and masking it would both spoil
// its work and confirm the guess.
func (o *Options) agentSecrets() secret.Set {
	return secret.Set{}.With(o.keys()...).With(o.Sandboxes.Agent.Env.Secrets...)
}

func (o *Options) keys() (keys []string) {
	for _, m := range o.allModels() {
		keys = append(keys, m.Secrets()...)
	}
	return keys
}

// allModels returns the models and then the aliases.
func (o *Options) allModels() []*model.Model {
	models := slices.Clone(o.Models)
	for _, alias := range slices.Sorted(maps.Keys(o.Aliases)) {
		models = append(models, o.Aliases[alias])
	}
	return models
}
