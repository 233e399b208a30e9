package episode

import (
	"context"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/replycache"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

// A Task is all that an episode is told of a task, or of one of its steps.
type Task struct {
	Instruction string
	Site        *rootfs.RootFS
	// User and Env are the agent's.
	User string
	Env  []string
	// Before is the work of the earlier steps.
	Before workspace.Changes
	// Files, if not nil, copies to a new folder what goes into the working folder first. Setup runs the setup.sh there.
	Files       func(dst string) error
	FilesDigest string
	Setup       bool
	// Ready must pass before Files go in, and SetUpDone after. Either may be nil.
	Ready, SetUpDone *Check
}

// A Guest is work that is done in the agent's fence, once the agent has ended.
type Guest interface {
	Mounts() []fence.Mount
	Test(ctx context.Context, f *sandbox.Fence, finalText string)
}

// Config describes an episode.
type Config struct {
	Task    Task
	Harness *host.Module // nil for the bare agent
	Memory  string       // what its learn hook kept
	Agent   agent.Agent
	Model   *model.Model
	Aliases map[string]*model.Model
	Grant   []abi.Effect
	Limits  budget.Limits
	Seed    uint64
	Retry   gateway.RetryPolicy
	Pace    *gateway.Pace
	Shared  *replycache.Episode // nil unless replies are shared
	Terms   sandbox.Config
	// Secrets are the keys and the agent's forwarded values, never the oracle's. The episode adds its token.
	Secrets secret.Set
	Scratch *files.Scratch
	Guest   Guest // may be nil
	// Inputs are more read-only files.
	Inputs []fence.Mount
	// StandIn takes the place of Harness in our own uses of an agent, which then need no toolchain.
	StandIn *StandIn
}

// A StandIn is a harness in our own process.
type StandIn struct {
	Hooks  []abi.Hook
	Decide func(*abi.Event) *abi.Decision
	// Dir is set to where the workspace lies on the host, before any hook fires. The agent can change it at any time.
	Dir string
}
