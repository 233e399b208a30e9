// Code generated from hooks.proto. DO NOT EDIT.

package abi

// Hook is a point where a harness is called.
type Hook int32

// The values of [Hook].
const (
	HookUnspecified Hook = 0
	// Once, before the agent starts.
	HookStart Hook = 1
	// Before each of the agent's model calls.
	HookBeforeModel Hook = 2
	// After each of the agent's model calls, before the agent sees the reply.
	HookAfterModel Hook = 3
	// Before each tool call.
	HookBeforeTool Hook = 4
	// After each tool call that the agent ran itself.
	HookAfterTool Hook = 5
	// When the agent wants to finish.
	HookStop Hook = 6
	// Before a run's trials, for each batch of training tasks, on an instance of its own.
	HookLearn Hook = 7
)

var namesHook = []string{"unspecified", "start", "before_model", "after_model", "before_tool", "after_tool", "stop", "learn"}

// String returns v's name, or its number if it comes from a later revision.
func (v Hook) String() string { return enumName(namesHook, int32(v)) }

// MarshalText returns v's name.
func (v Hook) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText sets v from its name.
func (v *Hook) UnmarshalText(text []byte) error { return parseEnum(namesHook, text, (*int32)(v)) }

// Effect is work that the host does for a harness, if the harness declared it and the operator granted it.
type Effect int32

// The values of [Effect].
const (
	EffectUnspecified Effect = 0
	// Run a command inside the agent's fence.
	EffectExec Effect = 1
	// Make a side call to a model.
	EffectModel Effect = 2
	// Run the agent in a copy of the workspace.
	EffectAttempt Effect = 3
	// Read and write files inside the agent's fence.
	EffectFiles Effect = 4
	// Run a sub-agent in the episode's own workspace.
	EffectAgent Effect = 5
)

var namesEffect = []string{"unspecified", "exec", "model", "attempt", "files", "agent"}

// String returns v's name, or its number if it comes from a later revision.
func (v Effect) String() string { return enumName(namesEffect, int32(v)) }

// MarshalText returns v's name.
func (v Effect) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText sets v from its name.
func (v *Effect) UnmarshalText(text []byte) error { return parseEnum(namesEffect, text, (*int32)(v)) }

// Role is the author of a message.
type Role int32

// The values of [Role].
const (
	RoleUnspecified Role = 0
	// The user. Tool results have this role too.
	RoleUser      Role = 1
	RoleAssistant Role = 2
	// A system message in mid-conversation. The system prompt is not part of the history.
	RoleSystem Role = 3
)

var namesRole = []string{"unspecified", "user", "assistant", "system"}

// String returns v's name, or its number if it comes from a later revision.
func (v Role) String() string { return enumName(namesRole, int32(v)) }

// MarshalText returns v's name.
func (v Role) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText sets v from its name.
func (v *Role) UnmarshalText(text []byte) error { return parseEnum(namesRole, text, (*int32)(v)) }

// ToolKind says what a tool does, whatever the agent calls it.
type ToolKind int32

// The values of [ToolKind].
const (
	ToolKindOther ToolKind = 0
	ToolKindShell ToolKind = 1
	ToolKindRead  ToolKind = 2
	ToolKindEdit  ToolKind = 3
)

var namesToolKind = []string{"other", "shell", "read", "edit"}

// String returns v's name, or its number if it comes from a later revision.
func (v ToolKind) String() string { return enumName(namesToolKind, int32(v)) }

// MarshalText returns v's name.
func (v ToolKind) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText sets v from its name.
func (v *ToolKind) UnmarshalText(text []byte) error {
	return parseEnum(namesToolKind, text, (*int32)(v))
}

// Effort is how hard a reasoning model should think. Levels may be added, so the numbers carry no order.
type Effort int32

// The values of [Effort].
const (
	// Leave the setting as it is.
	EffortUnspecified Effort = 0
	EffortLow         Effort = 1
	EffortMedium      Effort = 2
	EffortHigh        Effort = 3
)

var namesEffort = []string{"unspecified", "low", "medium", "high"}

// String returns v's name, or its number if it comes from a later revision.
func (v Effort) String() string { return enumName(namesEffort, int32(v)) }

// MarshalText returns v's name.
func (v Effort) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText sets v from its name.
func (v *Effort) UnmarshalText(text []byte) error { return parseEnum(namesEffort, text, (*int32)(v)) }

