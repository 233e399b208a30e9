package trial

import (
	"time"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// The records in a trial's folder.
const (
	ResultFile  = "result.json"
	ReceiptFile = "receipt.json"
	AuditFile   = "audit.json"
)

// Status says whether a trial counts, and how.
type Status string

// The statuses.
const (
	Graded       Status = "graded"        // the reward is the oracle's
	HarnessFault Status = "harness_fault" // the reward is 0, and it counts
	Error        Status = "error"         // our side failed, and there is no reward
)

// A Result is the record of one trial.
type Result struct {
	// Harness is the candidate's label: the harness's name, with the agent and the model where those vary.
	Harness       string `json:"harness"`
	HarnessDigest string `json:"harness_digest"`
	// MemoryDigest is set if the harness has a memory.
	MemoryDigest string `json:"memory_digest,omitempty"`
	Agent        string `json:"agent"`
	AgentVersion string `json:"agent_version,omitempty"`
	Model        string `json:"model"`
	// Scripted is true if the model's replies came from a script. Such a reward ranks nothing.
	Scripted   bool   `json:"scripted"`
	Task       string `json:"task"`
	TaskDigest string `json:"task_digest"`
	// Images are the digests of the images that the trial ran in, and Modes the weaker modes that were asked for.
	Images []string `json:"images,omitempty"`
	Modes  []string `json:"modes,omitempty"`
	Rep    int      `json:"rep"`
	// Try counts from 1. A trial is tried again only after an error.
	Try int `json:"try"`
	// Seed is a string because JSON's readers often lose a 64-bit number.
	Seed uint64 `json:"seed,string"`

	Status Status   `json:"status"`
	Reward *float64 `json:"reward"`
	// Rewards holds each reward by its name, if the tests named any.
	Rewards map[string]float64 `json:"rewards,omitempty"`
	// Steps is empty unless the task has [[steps]].
	Steps []StepResult `json:"steps,omitempty"`
	// Reason is empty if the agent finished and the oracle gave a reward.
	Reason    string `json:"reason"`
	EndedBy   string `json:"ended_by"`
	AgentExit *int   `json:"agent_exit,omitempty"`
	// Attempts counts the attempts that the harness made, and Adopted numbers the one that was graded, if any.
	Attempts int `json:"attempts,omitempty"`
	Adopted  int `json:"adopted,omitempty"`
	// AgentFailed says that the agent ended by itself and not well, whatever its exit status.
	AgentFailed bool `json:"agent_failed,omitempty"`
	// Events is the agent's own account of the episode, if it prints one.
	Events *episode.Events `json:"events,omitempty"`
	Fault  *host.Fault     `json:"fault,omitempty"`
	// Usage is what the episode would have cost alone. Paid is what the provider was asked for: less the replies that
	// were shared, and with failed requests, controls and the earlier tries that ended in error.
	Usage budget.Usage `json:"usage"`
	Paid  budget.Usage `json:"paid"`

	// ModelIsDown is true if the trial's error is one that the model's other trials would end in too. It is not stored.
	ModelIsDown bool `json:"-"`

	// Limits says how each fence's resources were limited, and Flags sums up the audit.
	Limits Limits   `json:"limits"`
	Flags  []string `json:"flags"`

	// Worker and Grader name the machines of a cluster that ran the last episode and its tests.
	Worker string `json:"worker,omitempty"`
	Grader string `json:"grader,omitempty"`

	StartedAt time.Time `json:"started_at"`
	EpisodeMS int64     `json:"episode_ms"`
	GradingMS int64     `json:"grading_ms"`
}

// Limits has a report for each fence that started.
type Limits struct {
	Agent  *limit.Report `json:"agent,omitempty"`
	Oracle *limit.Report `json:"oracle,omitempty"`
}

// A StepResult is the grade of one step.
type StepResult struct {
	Name    string             `json:"name"`
	Reward  float64            `json:"reward"`
	Rewards map[string]float64 `json:"rewards,omitempty"`
	EndedBy string             `json:"ended_by"`
	Reason  string             `json:"reason,omitempty"`
}

// The phases of a trial that come after those of its episode.
const (
	PhaseGrading = "grading"
	PhaseDone    = "done"
)

// A Receipt says what went into a trial and under what protection it ran. Every trial has one, however it ended.
type Receipt struct {
	// Phase is the last one that the trial entered.
	Phase   string      `json:"phase"`
	Digests Digests     `json:"digests"`
	Probe   Probe       `json:"probe"`
	Agent   FenceAccess `json:"agent"`
	Oracle  FenceAccess `json:"oracle"`
}

// Digests identify a trial's inputs.
type Digests struct {
	Harness   string `json:"harness"`
	Memory    string `json:"memory,omitempty"`
	Task      string `json:"task"`
	Workspace string `json:"workspace"`
	Agent     string `json:"agent"`
	Cavesson  string `json:"cavesson"`
	// Context covers the prompts and tools as the model first saw them. It is empty if the agent made no call.
	Context string `json:"context"`
}

// Probe names the probe that the fence passed before the run.
type Probe struct {
	Digest string `json:"digest"`
	Checks int    `json:"checks"`
}

// A FenceAccess says what the agent's fence, or the oracle's, was allowed.
type FenceAccess struct {
	// Policy is nil if the fence never started.
	Policy *fence.Policy `json:"policy"`
	Hosts  egress.Rules  `json:"allowed_hosts"`
	Env    []string      `json:"env"` // names only
}
