package cluster

import (
	"io"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/image"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// A job is all that a worker is told. It holds no key, no provider's address and no path of the coordinator's. Both ends
// are one version, so its form is no promise. Its strings that name files are supplies.
type job struct {
	Site    siteSpec
	Terms   sandbox.Config
	Changed bool // a change set comes with it

	Episode *episodeJob
	Test    *testJob
}

type episodeJob struct {
	Instruction, User string
	Env               []string
	Files             string
	Setup             bool
	Ready, SetUpDone  *episode.Check

	Harness *harnessSpec
	Memory  []byte
	Agent   agentSpec
	Model   model.Spec
	Aliases map[string]model.Spec
	Main    string
	Grant   []abi.Effect
	Seed    uint64
	Retry   gateway.RetryPolicy

	ModelCalls int
	Tokens     int64
	Cost       budget.USD
	Time       time.Duration
	// Gated says that the run has a limit on cost, so each model call must wait for the coordinator's word.
	Gated bool
	// Sharing, unless empty, identifies the episodes that share replies.
	Sharing string
}

type harnessSpec struct {
	Name, Module, Engine string
	Limits               host.Limits
}

type agentSpec struct {
	agent.Agent
	Settings string
	// Recipe is a digest. Solution is set for the agent that runs one.
	Recipe, Solution string
}

type siteSpec struct {
	Workdir string
	Env     []string
	Files   string
	// Image's Layers are supplies, for the architecture Arch.
	Image *image.Image
	Arch  string
}

type testJob struct {
	Verifier           task.Verifier
	Reward, RewardFile string
	Tests              string
	AgentSite          siteSpec

	IsControl, NoteMissing bool
}

// An outcome is what a worker says of a job. The job's files come with it.
type outcome struct {
	Error   string
	Machine trial.Machine

	Episode episode.Outcome

	Verdict  oracle.Verdict
	NoReward bool // Error is an [oracle.NoReward]
}

func packJob(w io.Writer, j *job, changes string) error {
	if changes == "" {
		return pack(w, j, "")
	}
	return pack(w, j, changes, workspace.IndexName, workspace.FilesName)
}
