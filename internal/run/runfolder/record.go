package runfolder

import (
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
)

const (
	// Bare stands for no harness, as its path, its name and its digest.
	Bare = "none"
	// ScriptedNotice goes with every score that a scripted model earned.
	ScriptedNotice = "These scores come from a scripted model. They rank nothing."
	// MaxTrials is far above any real run, and keeps a slip of the keyboard from starting an endless one.
	MaxTrials = 10_000_000
)

// Format is the version of the run folder.
const Format = 1

// A Record is run.json: the plan, and the digests of all that went in. It holds no secret.
type Record struct {
	Format    int       `json:"format"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	// Candidates are the rows of the matrix. Each has Reps trials of each task.
	Candidates []Candidate     `json:"candidates"`
	Harnesses  []HarnessRecord `json:"harnesses"`
	Agents     []AgentRecord   `json:"agents"`
	Models     []ModelRecord   `json:"models"`
	Aliases    []ModelRecord   `json:"aliases,omitempty"`
	Tasks      []TaskRecord    `json:"tasks"`
	Skipped    []Skipped       `json:"skipped,omitempty"`
	// Learning is nil without --learn. Memories gets an entry as each candidate's memory is made, before the first trial.
	Learning *LearningRecord `json:"learning,omitempty"`
	Memories []MemoryRecord  `json:"memories,omitempty"`
	Reps     int             `json:"reps"`
	Seed     uint64          `json:"seed,string"`
	Grant    []abi.Effect    `json:"grant"`
	// Race says that candidates which fell behind were dropped, so their means are partial.
	Race         bool `json:"race"`
	ShareReplies bool `json:"share_replies"`
	// Modes are the weaker modes that the operator asked for.
	Modes    []string `json:"modes,omitempty"`
	Audited  []string `json:"audited_commands,omitempty"`
	Engine   string   `json:"engine"`
	Metering int      `json:"metering"`

	Cavesson      string        `json:"cavesson,omitempty"`
	AgentSandbox  SandboxRecord `json:"agent_terms"`
	OracleSandbox SandboxRecord `json:"oracle_terms"`

	budget.PerEpisode
	MaxCost   budget.USD `json:"max_cost_usd,omitempty"`
	MaxTrials int        `json:"max_trials,omitempty"`
}

// A Candidate is a harness on one agent and one model.
type Candidate struct {
	// Label is unique in the run, and is what its results give as their harness.
	Label   string `json:"label"`
	Harness string `json:"harness"`
	Agent   string `json:"agent"`
	Model   string `json:"model"`
}

// A HarnessRecord identifies a module.
type HarnessRecord struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Memory is the digest of a memory that the operator gave the harness.
	Memory    string       `json:"memory_digest,omitempty"`
	Toolchain string       `json:"toolchain,omitempty"`
	Hooks     []abi.Hook   `json:"hooks,omitempty"`
	Effects   []abi.Effect `json:"effects,omitempty"`
}

// An AgentRecord identifies an agent.
type AgentRecord struct {
	agent.Agent
	// Identity changes with anything in the agent that could alter a result.
	Identity string `json:"identity"`
}

// A ModelRecord identifies a model, or an alias.
type ModelRecord struct {
	Alias    string `json:"alias,omitempty"`
	Name     string `json:"name"`
	Scripted bool   `json:"scripted"`
	Digest   string `json:"digest,omitempty"`
	// Address is a digest of the base URL.
	Address string       `json:"address,omitempty"`
	Price   *price.Price `json:"price"` // null if unknown
}

// A SandboxRecord is what the agent's fences, or the oracle's, were allowed. A limit that is zero is each task's own, or else the default.
type SandboxRecord struct {
	Limits limit.Limits `json:"limits"`
	Hosts  egress.Rules `json:"allowed_hosts,omitempty"`
	Env    []string     `json:"env,omitempty"`
	// EnvDigest covers the values that are no secrets.
	EnvDigest string `json:"env_digest,omitempty"`
}

// RecordSandbox returns what a run stores of a config.
func RecordSandbox(t sandbox.Config) SandboxRecord {
	return SandboxRecord{t.Limits, t.Hosts, t.Env.Names(), t.Env.Digest()}
}

// A TaskRecord identifies a task.
type TaskRecord struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Images are the digests of the images that the task runs in.
	Images []string `json:"images,omitempty"`
	// RewardFiles has, for each step, the only reward file that counts, or "" if either does. It is empty if the task was
	// not checked.
	RewardFiles []string `json:"reward_files,omitempty"`
}

// Skipped is something that the operator named, and that a run leaves out.
type Skipped struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// A LearningRecord says what learn hooks were shown.
type LearningRecord struct {
	Episodes    bool   `json:"episodes"`
	Labels      bool   `json:"labels"`
	Tasks       int    `json:"tasks"`
	TasksDigest string `json:"tasks_digest"`
}

// A MemoryRecord is what a candidate learnt, or was given.
type MemoryRecord struct {
	Label  string `json:"label"`
	Digest string `json:"digest,omitempty"`
	// HeldOut has, for each half of the training tasks, the memory that was learnt from the other. Trials of that half
	// get it, so that none is scored on what it was taught. It is empty if the run has no such trial.
	HeldOut []string `json:"without,omitempty"`
	// Fault is set if the learn hook faulted. Each of the candidate's trials then has that fault.
	Fault *host.Fault `json:"fault,omitempty"`
}

// MemoryOf returns a candidate's memory, or nil if it has none so far.
func (r *Record) MemoryOf(label string) *MemoryRecord {
	if i := slices.IndexFunc(r.Memories, func(m MemoryRecord) bool { return m.Label == label }); i >= 0 {
		return &r.Memories[i]
	}
	return nil
}

// Planned returns the number of trials in the whole matrix.
func (r *Record) Planned() int { return len(r.Candidates) * len(r.Tasks) * r.Reps }
