package runfolder

import (
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/run/race"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
	"github.com/cavesson-dev/cavesson/internal/task"
)

const (
	// Bare is the path, the name and the digest that stand for running the agent with no harness.
	Bare = "none"
	// ScriptedNotice is the warning that is printed with every score from a scripted model.
	ScriptedNotice = "These scores come from a scripted model. They rank nothing."
	// MaxTrials is the most trials in a run. It is far above any real run, and only guards against a mistyped number.
	MaxTrials = 10_000_000
)

// Format is the version of the run folder.
const Format = 1

// A Record is the content of run.json: the plan, and the digests of all its inputs. It holds no secret.
type Record struct {
	Format    int       `json:"format"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	// Candidates are the combinations of harness, agent and model. Each has Reps trials of each task.
	Candidates []Candidate     `json:"candidates"`
	Harnesses  []HarnessRecord `json:"harnesses"`
	Agents     []AgentRecord   `json:"agents"`
	Models     []ModelRecord   `json:"models"`
	Aliases    []ModelRecord   `json:"aliases,omitempty"`
	Tasks      []TaskRecord    `json:"tasks"`
	Skipped    []Skipped       `json:"skipped,omitempty"`
	// Split is the value of --split. Release 1.0.0 did not write it.
	Split task.Split `json:"split,omitempty"`
	// Learning is nil without --learn. Memories gets an entry as each candidate's memory is made, before the first trial.
	Learning *LearningRecord `json:"learning,omitempty"`
	Memories []MemoryRecord  `json:"memories,omitempty"`
	Reps     int             `json:"reps"`
	Seed     uint64          `json:"seed,string"`
	Grant    []abi.Effect    `json:"grant"`
	// Race says that candidates which fell behind were dropped, so their means are partial.
	Race bool `json:"race"`
	// RaceRule is the rule that the race began with, which a resume keeps.
	RaceRule     race.Rule `json:"race_rule,omitempty"`
	ShareReplies bool      `json:"share_replies"`
	// Modes names the flags in use that weaken isolation or fidelity: task_network, host_environment and grade_in_place.
	Modes    []string `json:"modes,omitempty"`
	Audited  []string `json:"audited_commands,omitempty"`
	Engine   string   `json:"engine"`
	Metering int      `json:"metering"`

	Cavesson      string        `json:"cavesson,omitempty"`
	AgentSandbox  SandboxRecord `json:"agent_terms"`
	OracleSandbox SandboxRecord `json:"oracle_terms"`

	// TimeoutMultiplier is zero if the tasks' time limits were not scaled.
	TimeoutMultiplier float64 `json:"timeout_multiplier,omitempty"`

	budget.PerEpisode
	MaxCost   budget.USD `json:"max_cost_usd,omitempty"`
	MaxTrials int        `json:"max_trials,omitempty"`
}

// A Candidate is a harness on one agent and one model.
type Candidate struct {
	// Label is the candidate's unique name in the run. Its results have this label in their harness field.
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
	Memory    string `json:"memory_digest,omitempty"`
	Toolchain string `json:"toolchain,omitempty"`
	// Source is the digest of the files that the module was built from. Release 1.0.0 did not write it.
	Source  string       `json:"source_digest,omitempty"`
	Hooks   []abi.Hook   `json:"hooks,omitempty"`
	Effects []abi.Effect `json:"effects,omitempty"`
}

// An AgentRecord identifies an agent.
type AgentRecord struct {
	agent.Agent
	// Identity is a string that changes whenever the agent changes in a way that could alter a result.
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

// A SandboxRecord stores the settings of the agent's fences or the oracle's. A zero limit means the task's own, or else the default.
type SandboxRecord struct {
	Limits limit.Limits `json:"limits"`
	Hosts  egress.Rules `json:"allowed_hosts,omitempty"`
	Env    []string     `json:"env,omitempty"`
	// EnvDigest is a digest of the variables' values, leaving out secrets.
	EnvDigest string `json:"env_digest,omitempty"`
}

// RecordSandbox returns the part of a fence's configuration that run.json stores.
func RecordSandbox(t sandbox.Config) SandboxRecord {
	return SandboxRecord{t.Limits, t.Hosts, t.Env.Names(), t.Env.Digest()}
}

// A TaskRecord identifies a task.
type TaskRecord struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Images are the digests of the images that the task runs in.
	Images []string `json:"images,omitempty"`
	// RewardFiles names, for each step, the reward file that counts, or "" if either may. It is empty if the oracle was not checked.
	RewardFiles []string `json:"reward_files,omitempty"`
	// Grading says, for each step, where its tests run. It is empty if all run in a fresh fence, unless --grade-in-place overrides that.
	Grading task.Gradings `json:"grading,omitempty"`
	// Unprivileged says that its agent or its tests run as a user of the image other than root. Release 1.0.0 gave such a user root's
	// rights, and did not write this.
	Unprivileged bool `json:"unprivileged,omitempty"`
}

// Skipped is a task, or a pair of an agent and a model, that a run leaves out.
type Skipped struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// A LearningRecord says what the harnesses' learn hooks were shown of the training tasks.
type LearningRecord struct {
	Episodes    bool   `json:"episodes"`
	Labels      bool   `json:"labels"`
	Tasks       int    `json:"tasks"`
	TasksDigest string `json:"tasks_digest"`
}

// A MemoryRecord identifies the memory that a candidate's learn hook produced, or that --memory gave it.
type MemoryRecord struct {
	Label  string `json:"label"`
	Digest string `json:"digest,omitempty"`
	// HeldOut has, for each half of the training tasks, the digest of a memory learnt from the other half. A trial on a training task
	// uses it, so as not to be scored on what it was taught. It is empty if the run has no such trial.
	HeldOut []string `json:"without,omitempty"`
	// Usage is what learning it would have used with nothing shared. It is nil for a given memory, after a fault, and in runs of 1.0.0.
	Usage *budget.Usage `json:"usage,omitempty"`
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

// Planned returns the number of planned trials: candidates times tasks times repetitions.
func (r *Record) Planned() int { return len(r.Candidates) * len(r.Tasks) * r.Reps }
