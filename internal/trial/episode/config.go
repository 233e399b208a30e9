package episode

import (
	"context"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
	"github.com/cavesson-dev/cavesson/internal/trial/replylog"
)

// A Task is all that an episode is told about a task, or about one of its steps.
type Task struct {
	Instruction string
	RootFS      *rootfs.RootFS
	// User and Env are the user that the agent runs as in an image, and the task's environment variables.
	User string
	Env  []string
	// EarlierWork is the change set of the earlier steps, which is applied before the episode starts.
	EarlierWork workspace.Changes
	// Files, if not nil, copies the step's own files to a new folder, from which they go into the working folder before
	// the agent starts. FilesDigest identifies them. If Setup is true, their setup.sh then runs.
	Files       func(dst string) error
	FilesDigest string
	Setup       bool
	// Ready is a health check that must pass before Files are added, and SetUpDone one that must pass afterwards. Either may be nil.
	Ready, SetUpDone *HealthCheck
	// MCPServers and SkillsDir, a folder inside the fence, are what the task offers to its agent.
	MCPServers []task.MCPServer
	SkillsDir  string
}

func (t *Task) hasEarlierWork() bool { return t.EarlierWork.Entries != nil }

// A HealthCheck is a shell command that is repeated until it passes, or has failed Retries times after StartPeriod.
type HealthCheck struct {
	Command                    string
	Interval, Timeout          time.Duration
	Retries                    int
	StartPeriod, StartInterval time.Duration
}

// A Tester runs tests in the agent's fence after the agent has ended. The fence gets its Mounts and Intercepts from the start.
type Tester interface {
	Mounts() []fence.Mount
	Intercepts() []string
	// Test may call store, once, to have the change set stored as it is then, and not after the fence has ended. store is nil if the
	// episode's work is that of an inner episode.
	Test(ctx context.Context, f *sandbox.Fence, finalText string, store func() (workspace.Changes, error))
}

// Config describes an episode.
type Config struct {
	Task    Task
	Harness *host.Module // nil for the bare agent
	Memory  string       // the text that the harness's learn hook has stored
	Agent   agent.Agent
	Model   *model.Model
	Aliases map[string]*model.Model
	Grant   []abi.Effect
	Limits  budget.Limits
	Seed    uint64
	Retry   gateway.RetryPolicy
	Rates   *gateway.RateCounter
	Sandbox sandbox.Config
	// Taped has the episode leave a tape in its folder, so that others can follow it. Source, unless empty, is the folder of an episode
	// with a tape, which this one follows for as long as its harness does what was recorded there.
	Taped  bool
	Source string
	// Replies, unless nil, keeps the replies that the episode pays for, and has those that it paid for before it was cut short.
	Replies *replylog.Log
	// Secrets are masked in logs: the providers' keys and the values forwarded to the agent, never the oracle's. Run adds its token.
	Secrets secret.Set
	Scratch *files.Scratch
	Tester  Tester // may be nil
	// Inputs are further read-only mounts for the agent.
	Inputs []fence.Mount
	// StandIn replaces Harness when cavesson itself drives an agent, as doctor does, so that no module has to be compiled.
	StandIn *StandIn
}

// A StandIn is a harness written as a Go function in this process. Decide is called for each of Hooks.
type StandIn struct {
	Hooks  []abi.Hook
	Decide func(*abi.Event) *abi.Decision
	// Dir is set to the workspace's folder on the host before any hook fires. The agent can change its files at any time.
	Dir string
	// Pause is set before any hook fires. It stops the episode's clock until resume is called.
	Pause func() (resume func())
}

// The phases of an episode, in order.
const (
	PhaseWorkspace = "workspace"
	PhaseFence     = "fence"
	PhaseStart     = "start"
	PhaseAgent     = "agent"
	PhaseCapture   = "capture"
)

// Phases lists all the phases, in order.
var Phases = []string{PhaseWorkspace, PhaseFence, PhaseStart, PhaseAgent, PhaseCapture}

// An Outcome says how an episode ended and what it spent. It is plain data, which can be sent between machines.
type Outcome struct {
	EndedBy string
	// Reason says why the episode ended. It is empty if the agent simply finished.
	Reason string
	// AgentExit is the agent's exit status. It is nil unless the agent exited by itself.
	AgentExit *int
	// AgentFailed is true if the agent exited without finishing its task, even with the status 0.
	AgentFailed bool
	// Events summarises the event stream that the agent printed. It is nil for an agent that prints none.
	Events *Events
	Fault  *host.Fault
	// TooLarge is set if the agent left more than a change set can hold. It says which limit was passed.
	TooLarge string
	// ModelIsDown is true if the episode's error would end every other episode with this model too.
	ModelIsDown bool
	// Usage counts against the limits. Paid is what the provider billed: without shared replies, with failed and diagnostic requests.
	Usage, Paid budget.Usage
	ElapsedMS   int64
	// Attempts counts the inner episodes that the harness ran. Adopted, unless 0, is the number of the one whose change set was kept.
	Attempts, Adopted int
	FinalText         string
	// LeftRunning is true if a process was still running when the agent had ended, here or in the attempt that was adopted.
	LeftRunning bool
	// Acts is a digest of the harness's effects and decisions, without their notes. It is empty if the harness did nothing.
	Acts string
	// Followed is nil unless the episode had a [Config.Source].
	Followed *branch.Report

	// Phase is the last phase that the episode entered, or the one in which its harness faulted.
	Phase string
	// Context is the digest of the prompts and tools in the agent's first model call, after the harness's edits.
	Context string
	// Policy and Limits describe the fence's isolation and its resource limits. They are nil if the fence never started.
	Policy *fence.Policy
	Limits *limit.Report
}
