// Code generated from hooks.proto. DO NOT EDIT.

/// The revision of the ABI that this SDK speaks.
pub const REVISION: u32 = 2;

/// Hook is a point where a harness is called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Hook {
    #[default]
    Unspecified = 0,
    /// Once, before the agent starts.
    Start = 1,
    /// Before each of the agent's model calls.
    BeforeModel = 2,
    /// After each of the agent's model calls, before the agent sees the reply.
    AfterModel = 3,
    /// Before each tool call.
    BeforeTool = 4,
    /// After each tool call that the agent ran itself.
    AfterTool = 5,
    /// When the agent wants to finish.
    Stop = 6,
    /// Before a run's trials, for each batch of training tasks, on an instance of its own.
    Learn = 7,
}

/// Effect is work that the host does for a harness, if the harness declared it and the operator granted it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Effect {
    #[default]
    Unspecified = 0,
    /// Run a command inside the agent's fence.
    Exec = 1,
    /// Make a side call to a model.
    Model = 2,
    /// Run the agent in a copy of the workspace.
    Attempt = 3,
    /// Read and write files inside the agent's fence.
    Files = 4,
    /// Run a sub-agent in the episode's own workspace.
    Agent = 5,
}

/// Role is the author of a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Role {
    #[default]
    Unspecified = 0,
    /// The user. Tool results have this role too.
    User = 1,
    Assistant = 2,
    /// A system message in mid-conversation. The system prompt is not part of the history.
    System = 3,
}

/// ToolKind says what a tool does, whatever the agent calls it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ToolKind {
    #[default]
    Other = 0,
    Shell = 1,
    Read = 2,
    Edit = 3,
}

/// Effort is how hard a reasoning model should think. Levels may be added, so the numbers carry no order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Effort {
    /// Leave the setting as it is.
    #[default]
    Unspecified = 0,
    Low = 1,
    Medium = 2,
    High = 3,
}

/// Finish is why a model's reply ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Finish {
    #[default]
    Other = 0,
    /// The model had no more to say.
    Done = 1,
    /// The model waits for the results of its tool calls.
    ToolCalls = 2,
    /// The reply was cut at the limit on output tokens.
    Length = 3,
    /// The model or the provider declined to answer.
    Refused = 4,
}

/// ErrorKind says why a model call or an effect failed. An outage is not among them: it ends the trial.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ErrorKind {
    #[default]
    Other = 0,
    /// The request was rejected as malformed.
    Invalid = 1,
    /// The request does not fit the model's context, or the file is too large.
    TooLong = 2,
    /// The episode's budget is spent.
    Budget = 3,
    /// The file does not exist.
    NotFound = 4,
}

/// Manifest is what a module says about itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Manifest {
    /// The revision of this file that the module was built with. A host refuses one that is newer than its own.
    pub revision: u32,
    /// What the module calls itself. It may be empty; runs name a harness after its file.
    pub name: Text,
    /// The hooks to call. There must be at least one.
    pub hooks: Vec<Hook>,
    /// Tools to offer the model. The harness answers their calls in before_tool.
    pub tools: Vec<Tool>,
    /// The effects that the module may use.
    pub effects: Vec<Effect>,
}

/// Tool is a tool that a harness offers the model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tool {
    /// From 1 to 64 letters, digits, `_` and `-`.
    pub name: Text,
    pub description: Text,
    /// A JSON Schema of type "object". Empty means no arguments.
    pub schema: Text,
}

/// ToolCall is the model's request to use a tool.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolCall {
    pub id: Text,
    pub name: Text,
    /// JSON, as the model wrote it: it may not parse.
    pub arguments: Text,
    pub kind: ToolKind,
    /// The shell line of a shell tool.
    pub command: Text,
}

/// ToolResult is what the model is told of a tool call.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolResult {
    pub call_id: Text,
    pub output: Text,
    pub is_error: bool,
}

/// Image is a picture for the model effect.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Image {
    /// Such as "image/png".
    pub media_type: Text,
    pub data: Vec<u8>,
}

/// Message is one entry of a conversation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    pub role: Role,
    pub text: Text,
    pub tool_calls: Vec<ToolCall>,
    pub tool_results: Vec<ToolResult>,
    /// Only messages that a harness writes have images.
    pub images: Vec<Image>,
}

