use std::mem;
use std::ops::Range;

use crate::{Effort, Error, Event, Finish, Message, ModelParams, Role, Text, Tool, abi};

impl Message {
    /// Returns a message from the user.
    pub fn user(text: impl Into<Text>) -> Self {
        Self {
            role: Role::User,
            text: text.into(),
            ..Self::default()
        }
    }

    /// Returns a message from the model.
    pub fn assistant(text: impl Into<Text>) -> Self {
        Self {
            role: Role::Assistant,
            ..Self::user(text)
        }
    }

    /// Returns the message that answers the tool calls of the message before it.
    pub fn results(results: impl IntoIterator<Item = abi::ToolResult>) -> Self {
        Self {
            tool_results: Vec::from_iter(results),
            ..Self::user("")
        }
    }
}

impl ModelParams {
    pub(crate) fn update(&mut self, with: Self) {
        fn set<T: Default + PartialEq>(field: &mut T, value: T) {
            if value != T::default() {
                *field = value;
            }
        }
        set(&mut self.model, with.model);
        set(&mut self.effort, with.effort);
        set(&mut self.temperature, with.temperature);
        set(&mut self.max_output_tokens, with.max_output_tokens);
    }
}

/// A model call that the agent is about to make.
#[derive(Debug)]
pub struct ModelRequest {
    pub event: Event,
    /// The messages that have joined the history since the last call.
    pub new: Vec<Message>,
    /// The input and output tokens of the episode so far.
    pub tokens_used: u64,
    /// The input and output tokens of the last call: about the size of the context.
    pub context_tokens: u64,
    /// The most input tokens that the model accepts, or 0 if that is not known.
    pub context_window: u64,

    pub(crate) history: Vec<Message>,
    has_before_tool: bool,
}

impl ModelRequest {
    pub(crate) fn new(
        event: Event,
        told: abi::BeforeModel,
        mut history: Vec<Message>,
        has_before_tool: bool,
    ) -> Self {
        history.truncate(history.len().saturating_sub(told.dropped as usize));
        history.extend_from_slice(&told.messages);
        Self {
            event,
            new: told.messages,
            tokens_used: told.tokens_used,
            context_tokens: told.context_tokens,
            context_window: told.context_window,
            history,
            has_before_tool,
        }
    }

    fn decide(&mut self) -> &mut abi::BeforeModelDecision {
        self.event.decision.before_model.get_or_insert_default()
    }

    /// Returns the whole history, as the model will see it, without the system prompt.
    pub fn messages(&self) -> &[Message] {
        &self.history
    }

    /// Adds a message from the user. It stays in the history, and keeps the provider's prompt
    /// cache whole.
    pub fn append(&mut self, text: impl Into<Text>) {
        let message = Message::user(text);
        self.decide().append.push(message.clone());
        self.history.push(message);
    }

    /// Puts messages in place of a range of the history, for good. It may not part a tool call
    /// from its result, and it costs the provider's prompt cache from there on.
    #[track_caller]
    pub fn replace(&mut self, range: Range<usize>, with: impl IntoIterator<Item = Message>) {
        let len = self.history.len();
        assert!(
            range.start <= range.end && range.end <= len,
            "replace({range:?}) is outside a history of {len} messages"
        );
        // The host appends after it edits, so what was appended so far becomes an edit, to keep
        // the order.
        let appended = mem::take(&mut self.decide().append);
        if !appended.is_empty() {
            let end = len - appended.len();
            self.edit(end..end, appended);
        }
        let messages = Vec::from_iter(with);
        self.history.splice(range.clone(), messages.clone());
        self.edit(range, messages);
    }

    fn edit(&mut self, range: Range<usize>, messages: Vec<Message>) {
        let (from, to) = (range.start as u32, range.end as u32);
        let edit = abi::HistoryEdit { from, to, messages };
        self.decide().edits.push(edit);
    }