// Finish is why a model's reply ended.
type Finish int32

// The values of [Finish].
const (
	FinishOther Finish = 0
	// The model had no more to say.
	FinishDone Finish = 1
	// The model waits for the results of its tool calls.
	FinishToolCalls Finish = 2
	// The reply was cut at the limit on output tokens.
	FinishLength Finish = 3
	// The model or the provider declined to answer.
	FinishRefused Finish = 4
)

var namesFinish = []string{"other", "done", "tool_calls", "length", "refused"}

// String returns v's name, or its number if it comes from a later revision.
func (v Finish) String() string { return enumName(namesFinish, int32(v)) }

// MarshalText returns v's name.
func (v Finish) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText sets v from its name.
func (v *Finish) UnmarshalText(text []byte) error { return parseEnum(namesFinish, text, (*int32)(v)) }

// ErrorKind says why a model call or an effect failed. An outage is not among them: it ends the trial.
type ErrorKind int32

// The values of [ErrorKind].
const (
	ErrorKindOther ErrorKind = 0
	// The request was rejected as malformed.
	ErrorKindInvalid ErrorKind = 1
	// The request does not fit the model's context, or the file is too large.
	ErrorKindTooLong ErrorKind = 2
	// The episode's budget is spent.
	ErrorKindBudget ErrorKind = 3
	// The file does not exist.
	ErrorKindNotFound ErrorKind = 4
)

var namesErrorKind = []string{"other", "invalid", "too_long", "budget", "not_found"}

// String returns v's name, or its number if it comes from a later revision.
func (v ErrorKind) String() string { return enumName(namesErrorKind, int32(v)) }

// MarshalText returns v's name.
func (v ErrorKind) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText sets v from its name.
func (v *ErrorKind) UnmarshalText(text []byte) error {
	return parseEnum(namesErrorKind, text, (*int32)(v))
}

// Manifest is what a module says about itself.
type Manifest struct {
	// The revision of this file that the module was built with. A host refuses one that is newer than its own.
	Revision uint32 `json:"revision,omitempty"`
	// What the module calls itself. It may be empty; runs name a harness after its file.
	Name string `json:"name,omitempty"`
	// The hooks to call. There must be at least one.
	Hooks []Hook `json:"hooks,omitempty"`
	// Tools to offer the model. The harness answers their calls in before_tool.
	Tools []Tool `json:"tools,omitempty"`
	// The effects that the module may use.
	Effects []Effect `json:"effects,omitempty"`
}

// Tool is a tool that a harness offers the model.
type Tool struct {
	// From 1 to 64 letters, digits, `_` and `-`.
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	// A JSON Schema of type "object". Empty means no arguments.
	Schema string `json:"schema,omitempty"`
}

// ToolCall is the model's request to use a tool.
type ToolCall struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
	// JSON, as the model wrote it: it may not parse.
	Arguments string   `json:"arguments,omitempty"`
	Kind      ToolKind `json:"kind,omitempty"`
	// The shell line of a shell tool.
	Command string `json:"command,omitempty"`
}

// ToolResult is what the model is told of a tool call.
type ToolResult struct {
	CallID  string `json:"call_id,omitempty"`
	Output  string `json:"output,omitempty"`
	IsError bool   `json:"is_error,omitempty"`
}

// Image is a picture for the model effect.
type Image struct {
	// Such as "image/png".
	MediaType string `json:"media_type,omitempty"`
	Data      []byte `json:"data,omitempty"`
}

// Message is one entry of a conversation.
type Message struct {
	Role        Role         `json:"role,omitempty"`
	Text        string       `json:"text,omitempty"`
	ToolCalls   []ToolCall   `json:"tool_calls,omitempty"`
	ToolResults []ToolResult `json:"tool_results,omitempty"`
	// Only messages that a harness writes have images.
	Images []Image `json:"images,omitempty"`
}

// ModelParams changes how a model is called. A field that is not set changes nothing.
type ModelParams struct {
	// One of the aliases in Start.models.
	Model           string   `json:"model,omitempty"`
	Effort          Effort   `json:"effort,omitempty"`
	Temperature     *float64 `json:"temperature,omitempty"`
	MaxOutputTokens uint32   `json:"max_output_tokens,omitempty"`
}

