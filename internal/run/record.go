package run

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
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
	// Learning is nil unless the operator asked for it. Memories grows as they are settled, before the first trial.
	Learning *LearningRecord `json:"learning,omitempty"`
	Memories []MemoryRecord  `json:"memories,omitempty"`
	Reps     int             `json:"reps"`
	Seed     uint64          `json:"seed,string"`
	Grant    []abi.Effect    `json:"grant"`
	// Race says that candidates which fell behind were dropped, so their means are partial.
	Race         bool `json:"race"`
	ShareReplies bool `json:"share_replies"`
	// Modes are the weaker ones that the operator asked for.
	Modes    []string `json:"modes,omitempty"`
	Audited  []string `json:"audited_commands,omitempty"`
	Engine   string   `json:"engine"`
	Metering int      `json:"metering"`

	Cavesson    string      `json:"cavesson,omitempty"`
	AgentTerms  TermsRecord `json:"agent_terms"`
	OracleTerms TermsRecord `json:"oracle_terms"`

	MaxModelCalls int   `json:"max_model_calls"`
	MaxTokens     int64 `json:"max_tokens"`
	TimeoutMS     int64 `json:"timeout_ms,omitempty"`

	MaxEpisodeCost budget.USD `json:"max_episode_cost_usd,omitempty"`
	MaxCost        budget.USD `json:"max_cost_usd,omitempty"`
	MaxTrials      int        `json:"max_trials,omitempty"`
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
	// Memory is the digest of one that the operator gave.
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

// A TermsRecord is what one side's fences were allowed. A limit that is zero is each task's own, or else the default.
type TermsRecord struct {
	Limits limit.Limits `json:"limits"`
	Hosts  egress.Rules `json:"allowed_hosts,omitempty"`
	Env    []string     `json:"env,omitempty"`
	// EnvDigest covers the values that are no secrets.
	EnvDigest string `json:"env_digest,omitempty"`
}

func recordTerms(t sandbox.Config) TermsRecord {
	return TermsRecord{t.Limits, t.Hosts, t.Env.Names(), t.Env.Digest()}
}

// A TaskRecord identifies a task.
type TaskRecord struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Images are the digests of those that it runs in.
	Images []string `json:"images,omitempty"`
	// RewardFiles has, for each step, the only one that counts, or "" for either. It is empty if the task was not checked.
	RewardFiles []string `json:"reward_files,omitempty"`
}

func recordModel(alias string, m *model.Model) ModelRecord {
	return ModelRecord{alias, m.Ref, m.Scripted, m.Digest, m.Address(), m.Price}
}

func (p *Plan) record() Record {
	r := Record{
		Format: Format, CreatedAt: time.Now().UTC(), Skipped: p.Skipped, Modes: p.Modes.Names(), Audited: p.Audited, Race: p.Race, ShareReplies: p.ShareReplies,
		Learning: p.recordLearning(), Reps: p.Reps, Seed: p.Seed, Grant: append([]abi.Effect{}, p.Grant...),
		Engine: cmp.Or(p.Builder.Engine, "wazero"), Metering: host.MeteringVersion,
		Cavesson: p.receipt.Digests.Cavesson, AgentTerms: recordTerms(p.AgentTerms), OracleTerms: recordTerms(p.OracleTerms),
		MaxModelCalls: p.MaxModelCalls, MaxTokens: p.MaxTokens, TimeoutMS: p.Timeout.Milliseconds(),
		MaxEpisodeCost: p.MaxEpisodeCost, MaxCost: p.MaxCost, MaxTrials: p.MaxTrials,
	}
	for _, c := range p.candidates {
		r.Candidates = append(r.Candidates, c.Candidate)
	}
	for _, a := range p.Agents {
		a.Line = p.secrets.Redact(a.Line)
		r.Agents = append(r.Agents, AgentRecord{a, p.identityOf(a)})
	}
	for _, m := range p.Models {
		r.Models = append(r.Models, recordModel("", m))
	}
	for _, h := range p.harnesses {
		entry := HarnessRecord{Name: h.name, Digest: h.digest}
		if h.Harness != nil {
			entry.Toolchain, entry.Hooks, entry.Effects = h.Toolchain, h.Manifest().Hooks, h.Manifest().Effects
		}
		if h.memory != nil {
			entry.Memory = digest.Bytes([]byte(*h.memory))
		}
		r.Harnesses = append(r.Harnesses, entry)
	}
	for _, alias := range slices.Sorted(maps.Keys(p.Aliases)) {
		r.Aliases = append(r.Aliases, recordModel(alias, p.Aliases[alias]))
	}
	for _, t := range p.tasks {
		entry := TaskRecord{Name: t.Name, Digest: t.Digest, RewardFiles: p.rewardFiles[t]}
		if sites := p.sites[t]; sites != nil { // a dry run has none
			entry.Images = sites.Images()
		}
		r.Tasks = append(r.Tasks, entry)
	}
	return r
}