    /// Sends a message after the history, in this call only. It does not join the history.
    pub fn append_once(&mut self, message: Message) {
        self.decide().append_once.push(message);
    }

    /// Adds a paragraph to the system prompt, in this call only. It costs the provider's prompt
    /// cache, which [`ModelRequest::append_once`] does not.
    pub fn append_system(&mut self, text: impl Into<Text>) {
        self.decide().append_system.push_paragraph(&text.into());
    }

    /// Replaces the system prompt, in this call only. What [`ModelRequest::append_system`] added
    /// stays.
    pub fn replace_system(&mut self, text: impl Into<Text>) {
        self.decide().system = Some(text.into());
    }

    /// Replaces the list of tools, in this call only. With neither list, the model is offered none.
    ///
    /// `keep` names tools of the agent or of the harness, even hidden ones. `add` defines more,
    /// whose calls a `before_tool` hook must answer.
    #[track_caller]
    pub fn set_tools(&mut self, keep: &[&str], add: impl IntoIterator<Item = Tool>) {
        let add = Vec::from_iter(add);
        assert!(
            add.is_empty() || self.has_before_tool,
            "a tool added for one call is answered in before_tool, so add that hook to the harness"
        );
        let keep = Vec::from_iter(keep.iter().map(Text::from));
        self.decide().tools = Some(abi::ToolList { keep, add });
    }

    /// Changes how the model is called, for this call only.
    pub fn set_params(&mut self, params: ModelParams) {
        self.decide().params.get_or_insert_default().update(params);
    }

    /// Is short for [`ModelRequest::set_params`] with only an effort.
    pub fn set_effort(&mut self, effort: Effort) {
        self.set_params(ModelParams {
            effort,
            ..Default::default()
        });
    }
}

/// The outcome of a model call, which the agent has not seen yet.
#[derive(Debug)]
pub struct ModelReply {
    pub event: Event,
    pub text: Text,
    pub tool_calls: Vec<abi::ToolCall>,
    pub finish: Finish,
    /// Set if the provider rejected the request. Unless the hook retries, the agent gets it.
    pub error: Option<Error>,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl ModelReply {
    pub(crate) fn new(event: Event, told: abi::AfterModel) -> Self {
        let reply = told.reply.unwrap_or_default();
        Self {
            event,
            text: reply.text,
            tool_calls: reply.tool_calls,
            finish: told.finish,
            error: told.error,
            input_tokens: told.input_tokens,
            output_tokens: told.output_tokens,
        }
    }

    /// Keeps the reply from the agent and calls the model again, which fires `before_model` again
    /// too. Unless `message` is empty, the reply's text and then the message join the history.
    /// A retry discards any edits of the reply.
    pub fn retry(&mut self, message: impl Into<Text>) {
        let decision = self.decide();
        (decision.text, decision.tool_calls) = (None, None);
        let text = decision.retry.get_or_insert_default();
        text.push_paragraph(&message.into());
    }

    /// Gives the agent this in place of the reply's text. It never undoes a retry. If `error` is
    /// set there is no reply, and an edit is a fault.
    pub fn replace_text(&mut self, text: impl Into<Text>) {
        if self.decide().retry.is_none() {
            self.text = text.into();
            self.decide().text = Some(self.text.clone());
        }
    }

    /// Is like [`ModelReply::replace_text`] for the reply's tool calls. A call without an id is
    /// given one. See [`abi::ToolCall::shell`].
    pub fn replace_tool_calls(&mut self, calls: impl IntoIterator<Item = abi::ToolCall>) {
        if self.decide().retry.is_none() {
            self.tool_calls = Vec::from_iter(calls);
            let calls = self.tool_calls.clone();
            self.decide().tool_calls = Some(abi::ToolCallList { calls });
        }
    }

    fn decide(&mut self) -> &mut abi::AfterModelDecision {
        self.event.decision.after_model.get_or_insert_default()
    }
}