// Error is a failed model call or effect.
type Error struct {
	Kind    ErrorKind `json:"kind,omitempty"`
	Message string    `json:"message,omitempty"`
}

// Budget is what an episode may still spend. The agent and the harness's effects share it.
type Budget struct {
	ModelCalls uint32 `json:"model_calls,omitempty"`
	Tokens     uint64 `json:"tokens,omitempty"`
	TimeMS     uint64 `json:"time_ms,omitempty"`
}

// Event is what a hook is told. Of the fields from 16 on, only the one for its hook is set.
type Event struct {
	Hook Hook `json:"hook,omitempty"`
	// The agent's model call that this event belongs to, from 1. It is 0 at start.
	Turn uint32 `json:"turn,omitempty"`
	// The episode's time so far.
	ElapsedMS uint64  `json:"elapsed_ms,omitempty"`
	Left      *Budget `json:"left,omitempty"`
	// The same for every harness on one task and repetition of a run.
	Seed uint64 `json:"seed,omitempty"`
	// "main", unless the agent holds several conversations.
	Conversation string `json:"conversation,omitempty"`
	// The conversation is a sub-agent's. Only before_tool and after_tool fire for those.
	SubAgent    bool         `json:"sub_agent,omitempty"`
	Start       *Start       `json:"start,omitempty"`
	BeforeModel *BeforeModel `json:"before_model,omitempty"`
	AfterModel  *AfterModel  `json:"after_model,omitempty"`
	BeforeTool  *ToolCall    `json:"before_tool,omitempty"`
	AfterTool   *AfterTool   `json:"after_tool,omitempty"`
	Stop        *Stop        `json:"stop,omitempty"`
	Learn       *Learn       `json:"learn,omitempty"`
}

// Start tells the task and what this agent supports.
type Start struct {
	Instruction string `json:"instruction,omitempty"`
	// The kind of agent, such as "builtin".
	Agent string `json:"agent,omitempty"`
	// The hooks that this agent fires.
	Hooks []Hook `json:"hooks,omitempty"`
	// The effects that the operator granted.
	Effects []Effect `json:"effects,omitempty"`
	// The agent's own tools, as far as they are known.
	Tools []string `json:"tools,omitempty"`
	// Whether the agent can call a harness's tools.
	CanDefineTools bool `json:"can_define_tools,omitempty"`
	// The model aliases that the operator set up.
	Models []string `json:"models,omitempty"`
	// Where the workspace is, inside the fence.
	Workdir string `json:"workdir,omitempty"`
	// What the learn hook kept. It never comes from this episode's own task.
	Memory string `json:"memory,omitempty"`
	// The number of the attempt that this instance serves, from 1. It is 0 in the episode itself.
	Attempt uint32 `json:"attempt,omitempty"`
	// The attempt's AttemptCall.input.
	AttemptInput string `json:"attempt_input,omitempty"`
	// The most input tokens that the agent's model accepts, or 0 if that is not known.
	ContextWindow uint64 `json:"context_window,omitempty"`
}

// BeforeModel tells what the model is about to be sent.
type BeforeModel struct {
	// What has joined this conversation since the last before_model, less the edits that the harness decided there.
	Messages []Message `json:"messages,omitempty"`
	// Input and output tokens of the whole episode so far.
	TokensUsed uint64 `json:"tokens_used,omitempty"`
	// Input and output tokens of this conversation's last call: about the size of the context.
	ContextTokens uint64 `json:"context_tokens,omitempty"`
	// How many messages leave the end of the history before these join it. Some agents end each request with a message
	// that the next one no longer has.
	Dropped uint32 `json:"dropped,omitempty"`
	// The most input tokens that the model about to be called accepts, or 0 if that is not known.
	ContextWindow uint64 `json:"context_window,omitempty"`
}

// AfterModel tells the model's reply, or why there is none.
type AfterModel struct {
	Reply        *Message `json:"reply,omitempty"`
	Finish       Finish   `json:"finish,omitempty"`
	Error        *Error   `json:"error,omitempty"`
	InputTokens  uint64   `json:"input_tokens,omitempty"`
	OutputTokens uint64   `json:"output_tokens,omitempty"`
}

