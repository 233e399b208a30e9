use std::time::Duration;

use crate::{Event, Text, Tool, ToolKind, abi};

impl Tool {
    /// Describes a tool. `schema` is a JSON Schema of type "object", or empty for no arguments.
    pub fn new(
        name: impl Into<Text>,
        description: impl Into<Text>,
        schema: impl Into<Text>,
    ) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            schema: schema.into(),
        }
    }
}

impl abi::ToolCall {
    /// Returns a call to the agent's shell, whatever its name, for
    /// [`ModelReply::replace_tool_calls`](crate::ModelReply::replace_tool_calls).
    pub fn shell(command: impl Into<Text>) -> Self {
        Self {
            kind: ToolKind::Shell,
            command: command.into(),
            ..Self::default()
        }
    }

    /// Returns the result that answers this call, for [`Message::results`](crate::Message::results).
    pub fn result(&self, output: impl Into<Text>) -> abi::ToolResult {
        abi::ToolResult {
            call_id: self.id.clone(),
            output: output.into(),
            is_error: false,
        }
    }
}

/// A tool call that has not run yet.
#[derive(Debug)]
pub struct ToolCall {
    pub event: Event,
    pub call: abi::ToolCall,
}

impl ToolCall {
    pub(crate) fn settled(&self) -> bool {
        let decision = self.event.decision.before_tool.as_ref();
        decision.is_some_and(|d| d.deny.is_some() || d.answer.is_some())
    }

    /// Only one field of the decision may be set, so each choice starts it afresh.
    fn decide(&mut self) -> &mut abi::BeforeToolDecision {
        self.event.decision.before_tool.insert(Default::default())
    }

    /// Keeps the call from running, and tells the model why, as an error.
    pub fn deny(&mut self, reason: impl Into<Text>) {
        self.decide().deny = Some(reason.into());
    }

    /// Keeps the call from running, and gives the model this as its output.
    pub fn answer(&mut self, output: impl Into<Text>) {
        self.decide().answer = Some(output.into());
    }

    /// Runs another shell line instead. It never undoes a denial or an answer.
    pub fn rewrite(&mut self, command: impl Into<Text>) {
        if !self.settled() {
            self.call.command = command.into();
            self.decide().command = Some(self.call.command.clone());
        }
    }

    /// Runs a tool that is not a shell with another JSON object. It never undoes a denial or an answer.
    pub fn rewrite_arguments(&mut self, arguments: impl Into<Text>) {
        if !self.settled() {
            self.call.arguments = arguments.into();
            self.decide().arguments = Some(self.call.arguments.clone());
        }
    }
}

/// A tool call that has run.
#[derive(Debug)]
pub struct ToolResult {
    pub event: Event,
    /// The call as it ran, after any rewrite.
    pub call: abi::ToolCall,
    /// What the model will be told.
    pub output: Text,
    pub exit_code: i32,
    pub duration: Duration,
}

impl ToolResult {
    pub(crate) fn new(event: Event, told: abi::AfterTool) -> Self {
        Self {
            event,
            call: told.call.unwrap_or_default(),
            output: told.output,
            exit_code: told.exit_code,
            duration: Duration::from_millis(told.duration_ms),
        }
    }

    /// Tells the model this in place of the output.
    pub fn replace(&mut self, output: impl Into<Text>) {
        self.output = output.into();
        let decision = self.event.decision.after_tool.insert(Default::default());
        decision.output = Some(self.output.clone());
    }

    /// Adds text after the output, on a line of its own.
    pub fn append(&mut self, text: impl Into<Text>) {
        let text = text.into();
        let decision = self.event.decision.after_tool.get_or_insert_default();
        decision.append.push_line(&text);
        self.output.push_line(&text);
    }
}
