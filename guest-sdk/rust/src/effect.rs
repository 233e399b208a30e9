use std::cell::RefCell;
use std::fmt;

use crate::abi::{EffectCall, EffectReply, ModelReply, ReadFileCall, WriteFileCall};
use crate::wire::Fields;
use crate::{
    AgentCall, AgentReply, AttemptCall, AttemptReply, Effect, Error, ExecCall, ExecReply, Message,
    ModelCall, Text, host,
};

/// Runs a line of bash in the workspace, inside the agent's fence, for at most a minute.
///
/// A command that fails or times out is a reply; the error is for one that could not be run.
#[track_caller]
pub fn exec(line: impl Into<Text>) -> Result<ExecReply, Error> {
    run(ExecCall {
        command: line.into(),
        ..Default::default()
    })
}

/// Is [`exec`] with standard input or another timeout.
#[track_caller]
pub fn run(command: ExecCall) -> Result<ExecReply, Error> {
    let call = EffectCall {
        exec: Some(command),
        ..Default::default()
    };
    Ok(perform(Effect::Exec, call)?.exec.unwrap_or_default())
}

/// Makes text one word of a shell line, whatever it holds.
pub fn quote(text: impl AsRef<[u8]>) -> Text {
    let parts = Vec::from_iter(text.as_ref().split(|&byte| byte == b'\''));
    [b"'", &parts.join(&br"'\''"[..])[..], b"'"].concat().into()
}

/// Makes a side call with one message, and returns the answer's text.
#[track_caller]
pub fn ask(prompt: impl Into<Text>) -> Result<Text, Error> {
    let call = ModelCall {
        messages: vec![Message::user(prompt)],
        ..Default::default()
    };
    Ok(call_model(call)?.text)
}

/// Makes a side call. It spends the episode's budget, fires no hook, and the agent never sees it.
///
/// Nothing runs the calls to its tools. To go on, add [`ModelReply::message`] and then
/// [`Message::results`] to the messages, and call again.
#[track_caller]
pub fn call_model(mut call: ModelCall) -> Result<ModelReply, Error> {
    call.params.get_or_insert_default(); // every SDK sends the same bytes
    let call = EffectCall {
        model: Some(call),
        ..Default::default()
    };
    Ok(perform(Effect::Model, call)?.model.unwrap_or_default())
}

impl ModelReply {
    /// Returns the answer as a message for the next side call. Providers refuse an empty message,
    /// so an answer with neither text nor tool calls gets the text "(no reply)".
    pub fn message(&self) -> Message {
        if self.text.lossy().trim().is_empty() && self.tool_calls.is_empty() {
            return Message::assistant("(no reply)");
        }
        Message {
            tool_calls: self.tool_calls.clone(),
            ..Message::assistant(&self.text)
        }
    }
}

/// Returns a whole file, read with the agent's rights. The path is relative to the workspace, or
/// absolute.
///
/// The error's kind is `NotFound` if there is no such file, and `TooLong` if it is too large.
#[track_caller]
pub fn read_file(path: impl Into<Text>) -> Result<Text, Error> {
    let call = EffectCall {
        read_file: Some(ReadFileCall { path: path.into() }),
        ..Default::default()
    };
    let reply = perform(Effect::Files, call)?;
    Ok(reply.read_file.unwrap_or_default().content)
}

/// Writes a whole file with the agent's rights, and makes the folders that lead to it. A file that
/// exists keeps its mode.
#[track_caller]
pub fn write_file(path: impl Into<Text>, content: impl Into<Text>) -> Result<(), Error> {
    write(path.into(), content.into(), false)
}

/// Is like [`write_file`], and also makes the file executable.
#[track_caller]
pub fn write_executable(path: impl Into<Text>, content: impl Into<Text>) -> Result<(), Error> {
    write(path.into(), content.into(), true)
}

#[track_caller]
fn write(path: Text, content: Text, executable: bool) -> Result<(), Error> {
    let call = EffectCall {
        write_file: Some(WriteFileCall {
            path,
            content,
            executable,
        }),
        ..Default::default()
    };
    perform(Effect::Files, call)?;
    Ok(())
}

impl AgentCall {
    /// Describes a sub-agent with this task, and the built-in agent's own prompt and tools.
    pub fn new(task: impl Into<Text>) -> Self {
        Self {
            task: task.into(),
            ..Self::default()
        }
    }
}

/// Runs the built-in agent in the episode's own workspace, on the episode's budget, with a
/// conversation and a shell of its own.
///
/// A fresh copy of the harness gets its tool hooks, with
/// [`Event::sub_agent`](crate::Event::sub_agent) set, and cannot run sub-agents or make attempts.
#[track_caller]
pub fn run_agent(mut call: AgentCall) -> Result<AgentReply, Error> {
    call.params.get_or_insert_default(); // every SDK sends the same bytes
    let call = EffectCall {
        agent: Some(call),
        ..Default::default()
    };
    Ok(perform(Effect::Agent, call)?.agent.unwrap_or_default())
}

/// Runs the agent in a copy of the workspace, on the episode's budget.
///
/// A fresh copy of the harness serves it, in which [`Start::attempt`](crate::Start::attempt) is
/// not 0 and this function fails. See [`Event::adopt`](crate::Event::adopt).
#[track_caller]
pub fn attempt(call: AttemptCall) -> Result<AttemptReply, Error> {
    let call = EffectCall {
        attempt: Some(call),
        ..Default::default()
    };
    Ok(perform(Effect::Attempt, call)?.attempt.unwrap_or_default())
}

thread_local! {
    /// The declared effects, while a hook runs.
    static ALLOWED: RefCell<Option<Vec<Effect>>> = const { RefCell::new(None) };
}

pub(crate) fn allowing<T>(effects: Vec<Effect>, hook: impl FnOnce() -> T) -> T {
    ALLOWED.set(Some(effects));
    let outcome = hook();
    ALLOWED.set(None);
    outcome
}

/// The host enforces the same rules, but cannot name the line that broke them.
#[track_caller]
fn perform(effect: Effect, call: EffectCall) -> Result<EffectReply, Error> {
    match ALLOWED.with_borrow(|allowed| allowed.as_ref().map(|list| list.contains(&effect))) {
        None => panic!("an effect was used outside a hook; move it into on_start"),
        Some(false) => {
            panic!("the effect is not declared; add .needs(Effect::{effect:?}) to the harness")
        }
        Some(true) => {}
    }
    let mut reply = EffectReply::decode(&host::effect(&call.encode())).expect("the host's reply");
    reply.error.take().map_or(Ok(reply), Err)
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.message.fmt(f)
    }
}

impl std::error::Error for Error {}