// AfterTool tells what a tool did.
type AfterTool struct {
	// The call as it ran, after any rewrite.
	Call       *ToolCall `json:"call,omitempty"`
	Output     string    `json:"output,omitempty"`
	ExitCode   int32     `json:"exit_code,omitempty"`
	DurationMS uint64    `json:"duration_ms,omitempty"`
}

// Stop tells that the agent wants to finish.
type Stop struct {
	FinalText string `json:"final_text,omitempty"`
	// The stops that the harness has refused so far.
	Refused uint32 `json:"refused,omitempty"`
}

// Learn tells a batch of training tasks.
type Learn struct {
	Examples []Example `json:"examples,omitempty"`
	// What was kept after the batch before. It starts empty.
	Memory string `json:"memory,omitempty"`
	// The size of the largest memory that may be kept.
	MaxMemoryBytes uint32 `json:"max_memory_bytes,omitempty"`
}

// Example is a training task.
type Example struct {
	Instruction string `json:"instruction,omitempty"`
	// The answers that its tests accept, if the operator released them.
	Labels []string `json:"labels,omitempty"`
	// How the agent fared under this harness with an empty memory, if the operator asked for that.
	Episode *Episode `json:"episode,omitempty"`
}

// Episode is a finished training episode.
type Episode struct {
	// The main conversation. A long one, and each long text in it, lacks its middle.
	Messages  []Message `json:"messages,omitempty"`
	FinalText string    `json:"final_text,omitempty"`
	Reward    float64   `json:"reward,omitempty"`
	// The notes that the harness made.
	Notes []string `json:"notes,omitempty"`
	// As in a trial's result, such as "agent" or "time".
	EndedBy string `json:"ended_by,omitempty"`
}

// Decision is what a hook answers. An empty one changes nothing. Of the fields from 16 on, only the one for the
// event's hook may be set.
type Decision struct {
	// Lines for the trace. The model never sees them.
	Notes []string `json:"notes,omitempty"`
	// End the episode now, with this final text. The work so far is graded.
	End *string `json:"end,omitempty"`
	// With end: have the workspace of the attempt with this number graded, in place of the episode's own.
	Adopt       uint32               `json:"adopt,omitempty"`
	Start       *StartDecision       `json:"start,omitempty"`
	BeforeModel *BeforeModelDecision `json:"before_model,omitempty"`
	AfterModel  *AfterModelDecision  `json:"after_model,omitempty"`
	BeforeTool  *BeforeToolDecision  `json:"before_tool,omitempty"`
	AfterTool   *AfterToolDecision   `json:"after_tool,omitempty"`
	Stop        *StopDecision        `json:"stop,omitempty"`
	Learn       *LearnDecision       `json:"learn,omitempty"`
}

// StartDecision holds for the whole episode. An addition follows its replacement, after an empty line.
type StartDecision struct {
	// Replaces the agent's system prompt.
	System       *string `json:"system,omitempty"`
	AppendSystem string  `json:"append_system,omitempty"`
	// Replaces the task's instruction.
	Task       *string `json:"task,omitempty"`
	AppendTask string  `json:"append_task,omitempty"`
	// Tools to offer beside those of the manifest.
	Tools []Tool `json:"tools,omitempty"`
	// Names of tools to keep from the model.
	HideTools []string     `json:"hide_tools,omitempty"`
	Params    *ModelParams `json:"params,omitempty"`
}

// HistoryEdit replaces the messages from index `from` up to, but not including, index `to`.
type HistoryEdit struct {
	From     uint32    `json:"from,omitempty"`
	To       uint32    `json:"to,omitempty"`
	Messages []Message `json:"messages,omitempty"`
}

// BeforeModelDecision edits the conversation for good, or this call alone. It may not part a tool call from its result.
type BeforeModelDecision struct {
	// Applied in order, each to the outcome of the one before.
	Edits []HistoryEdit `json:"edits,omitempty"`
	// Added at the end, after the edits.
	Append []Message `json:"append,omitempty"`
	// For this call only.
	Params *ModelParams `json:"params,omitempty"`
	// Sent after the history, in this call only.
	AppendOnce []Message `json:"append_once,omitempty"`
	// Replaces the system prompt, in this call only.
	System *string `json:"system,omitempty"`
	// Follows the system prompt, after an empty line, in this call only.
	AppendSystem string `json:"append_system,omitempty"`
	// Replaces the list of tools, in this call only.
	Tools *ToolList `json:"tools,omitempty"`
}

