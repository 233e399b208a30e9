// Package atif writes an episode in Harbor's Agent Trajectory Interchange Format. A step holds what the model saw,
// after the harness's edits, and its `extra` holds the original.
package atif

import (
	"encoding/json"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// File is the name of the trajectory file in a trial's folder.
const File = "trajectory.json"

// Version is the version of the format that Build writes.
const Version = "ATIF-v1.8"

// Info holds the facts about an episode that its trace lacks. Usage covers the whole episode.
type Info struct {
	Agent, Version, Model, SessionID string
	Usage                            budget.Usage
}

// A Trajectory is one conversation, ready for encoding/json. The main conversation's Others holds all the other conversations.
type Trajectory struct {
	SchemaVersion string        `json:"schema_version"`
	SessionID     string        `json:"session_id,omitempty"`
	TrajectoryID  string        `json:"trajectory_id"`
	Agent         Agent         `json:"agent"`
	Steps         []*Step       `json:"steps"`
	Notes         string        `json:"notes,omitempty"`
	FinalMetrics  *FinalMetrics `json:"final_metrics,omitempty"`
	Extra         Extra         `json:"extra,omitempty"`
	Others        []*Trajectory `json:"subagent_trajectories,omitempty"`
}

// Extra holds data for which the format has no field.
type Extra map[string]any

// Agent names the agent and the model that ran.
type Agent struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Model   string `json:"model_name,omitempty"`
	Extra   Extra  `json:"extra,omitempty"`
}

// A Step is one message. The fields from Model to Metrics are set only if its Source is "agent".
type Step struct {
	ID          int          `json:"step_id"`
	Source      string       `json:"source"`
	Message     string       `json:"message"`
	Model       string       `json:"model_name,omitempty"`
	Effort      string       `json:"reasoning_effort,omitempty"`
	ToolCalls   []ToolCall   `json:"tool_calls,omitempty"`
	Metrics     *Metrics     `json:"metrics,omitempty"`
	Observation *Observation `json:"observation,omitempty"`
	Copied      bool         `json:"is_copied_context,omitempty"`
	ModelCalls  *int         `json:"llm_call_count,omitempty"`
	Extra       Extra        `json:"extra,omitempty"`
}

// A ToolCall is a tool call in a step. Its Arguments are always a JSON object.
type ToolCall struct {
	ID        string          `json:"tool_call_id"`
	Name      string          `json:"function_name"`
	Arguments json.RawMessage `json:"arguments"`
	Extra     Extra           `json:"extra,omitempty"`
}

// An Observation holds a step's tool outputs, or the messages that a harness put into the history.
type Observation struct {
	Results []Result `json:"results"`
}

// A Result is a tool's output, or a message from a history edit. CallID is empty, or names a call in the same step.
type Result struct {
	CallID  string `json:"source_call_id,omitempty"`
	Content string `json:"content"`
	Extra   Extra  `json:"extra,omitempty"`
}

// Metrics counts the tokens of one model call. Prompt includes cached tokens.
type Metrics struct {
	Prompt     int64 `json:"prompt_tokens"`
	Completion int64 `json:"completion_tokens"`
}

// FinalMetrics holds the episode's totals. Cost is nil if it is unknown.
type FinalMetrics struct {
	Prompt     int64       `json:"total_prompt_tokens"`
	Completion int64       `json:"total_completion_tokens"`
	Cached     int64       `json:"total_cached_tokens"`
	Cost       *budget.USD `json:"total_cost_usd,omitempty"`
	Steps      int         `json:"total_steps"`
	Extra      Extra       `json:"extra,omitempty"`
}

func (x *Extra) setIf(when bool, key string, value any) {
	if !when {
		return
	}
	if *x == nil {
		*x = Extra{}
	}
	(*x)[key] = value
}