/// ModelParams changes how a model is called. A field that is not set changes nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelParams {
    /// One of the aliases in Start.models.
    pub model: Text,
    pub effort: Effort,
    pub temperature: Option<f64>,
    pub max_output_tokens: u32,
}

/// Error is a failed model call or effect.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: Text,
}

/// Budget is what an episode may still spend. The agent and the harness's effects share it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Budget {
    pub model_calls: u32,
    pub tokens: u64,
    pub time_ms: u64,
}

/// Event is what a hook is told. Of the fields from 16 on, only the one for its hook is set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Event {
    pub hook: Hook,
    /// The agent's model call that this event belongs to, from 1. It is 0 at start.
    pub turn: u32,
    /// The episode's time so far.
    pub elapsed_ms: u64,
    pub left: Option<Budget>,
    /// The same for every harness on one task and repetition of a run.
    pub seed: u64,
    /// "main", unless the agent holds several conversations.
    pub conversation: Text,
    /// The conversation is a sub-agent's. Only before_tool and after_tool fire for those.
    pub sub_agent: bool,
    pub start: Option<Start>,
    pub before_model: Option<BeforeModel>,
    pub after_model: Option<AfterModel>,
    pub before_tool: Option<ToolCall>,
    pub after_tool: Option<AfterTool>,
    pub stop: Option<Stop>,
    pub learn: Option<Learn>,
}

/// Start tells the task and what this agent supports.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Start {
    pub instruction: Text,
    /// The kind of agent, such as "builtin".
    pub agent: Text,
    /// The hooks that this agent fires.
    pub hooks: Vec<Hook>,
    /// The effects that the operator granted.
    pub effects: Vec<Effect>,
    /// The agent's own tools, as far as they are known.
    pub tools: Vec<Text>,
    /// Whether the agent can call a harness's tools.
    pub can_define_tools: bool,
    /// The model aliases that the operator set up.
    pub models: Vec<Text>,
    /// Where the workspace is, inside the fence.
    pub workdir: Text,
    /// What the learn hook kept. It never comes from this episode's own task.
    pub memory: Text,
    /// The number of the attempt that this instance serves, from 1. It is 0 in the episode itself.
    pub attempt: u32,
    /// The attempt's AttemptCall.input.
    pub attempt_input: Text,
    /// The most input tokens that the agent's model accepts, or 0 if that is not known.
    pub context_window: u64,
}

/// BeforeModel tells what the model is about to be sent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BeforeModel {
    /// What has joined this conversation since the last before_model, less the edits that the harness decided there.
    pub messages: Vec<Message>,
    /// Input and output tokens of the whole episode so far.
    pub tokens_used: u64,
    /// Input and output tokens of this conversation's last call: about the size of the context.
    pub context_tokens: u64,
    /// How many messages leave the end of the history before these join it. Some agents end each request with a message
    /// that the next one no longer has.
    pub dropped: u32,
    /// The most input tokens that the model about to be called accepts, or 0 if that is not known.
    pub context_window: u64,
}

/// AfterModel tells the model's reply, or why there is none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AfterModel {
    pub reply: Option<Message>,
    pub finish: Finish,
    pub error: Option<Error>,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

/// AfterTool tells what a tool did.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AfterTool {
    /// The call as it ran, after any rewrite.
    pub call: Option<ToolCall>,
    pub output: Text,
    pub exit_code: i32,
    pub duration_ms: u64,
}

/// Stop tells that the agent wants to finish.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stop {
    pub final_text: Text,
    /// The stops that the harness has refused so far.
    pub refused: u32,
}

/// Learn tells a batch of training tasks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Learn {
    pub examples: Vec<Example>,
    /// What was kept after the batch before. It starts empty.
    pub memory: Text,
    /// The size of the largest memory that may be kept.
    pub max_memory_bytes: u32,
}

/// Example is a training task.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Example {
    pub instruction: Text,
    /// The answers that its tests accept, if the operator released them.
    pub labels: Vec<Text>,
    /// How the agent fared under this harness with an empty memory, if the operator asked for that.
    pub episode: Option<Episode>,
}

/// Episode is a finished training episode.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Episode {
    /// The main conversation. A long one, and each long text in it, lacks its middle.
    pub messages: Vec<Message>,
    pub final_text: Text,
    pub reward: f64,
    /// The notes that the harness made.
    pub notes: Vec<Text>,
    /// As in a trial's result, such as "agent" or "time".
    pub ended_by: Text,
}