// ToolList is the tools that one model call offers. An empty list offers none.
type ToolList struct {
	// The names of the agent's tools and the harness's own to offer. They may be tools that start has hidden.
	Keep []string `json:"keep,omitempty"`
	// More tools. The harness answers their calls in before_tool.
	Add []Tool `json:"add,omitempty"`
}

// AfterModelDecision may edit a reply, or keep it from the agent. It cannot do both.
type AfterModelDecision struct {
	// Call the model again. Unless this is blank, the reply's text and then this, from the user, join the history.
	Retry *string `json:"retry,omitempty"`
	// Replaces the reply's text.
	Text *string `json:"text,omitempty"`
	// Replaces the reply's tool calls.
	ToolCalls *ToolCallList `json:"tool_calls,omitempty"`
}

// ToolCallList is the tool calls of an edited reply. It may be empty.
type ToolCallList struct {
	// A call without an id is given one. A shell call needs only its kind and its command.
	Calls []ToolCall `json:"calls,omitempty"`
}

// BeforeToolDecision rewrites, denies or answers a call. At most one field may be set.
type BeforeToolDecision struct {
	// Run this shell line instead.
	Command *string `json:"command,omitempty"`
	// Run the tool with this JSON object instead. Not for a shell tool, whose arguments differ between agents.
	Arguments *string `json:"arguments,omitempty"`
	// Do not run it, and tell the model this as an error.
	Deny *string `json:"deny,omitempty"`
	// Do not run it, and tell the model this as its output.
	Answer *string `json:"answer,omitempty"`
}

// AfterToolDecision edits what the model is told of a tool's output.
type AfterToolDecision struct {
	Output *string `json:"output,omitempty"`
	// Follows the output, on a line of its own.
	Append string `json:"append,omitempty"`
}

// StopDecision may refuse a stop.
type StopDecision struct {
	// Send the agent back to work with this message, which may not be empty.
	ContinueWith *string `json:"continue_with,omitempty"`
}

// LearnDecision may change the memory.
type LearnDecision struct {
	// Replaces it.
	Memory *string `json:"memory,omitempty"`
}

// EffectCall asks the host for one effect. Exactly one field is set.
type EffectCall struct {
	Exec      *ExecCall      `json:"exec,omitempty"`
	Model     *ModelCall     `json:"model,omitempty"`
	Attempt   *AttemptCall   `json:"attempt,omitempty"`
	ReadFile  *ReadFileCall  `json:"read_file,omitempty"`
	WriteFile *WriteFileCall `json:"write_file,omitempty"`
	Agent     *AgentCall     `json:"agent,omitempty"`
}

// EffectReply holds the effect's result, or an error. A file that was written has an empty reply.
type EffectReply struct {
	Exec     *ExecReply     `json:"exec,omitempty"`
	Model    *ModelReply    `json:"model,omitempty"`
	Attempt  *AttemptReply  `json:"attempt,omitempty"`
	ReadFile *ReadFileReply `json:"read_file,omitempty"`
	Agent    *AgentReply    `json:"agent,omitempty"`
	Error    *Error         `json:"error,omitempty"`
}

// ExecCall runs a line of bash in the workspace, in a shell of its own.
type ExecCall struct {
	Command string `json:"command,omitempty"`
	Stdin   string `json:"stdin,omitempty"`
	// 0 means 60 seconds. The episode's time left is the upper bound.
	TimeoutMS uint64 `json:"timeout_ms,omitempty"`
}

// ExecReply is what a command did.
type ExecReply struct {
	// Standard output and error together.
	Output   string `json:"output,omitempty"`
	ExitCode int32  `json:"exit_code,omitempty"`
	TimedOut bool   `json:"timed_out,omitempty"`
	// The output passed 1 MiB, and its middle is left out.
	Truncated bool `json:"truncated,omitempty"`
}

// ModelCall is a side call. It fires no hook, and the agent never sees it.
type ModelCall struct {
	System   string       `json:"system,omitempty"`
	Messages []Message    `json:"messages,omitempty"`
	Params   *ModelParams `json:"params,omitempty"`
	// Tools to offer. Nothing runs their calls: the harness gets them, and may send their results in its next side call.
	Tools []Tool `json:"tools,omitempty"`
}

