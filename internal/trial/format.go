package trial

import (
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/trace/audit"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// The names of the JSON files in a trial's folder.
const (
	ResultFile  = "result.json"
	ReceiptFile = "receipt.json"
	AuditFile   = audit.File
)

// Status says how a trial ended, and so whether it has a reward.
type Status string

// The values of [Status].
const (
	Graded       Status = "graded"        // the reward is the oracle's
	HarnessFault Status = "harness_fault" // the harness failed; the reward is 0, and it counts
	Error        Status = "error"         // cavesson, the machine, the provider or the tests failed; there is no reward
)

// A Result is the record of one trial.
type Result struct {
	// Harness is the candidate's label: the harness's name, with the agent and the model where those vary.
	Harness       string `json:"harness"`
	HarnessDigest string `json:"harness_digest"`
	// MemoryDigest identifies what the harness's learn hook had stored. It is empty if the harness has no such memory.
	MemoryDigest string `json:"memory_digest,omitempty"`
	Agent        string `json:"agent"`
	AgentVersion string `json:"agent_version,omitempty"`
	Model        string `json:"model"`
	// Scripted is true if the model's replies came from a script, so that the reward says nothing about which harness is better.
	Scripted   bool   `json:"scripted"`
	Task       string `json:"task"`
	TaskDigest string `json:"task_digest"`
	// Images are the digests of the images that the trial ran in. Modes names the relaxations of isolation in use; see [Modes].
	Images []string `json:"images,omitempty"`
	Modes  []string `json:"modes,omitempty"`
	Rep    int      `json:"rep"`
	// Try numbers the runs of this trial, from 1. A trial is run again only after an error.
	Try int `json:"try"`
	// Discarded counts the earlier tries that could have given this trial another reward; see [Result.DiscardedTries].
	Discarded *int `json:"discarded_tries,omitempty"`
	// KeptFailing is true if the reward is the 0 that an error gets when it repeats while a control works.
	KeptFailing bool `json:"kept_failing,omitempty"`
	// Seed is stored as a string, because many JSON parsers round a 64-bit number.
	Seed uint64 `json:"seed,string"`

	Status Status   `json:"status"`
	Reward *float64 `json:"reward"`
	// Rewards holds each reward by its name, if the tests named any.
	Rewards map[string]float64 `json:"rewards,omitempty"`
	// Grading says where the tests ran, in the last step that had any. It is [task.Fresh], [task.BesideServices], or empty if none ran.
	Grading task.Grading `json:"grading,omitempty"`
	// Regraded holds both rewards of work that was graded again without its changes to the tests' tools. It is the last such step's.
	Regraded *oracle.Regraded `json:"regraded,omitempty"`
	// Steps holds the grade of each step. It is empty unless the task declares [[steps]].
	Steps []StepResult `json:"steps,omitempty"`
	// Reason says what was unusual about the trial's end. It is empty if the agent finished and the oracle gave a reward.
	Reason    string `json:"reason"`
	EndedBy   string `json:"ended_by"`
	AgentExit *int   `json:"agent_exit,omitempty"`
	// Attempts counts the inner episodes that the harness ran. Adopted, unless 0, is the number of the one whose work was graded.
	Attempts int `json:"attempts,omitempty"`
	Adopted  int `json:"adopted,omitempty"`
	// AgentFailed is true if the agent exited by itself without finishing its task, even with the status 0.
	AgentFailed bool `json:"agent_failed,omitempty"`
	// Events summarises the event stream that the agent printed. It is nil for an agent that prints none.
	Events *episode.Events `json:"events,omitempty"`
	Fault  *host.Fault     `json:"fault,omitempty"`
	// Usage is what the episode would have cost with no replies shared. Paid is what the provider billed: it leaves out shared replies,
	// and adds failed requests, the gateway's diagnostic requests, and the trial's earlier tries that ended in error.
	Usage budget.Usage `json:"usage"`
	Paid  budget.Usage `json:"paid"`

	// Episode identifies the trial's draw from the model: two trials with the same value are one and the same episode, in every step.
	// It is empty if the trial could share with no other.
	Episode string `json:"episode,omitempty"`
	// Acts is a digest of all that the harness did to the trial: its effects, and its decisions but for their notes. It is empty if
	// that was nothing.
	Acts string `json:"acts,omitempty"`
	// From names the trial that this one shares its beginning with, or all of itself. It is nil if the trial shares nothing.
	From *Origin `json:"from,omitempty"`

	// ModelIsDown is true if the trial's error would end every other trial with this model too. It is not stored.
	ModelIsDown bool `json:"-"`

	// Limits says how each fence's resources were limited. Flags lists the kinds of finding in the trial's audit.
	Limits Limits   `json:"limits"`
	Flags  []string `json:"flags"`
	// Doubts lists the Flags that put the reward in doubt. The others are notes.
	Doubts []string `json:"doubts"`

	// Worker and Grader name the machines of a cluster that ran the last episode and its tests.
	Worker string `json:"worker,omitempty"`
	Grader string `json:"grader,omitempty"`

	StartedAt time.Time `json:"started_at"`
	EpisodeMS int64     `json:"episode_ms"`
	GradingMS int64     `json:"grading_ms"`
}

// An Origin says which trial another came from, and where the two parted.
type Origin struct {
	// Harness is that trial's candidate, and Trial its folder, below the folder of the run, the evals or the evolution.
	Harness string `json:"harness"`
	Trial   string `json:"trial"`
	// Whole is true if the two never parted. The place below is then the end of the last episode.
	Whole bool `json:"whole"`
	// Step and Attempt count from 1. They are 0 for a task without steps, and for the step's own episode.
	Step    int      `json:"step,omitempty"`
	Attempt int      `json:"attempt,omitempty"`
	Turn    uint32   `json:"turn"`
	Hook    abi.Hook `json:"hook"`
	// Commands counts the commands whose results were taken from that trial, and which did not run again.
	Commands int `json:"commands"`
	// Strayed is true if a command that ran again printed something else, so that the two parted before the harness acted.
	// Redraws counts the episodes that were then thrown away, because the harness did not act in them.
	Strayed bool `json:"strayed,omitempty"`
	Redraws int  `json:"redraws,omitempty"`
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
	Grading task.Grading       `json:"grading,omitempty"`
}

// The phases of a trial that come after those of its episode.
const (
	PhaseGrading = "grading"
	PhaseDone    = "done"
)

// A Receipt says what went into a trial and under what protection it ran. Every trial has one, however it ended.
type Receipt struct {
	// Phase is the last phase that the trial entered: one of [episode.Phases], [PhaseGrading] or [PhaseDone].
	Phase   string      `json:"phase"`
	Digests Digests     `json:"digests"`
	Probe   Probe       `json:"probe"`
	Agent   FenceAccess `json:"agent"`
	Oracle  FenceAccess `json:"oracle"`
	// From is the result's. Where it says that an episode was taken whole, the fences and the probe are those of that trial.
	From *Origin `json:"from,omitempty"`
}

// Digests identify a trial's inputs.
type Digests struct {
	Harness   string `json:"harness"`
	Memory    string `json:"memory,omitempty"`
	Task      string `json:"task"`
	Workspace string `json:"workspace"`
	Agent     string `json:"agent"`
	Cavesson  string `json:"cavesson"`
	// Context is the digest of the prompts and tools in the agent's first model call. It is empty if the agent made no call.
	Context string `json:"context"`
}

// Probe identifies the self-test that proved, before the run, that the machine's fences isolate what runs in them.
type Probe struct {
	Digest string `json:"digest"`
	Checks int    `json:"checks"`
}

// A FenceAccess says what the agent's fence, or the oracle's, was allowed.
type FenceAccess struct {
	// Policy describes the isolation that the fence enforced. It is nil if the fence never started.
	Policy *fence.Policy `json:"policy"`
	Hosts  egress.Rules  `json:"allowed_hosts"`
	Env    []string      `json:"env"` // the names of the variables passed in, without their values
}
