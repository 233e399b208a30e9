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

// Options is the configuration of a run, as the user's flags give it.
type Options struct {
	// Out is the run's folder.
	Out string
	Matrix
	settings.TaskChoice
	settings.Schedule
	// Slots, if it is not nil, says which repetitions of which tasks to run. It must accept all that a resumed run has a reward for.
	Slots     func(task string, rep int) bool
	Learn     settings.Learning
	Budget    budget.PerEpisode
	Sandboxes trial.Sandboxes
	// Audited names the programs of --audit-command. Each trial's audit counts how often the agent ran them.
	Audited []string
	Services
}

// A Matrix lists the harnesses, agents and models whose combinations are a run's candidates.
type Matrix struct {
	// Harnesses holds the path of each harness, or [runfolder.Bare] for no harness.
	Harnesses []string
	Agents    []agent.Agent
	Models    []*model.Model
	// Aliases are the other models that the harnesses may choose, and Grant the effects that they may use.
	Aliases map[string]*model.Model
	Grant   []abi.Effect
}

// Services are a run's dependencies: the harness builder, the retry policy, any cluster, and callbacks for output.
type Services struct {
	Builder build.Builder
	Retry   gateway.RetryPolicy
	// Executor sends trials to other machines, or is nil to run them locally. If it is set, Jobs limits only local grading.
	Executor trial.Executor
	// Pool is nil unless this run shares a folder with others, as in eval and evolve.
	Pool *Pool
	// Progress is called as images are pulled or built, and Note with any other line for the user. Either may be nil.
	Progress func(image.Progress)
	Note     func(line string)
	// CheckProgress, if not nil, is called as the check of a task moves on. Calls may be concurrent.
	CheckProgress func(CheckStage)
}

// A Pool is what several runs in one folder share, even across processes: recorded episodes, and the spend that MaxCost limits.
type Pool struct {
	Dir  string
	Book budget.Book
	// RunsOwnControls is true if the caller itself finds out whose fault a failed episode is, so that the run pays for no control.
	RunsOwnControls bool
}

// topFolder returns the pool's folder if there is a pool, and otherwise the run's. No fence may see it.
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

// agentSecrets returns the secrets to mask in an episode. It omits the oracle's: an agent that writes one found it unaided, and
// masking it would spoil the agent's work and confirm the guess.
func (o *Options) agentSecrets() secret.Set {
	return secret.Set{}.With(o.keys()...).With(o.Sandboxes.Agent.Env.Secrets...)
}

func (o *Options) keys() (keys []string) {
	for _, m := range o.allModels() {
		keys = append(keys, m.Secrets()...)
	}
	return keys
}

func (o *Options) allModels() []*model.Model {
	models := slices.Clone(o.Models)
	for _, alias := range slices.Sorted(maps.Keys(o.Aliases)) {
		models = append(models, o.Aliases[alias])
	}
	return models
}