// ModelReply is the answer to a side call.
type ModelReply struct {
	Text         string     `json:"text,omitempty"`
	Finish       Finish     `json:"finish,omitempty"`
	InputTokens  uint64     `json:"input_tokens,omitempty"`
	OutputTokens uint64     `json:"output_tokens,omitempty"`
	ToolCalls    []ToolCall `json:"tool_calls,omitempty"`
}

// ReadFileCall reads a whole file, with the agent's rights.
type ReadFileCall struct {
	// Relative to the workspace, or absolute.
	Path string `json:"path,omitempty"`
}

// ReadFileReply is a file's bytes.
type ReadFileReply struct {
	Content string `json:"content,omitempty"`
}

// WriteFileCall writes a whole file, with the agent's rights, and makes the folders that lead to it.
type WriteFileCall struct {
	// Relative to the workspace, or absolute.
	Path    string `json:"path,omitempty"`
	Content string `json:"content,omitempty"`
	// Make the file executable. Without this, a file that exists keeps its mode.
	Executable bool `json:"executable,omitempty"`
}

// AgentCall runs a sub-agent: the built-in agent, in the episode's own fence and workspace, with a conversation and a
// shell of its own. A fresh instance of the harness gets its before_tool and after_tool, with Event.sub_agent set, and
// cannot run sub-agents or make attempts itself. It spends the episode's budget.
type AgentCall struct {
	Task string `json:"task,omitempty"`
	// Empty means the built-in agent's own system prompt.
	System string `json:"system,omitempty"`
	// The names of the tools to offer, from the built-in agent's and the manifest's. Empty means the built-in agent's.
	Tools  []string     `json:"tools,omitempty"`
	Params *ModelParams `json:"params,omitempty"`
	// 0 means all that are left.
	MaxModelCalls uint32 `json:"max_model_calls,omitempty"`
	// At most, and by default, nine tenths of the time left.
	TimeoutMS uint64 `json:"timeout_ms,omitempty"`
}

// AgentReply is how a sub-agent ended.
type AgentReply struct {
	// Its last reply's text.
	Text string `json:"text,omitempty"`
	// As in a trial's result, such as "agent" or "time".
	EndedBy    string `json:"ended_by,omitempty"`
	ModelCalls uint32 `json:"model_calls,omitempty"`
}

// AttemptCall runs the agent in a copy of the workspace, in a fence of its own and under a fresh instance of the
// harness, which cannot make attempts itself. It spends the episode's budget.
type AttemptCall struct {
	// Follows the task's instruction, after an empty line.
	AppendTask string `json:"append_task,omitempty"`
	// For the fresh instance's start hook. The agent does not see it.
	Input string `json:"input,omitempty"`
	// The earlier attempt whose workspace is copied. 0 means the episode's own, as it is now.
	From uint32 `json:"from,omitempty"`
	// 0 means all that are left.
	MaxModelCalls uint32 `json:"max_model_calls,omitempty"`
	// At most, and by default, nine tenths of the time left, so that the harness can still adopt the attempt.
	TimeoutMS uint64 `json:"timeout_ms,omitempty"`
	// A command to run in the copy once the agent has ended. What it changes stays. It needs the exec effect.
	Check *ExecCall `json:"check,omitempty"`
}

// AttemptReply is how an attempt went. No oracle has seen it.
type AttemptReply struct {
	// From 1.
	Number    uint32 `json:"number,omitempty"`
	FinalText string `json:"final_text,omitempty"`
	// As in a trial's result, such as "agent" or "time".
	EndedBy string `json:"ended_by,omitempty"`
	// The first 1,000 files that differ from the task's own.
	Files []File `json:"files,omitempty"`
	// Not set if there was no check, or if the fence had ended by then.
	Check      *ExecReply `json:"check,omitempty"`
	ModelCalls uint32     `json:"model_calls,omitempty"`
}

// File is a file or link that was written or deleted.
type File struct {
	// Relative to the workspace, or absolute if it lies elsewhere in an image.
	Path    string `json:"path,omitempty"`
	Deleted bool   `json:"deleted,omitempty"`
	Size    uint64 `json:"size,omitempty"`
	// Its first 64 KiB, as long as all of them stay within 1 MiB.
	Content string `json:"content,omitempty"`
}
