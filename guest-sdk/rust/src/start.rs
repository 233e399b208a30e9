use crate::{Event, ModelParams, Text, Tool, abi};

/// The start of an episode. What is decided here holds for all of it.
#[derive(Debug)]
pub struct Start {
    pub event: Event,
    /// The task, as the agent will get it.
    pub instruction: Text,
    /// The kind of agent, such as "builtin".
    pub agent: Text,
    /// The agent's own tools, as far as they are known.
    pub tools: Vec<Text>,
    /// Whether the agent can call a harness's tools.
    pub can_define_tools: bool,
    /// The aliases that the operator set up for [`ModelParams`].
    pub models: Vec<Text>,
    /// Where the workspace is, inside the fence.
    pub workdir: Text,
    /// What [`Harness::on_learn`](crate::Harness::on_learn) kept.
    pub memory: Text,
    /// The number of the attempt that this copy of the harness serves, and 0 in the episode itself.
    pub attempt: u32,
    /// That attempt's [`AttemptCall::input`](crate::AttemptCall::input).
    pub attempt_input: Text,
    /// The most input tokens that the agent's model accepts, or 0 if that is not known.
    pub context_window: u64,

    has_before_tool: bool,
}

impl Start {
    pub(crate) fn new(event: Event, told: abi::Start, has_before_tool: bool) -> Self {
        Self {
            event,
            instruction: told.instruction,
            agent: told.agent,
            tools: told.tools,
            can_define_tools: told.can_define_tools,
            models: told.models,
            workdir: told.workdir,
            memory: told.memory,
            attempt: told.attempt,
            attempt_input: told.attempt_input,
            context_window: told.context_window,
            has_before_tool,
        }
    }

    fn decide(&mut self) -> &mut abi::StartDecision {
        self.event.decision.start.get_or_insert_default()
    }

    /// Adds a paragraph to the system prompt.
    pub fn append_system(&mut self, text: impl Into<Text>) {
        self.decide().append_system.push_paragraph(&text.into());
    }

    /// Replaces the agent's own system prompt. What was appended stays.
    pub fn replace_system(&mut self, text: impl Into<Text>) {
        self.decide().system = Some(text.into());
    }

    /// Adds a paragraph to the task's instruction.
    pub fn append_task(&mut self, text: impl Into<Text>) {
        let text = text.into();
        self.decide().append_task.push_paragraph(&text);
        self.instruction.push_paragraph(&text);
    }

    /// Replaces the task's instruction, with all that was appended to it.
    pub fn replace_task(&mut self, text: impl Into<Text>) {
        self.instruction = text.into();
        self.decide().task = Some(self.instruction.clone());
        self.decide().append_task = Text::default();
    }

    /// Offers the model a tool in this episode alone. A `before_tool` hook must answer its calls.
    #[track_caller]
    pub fn define_tool(&mut self, tool: Tool) {
        assert!(
            self.has_before_tool,
            "a tool defined at start is answered in before_tool, so add that hook to the harness"
        );
        self.decide().tools.push(tool);
    }

    /// Keeps a tool from the model.
    pub fn hide_tool(&mut self, name: impl Into<Text>) {
        self.decide().hide_tools.push(name.into());
    }

    /// Changes how the agent's model is called.
    pub fn set_params(&mut self, params: ModelParams) {
        self.decide().params.get_or_insert_default().update(params);
    }
}
