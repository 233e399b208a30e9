use std::mem;
use std::ops::Range;

use crate::{Effort, Error, Event, Finish, Message, ModelParams, Role, Text, abi};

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

    pub(crate) history: Vec<Message>,
}

impl ModelRequest {
    pub(crate) fn new(event: Event, told: abi::BeforeModel, mut history: Vec<Message>) -> Self {
        history.truncate(history.len().saturating_sub(told.dropped as usize));
        history.extend_from_slice(&told.messages);
        Self {
            event,
            new: told.messages,
            tokens_used: told.tokens_used,
            context_tokens: told.context_tokens,
            history,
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
    pub fn retry(&mut self, message: impl Into<Text>) {
        let decision = self.event.decision.after_model.get_or_insert_default();
        let text = decision.retry.get_or_insert_default();
        text.push_paragraph(&message.into());
    }
}