/// Decision is what a hook answers. An empty one changes nothing. Of the fields from 16 on, only the one for the
/// event's hook may be set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Decision {
    /// Lines for the trace. The model never sees them.
    pub notes: Vec<Text>,
    /// End the episode now, with this final text. The work so far is graded.
    pub end: Option<Text>,
    /// With end: have the workspace of the attempt with this number graded, in place of the episode's own.
    pub adopt: u32,
    pub start: Option<StartDecision>,
    pub before_model: Option<BeforeModelDecision>,
    pub after_model: Option<AfterModelDecision>,
    pub before_tool: Option<BeforeToolDecision>,
    pub after_tool: Option<AfterToolDecision>,
    pub stop: Option<StopDecision>,
    pub learn: Option<LearnDecision>,
}

/// StartDecision holds for the whole episode. An addition follows its replacement, after an empty line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StartDecision {
    /// Replaces the agent's system prompt.
    pub system: Option<Text>,
    pub append_system: Text,
    /// Replaces the task's instruction.
    pub task: Option<Text>,
    pub append_task: Text,
    /// Tools to offer beside those of the manifest.
    pub tools: Vec<Tool>,
    /// Names of tools to keep from the model.
    pub hide_tools: Vec<Text>,
    pub params: Option<ModelParams>,
}

/// HistoryEdit replaces the messages from index `from` up to, but not including, index `to`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HistoryEdit {
    pub from: u32,
    pub to: u32,
    pub messages: Vec<Message>,
}

/// BeforeModelDecision edits the conversation for good, or this call alone. It may not part a tool call from its result.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BeforeModelDecision {
    /// Applied in order, each to the outcome of the one before.
    pub edits: Vec<HistoryEdit>,
    /// Added at the end, after the edits.
    pub append: Vec<Message>,
    /// For this call only.
    pub params: Option<ModelParams>,
    /// Sent after the history, in this call only.
    pub append_once: Vec<Message>,
    /// Replaces the system prompt, in this call only.
    pub system: Option<Text>,
    /// Follows the system prompt, after an empty line, in this call only.
    pub append_system: Text,
    /// Replaces the list of tools, in this call only.
    pub tools: Option<ToolList>,
}

/// ToolList is the tools that one model call offers. An empty list offers none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolList {
    /// The names of the agent's tools and the harness's own to offer. They may be tools that start has hidden.
    pub keep: Vec<Text>,
    /// More tools. The harness answers their calls in before_tool.
    pub add: Vec<Tool>,
}

/// AfterModelDecision may edit a reply, or keep it from the agent. It cannot do both.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AfterModelDecision {
    /// Call the model again. Unless this is blank, the reply's text and then this, from the user, join the history.
    pub retry: Option<Text>,
    /// Replaces the reply's text.
    pub text: Option<Text>,
    /// Replaces the reply's tool calls.
    pub tool_calls: Option<ToolCallList>,
}

/// ToolCallList is the tool calls of an edited reply. It may be empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolCallList {
    /// A call without an id is given one. A shell call needs only its kind and its command.
    pub calls: Vec<ToolCall>,
}

/// BeforeToolDecision rewrites, denies or answers a call. At most one field may be set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BeforeToolDecision {
    /// Run this shell line instead.
    pub command: Option<Text>,
    /// Run the tool with this JSON object instead. Not for a shell tool, whose arguments differ between agents.
    pub arguments: Option<Text>,
    /// Do not run it, and tell the model this as an error.
    pub deny: Option<Text>,
    /// Do not run it, and tell the model this as its output.
    pub answer: Option<Text>,
}

/// AfterToolDecision edits what the model is told of a tool's output.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AfterToolDecision {
    pub output: Option<Text>,
    /// Follows the output, on a line of its own.
    pub append: Text,
}

/// StopDecision may refuse a stop.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StopDecision {
    /// Send the agent back to work with this message, which may not be empty.
    pub continue_with: Option<Text>,
}

/// LearnDecision may change the memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LearnDecision {
    /// Replaces it.
    pub memory: Option<Text>,
}

/// EffectCall asks the host for one effect. Exactly one field is set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EffectCall {
    pub exec: Option<ExecCall>,
    pub model: Option<ModelCall>,
    pub attempt: Option<AttemptCall>,
    pub read_file: Option<ReadFileCall>,
    pub write_file: Option<WriteFileCall>,
    pub agent: Option<AgentCall>,
}

