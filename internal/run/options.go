// Package run plans a set of trials, runs them, and keeps the folder that holds them.
package run

import (
	"maps"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/image"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

// Bare stands for no harness, as its path, its name and its digest.
const Bare = "none"

// Options is what the operator asks for.
type Options struct {
	Harnesses []string // paths, or Bare
	Agents    []agent.Agent
	Models    []*model.Model
	Aliases   map[string]*model.Model
	Grant     []abi.Effect
	Learn     Learning
	// Memories maps a harness's name to a file, which takes the place of its learning.
	Memories map[string]string

	Tasks string
	Only  []string // task names; none means all
	// Split, unless empty, keeps only its tasks.
	Split     task.Split
	SplitSeed uint64
	// Sample, unless zero, keeps so many of the tasks that are left.
	Sample          int
	SkipUnsupported bool
	// CheckOracles tries each task's reference solution before anything is spent on it.
	CheckOracles bool
	// Images maps an image's name, or *, to another source.
	Images map[string]string
	Modes  trial.Modes

	Out  string
	Reps int
	Jobs int
	Seed uint64
	// MaxTrials, unless zero, refuses a larger plan.
	MaxTrials int

	// Resume goes on with the run in Out, if there is one.
	Resume, ShareReplies, Race bool

	// Each episode's budget. Without Timeout, its time is the task's.
	MaxModelCalls  int
	MaxTokens      int64
	MaxEpisodeCost budget.USD
	Timeout        time.Duration
	// MaxCost is for all episodes together, those before a resume too. A cost of zero is no limit.
	MaxCost budget.USD

	// Executor is nil to run all trials here. With one, Jobs counts only the gradings that stay here.
	Executor trial.Executor
	// Hide lists more paths that no fence may see.
	Hide []string

	// Pool is nil unless the run is one of several in a folder.
	Pool *Pool

	// AgentTerms and OracleTerms need no Backend or Hide. A limit that is zero is the task's, or else the default.
	AgentTerms, OracleTerms sandbox.Config
	Backend                 string
	// Forbidden are names that no task's public files may have, and Audited the commands to count.
	Forbidden, Audited []string

	Retry   gateway.RetryPolicy
	Builder build.Builder
	// Progress is told of pulls and builds, and Note of what else the preflight has to say. Either may be nil.
	Progress func(image.Progress)
	Note     func(line string)
}

// A Pool is what the runs in one folder share, even across processes: the replies, and the spend that MaxCost limits.
type Pool struct {
	Dir  string
	Book budget.Book
}

// top is the outermost folder with results, which no fence may see.
func (o *Options) top() string {
	if o.Pool != nil {
		return o.Pool.Dir
	}
	return o.Out
}

// Secrets returns the keys and the forwarded values that must not be stored or printed.
func (o *Options) Secrets() secret.Set {
	return o.agentSecrets().With(o.OracleTerms.Env.Secrets...)
}

// agentSecrets leaves out the oracle's: an agent that writes one has found it by itself, and masking it would both spoil
// its work and confirm the guess.
func (o *Options) agentSecrets() secret.Set {
	return secret.Set{}.With(o.keys()...).With(o.AgentTerms.Env.Secrets...)
}

func (o *Options) keys() (keys []string) {
	for _, m := range o.allModels() {
		keys = append(keys, m.Secrets()...)
	}
	return keys
}

// allModels includes the aliases.
func (o *Options) allModels() []*model.Model {
	models := slices.Clone(o.Models)
	for _, alias := range slices.Sorted(maps.Keys(o.Aliases)) {
		models = append(models, o.Aliases[alias])
	}
	return models
}
