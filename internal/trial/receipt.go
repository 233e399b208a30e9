package trial

import (
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// The phases that follow an episode's own.
const (
	PhaseGrading = "grading"
	PhaseDone    = "done"
)

// A Receipt says what went into a trial and under what protection it ran. Every trial has one, however it ended.
type Receipt struct {
	// Phase is the last one that the trial entered.
	Phase   string  `json:"phase"`
	Digests Digests `json:"digests"`
	Probe   Probe   `json:"probe"`
	Agent   Side    `json:"agent"`
	Oracle  Side    `json:"oracle"`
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

// A Side is the agent's fence, or the oracle's.
type Side struct {
	// Policy is nil if the fence never started.
	Policy *fence.Policy `json:"policy"`
	Hosts  egress.Rules  `json:"allowed_hosts"`
	Env    []string      `json:"env"` // names only
}

func newSide(t sandbox.Config) Side {
	return Side{Hosts: append(egress.Rules{}, t.Hosts...), Env: append([]string{}, t.Env.Names()...)}
}