/// EffectReply holds the effect's result, or an error. A file that was written has an empty reply.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EffectReply {
    pub exec: Option<ExecReply>,
    pub model: Option<ModelReply>,
    pub attempt: Option<AttemptReply>,
    pub read_file: Option<ReadFileReply>,
    pub agent: Option<AgentReply>,
    pub error: Option<Error>,
}

/// ExecCall runs a line of bash in the workspace, in a shell of its own.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ExecCall {
    pub command: Text,
    pub stdin: Text,
    /// 0 means 60 seconds. The episode's time left is the upper bound.
    pub timeout_ms: u64,
}

/// ExecReply is what a command did.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ExecReply {
    /// Standard output and error together.
    pub output: Text,
    pub exit_code: i32,
    pub timed_out: bool,
    /// The output passed 1 MiB, and its middle is left out.
    pub truncated: bool,
}

/// ModelCall is a side call. It fires no hook, and the agent never sees it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelCall {
    pub system: Text,
    pub messages: Vec<Message>,
    pub params: Option<ModelParams>,
    /// Tools to offer. Nothing runs their calls: the harness gets them, and may send their results in its next side call.
    pub tools: Vec<Tool>,
}

/// ModelReply is the answer to a side call.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelReply {
    pub text: Text,
    pub finish: Finish,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub tool_calls: Vec<ToolCall>,
}

/// ReadFileCall reads a whole file, with the agent's rights.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadFileCall {
    /// Relative to the workspace, or absolute.
    pub path: Text,
}

/// ReadFileReply is a file's bytes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadFileReply {
    pub content: Text,
}

/// WriteFileCall writes a whole file, with the agent's rights, and makes the folders that lead to it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WriteFileCall {
    /// Relative to the workspace, or absolute.
    pub path: Text,
    pub content: Text,
    /// Make the file executable. Without this, a file that exists keeps its mode.
    pub executable: bool,
}

/// AgentCall runs a sub-agent: the built-in agent, in the episode's own fence and workspace, with a conversation and a
/// shell of its own. A fresh instance of the harness gets its before_tool and after_tool, with Event.sub_agent set, and
/// cannot run sub-agents or make attempts itself. It spends the episode's budget.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentCall {
    pub task: Text,
    /// Empty means the built-in agent's own system prompt.
    pub system: Text,
    /// The names of the tools to offer, from the built-in agent's and the manifest's. Empty means the built-in agent's.
    pub tools: Vec<Text>,
    pub params: Option<ModelParams>,
    /// 0 means all that are left.
    pub max_model_calls: u32,
    /// At most, and by default, nine tenths of the time left.
    pub timeout_ms: u64,
}

/// AgentReply is how a sub-agent ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentReply {
    /// Its last reply's text.
    pub text: Text,
    /// As in a trial's result, such as "agent" or "time".
    pub ended_by: Text,
    pub model_calls: u32,
}

/// AttemptCall runs the agent in a copy of the workspace, in a fence of its own and under a fresh instance of the
/// harness, which cannot make attempts itself. It spends the episode's budget.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AttemptCall {
    /// Follows the task's instruction, after an empty line.
    pub append_task: Text,
    /// For the fresh instance's start hook. The agent does not see it.
    pub input: Text,
    /// The earlier attempt whose workspace is copied. 0 means the episode's own, as it is now.
    pub from: u32,
    /// 0 means all that are left.
    pub max_model_calls: u32,
    /// At most, and by default, nine tenths of the time left, so that the harness can still adopt the attempt.
    pub timeout_ms: u64,
    /// A command to run in the copy once the agent has ended. What it changes stays. It needs the exec effect.
    pub check: Option<ExecCall>,
}

/// AttemptReply is how an attempt went. No oracle has seen it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AttemptReply {
    /// From 1.
    pub number: u32,
    pub final_text: Text,
    /// As in a trial's result, such as "agent" or "time".
    pub ended_by: Text,
    /// The first 1,000 files that differ from the task's own.
    pub files: Vec<File>,
    /// Not set if there was no check, or if the fence had ended by then.
    pub check: Option<ExecReply>,
    pub model_calls: u32,
}

/// File is a file or link that was written or deleted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct File {
    /// Relative to the workspace, or absolute if it lies elsewhere in an image.
    pub path: Text,
    pub deleted: bool,
    pub size: u64,
    /// Its first 64 KiB, as long as all of them stay within 1 MiB.
    pub content: Text,
}
