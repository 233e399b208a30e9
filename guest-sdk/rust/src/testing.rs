//! Drives a harness under `cargo test`.
//!
//! The hooks run as native code, with no fence, no limits and no check of their decisions.
//! `cavesson check` runs the real module.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::abi::{self, Decision, EffectCall, EffectReply};
use crate::wire::Fields;
use crate::{Error, ErrorKind, Example, Harness, Message, Text, ToolKind};

type Effects = Rc<RefCell<dyn FnMut(EffectCall) -> EffectReply>>;

thread_local! {
    static EFFECTS: RefCell<Option<Effects>> = const { RefCell::new(None) };
    static ROLE: Cell<Role> = const { Cell::new(Role::Episode) };
}

/// What a copy of the harness is for.
#[derive(Clone, Copy)]
enum Role {
    Episode,
    Attempt,
    SubAgent,
    Learn,
}

/// Returns the error with which a run refuses an effect in this role.
fn refusal(call: &EffectCall) -> Option<Error> {
    let message = match ROLE.get() {
        Role::Learn if call.model.is_none() => {
            "learn has no workspace, so only the model effect works there"
        }
        Role::Attempt if call.attempt.is_some() => {
            "an attempt cannot make attempts; look at its number in the start hook"
        }
        Role::SubAgent if call.attempt.is_some() || call.agent.is_some() => {
            "a sub-agent's instance cannot run sub-agents or make attempts"
        }
        _ => return None,
    };
    Some(Error {
        kind: ErrorKind::Invalid,
        message: message.into(),
    })
}

pub(crate) fn effect(call: &[u8]) -> Vec<u8> {
    let call = EffectCall::decode(call).expect("our own encoding");
    if let error @ Some(_) = refusal(&call) {
        return EffectReply {
            error,
            ..Default::default()
        }
        .encode();
    }
    let answer = EFFECTS.with_borrow(Clone::clone);
    let answer = answer.expect("the harness used an effect; answer it with Episode::effects");
    answer.borrow_mut()(call).encode()
}

/// One harness in one scripted episode.
pub struct Episode<S> {
    harness: Harness<S>,
    effects: Option<Effects>,
    memory: Text,
    attempt: u32,
    attempt_input: Text,
    in_sub_agent: bool,
    context_window: u64,
    adopted: Option<u32>,
    refused: u32,
}

impl<S> Episode<S> {
    pub fn new(harness: Harness<S>) -> Self {
        Self {
            harness,
            effects: None,
            memory: Text::default(),
            attempt: 0,
            attempt_input: Text::default(),
            in_sub_agent: false,
            context_window: 200_000,
            adopted: None,
            refused: 0,
        }
    }

    /// Sets what answers the harness's effects.
    pub fn effects(mut self, answer: impl FnMut(EffectCall) -> EffectReply + 'static) -> Self {
        self.effects = Some(Rc::new(RefCell::new(answer)));
        self
    }

    /// Sets the memory that `start` and `learn` are told.
    pub fn memory(mut self, memory: impl Into<Text>) -> Self {
        self.memory = memory.into();
        self
    }

    /// Makes this the copy of the harness that serves an attempt. `number` counts from 1.
    pub fn in_attempt(mut self, number: u32, input: impl Into<Text>) -> Self {
        (self.attempt, self.attempt_input) = (number, input.into());
        self
    }

    /// Makes this the copy of the harness that serves a sub-agent of [`run_agent`](crate::run_agent).
    /// As in a run, it should get only the tool hooks, and no `start`.
    pub fn in_sub_agent(mut self) -> Self {
        self.in_sub_agent = true;
        self
    }

    /// Sets the size of the model's context that `start` and `before_model` are told.
    pub fn context_window(mut self, tokens: u64) -> Self {
        self.context_window = tokens;
        self
    }

    /// Returns the number of the attempt that the harness has adopted.
    pub fn adopted(&self) -> Option<u32> {
        self.adopted
    }

    /// Returns the harness's state.
    pub fn state(&self) -> &S {
        &self.harness.state
    }

    /// Sends any event. Its hook is the one whose field is set.
    pub fn fire(&mut self, event: abi::Event) -> Decision {
        let mut event = event;
        if self.in_sub_agent {
            (event.sub_agent, event.conversation) = (true, "harness-1".into());
        }
        EFFECTS.set(self.effects.clone());
        ROLE.set(match (&event.learn, self.attempt) {
            (Some(_), _) => Role::Learn,
            (None, _) if self.in_sub_agent => Role::SubAgent,
            (None, 0) => Role::Episode,
            (None, _) => Role::Attempt,
        });
        let decision = self.harness.dispatch(event);
        if decision.adopt != 0 {
            self.adopted = Some(decision.adopt);
        }
        decision
    }

    /// Fires `learn` on one batch, and returns the memory. As in a run, the harness is used up.
    pub fn learn(mut self, examples: impl IntoIterator<Item = Example>) -> Text {
        let learn = Some(abi::Learn {
            examples: Vec::from_iter(examples),
            memory: self.memory.clone(),
            max_memory_bytes: 1 << 20,
        });
        let decision = self.fire(abi::Event { learn, ..blank() }).learn;
        decision.and_then(|d| d.memory).unwrap_or(self.memory)
    }

    /// Fires `start`, as the built-in agent would.
    pub fn start(&mut self, instruction: impl Into<Text>) -> abi::StartDecision {
        let start = Some(abi::Start {
            instruction: instruction.into(),
            agent: "builtin".into(),
            tools: vec!["bash".into()],
            can_define_tools: true,
            workdir: "/app".into(),
            memory: self.memory.clone(),
            attempt: self.attempt,
            attempt_input: self.attempt_input.clone(),
            context_window: self.context_window,
            ..Default::default()
        });
        let event = abi::Event { start, ..blank() };
        self.fire(event).start.unwrap_or_default()
    }

    /// Fires `before_model` with the messages that have joined the history since the last call.
    pub fn before_model(
        &mut self,
        messages: impl IntoIterator<Item = Message>,
    ) -> abi::BeforeModelDecision {
        let before_model = Some(abi::BeforeModel {
            messages: Vec::from_iter(messages),
            context_window: self.context_window,
            ..Default::default()
        });
        let event = abi::Event {
            before_model,
            ..blank()
        };
        self.fire(event).before_model.unwrap_or_default()
    }

    /// Fires `after_model` on a reply.
    pub fn after_model(&mut self, reply: Message) -> abi::AfterModelDecision {
        let finish = if reply.tool_calls.is_empty() {
            abi::Finish::Done
        } else {
            abi::Finish::ToolCalls
        };
        let after_model = Some(abi::AfterModel {
            reply: Some(reply),
            finish,
            ..Default::default()
        });
        let event = abi::Event {
            after_model,
            ..blank()
        };
        self.fire(event).after_model.unwrap_or_default()
    }

    /// Fires `before_tool` on a shell line.
    pub fn shell(&mut self, command: impl Into<Text>) -> abi::BeforeToolDecision {
        let event = abi::Event {
            before_tool: Some(bash(command)),
            ..blank()
        };
        self.fire(event).before_tool.unwrap_or_default()
    }

    /// Fires `after_tool` on a shell line, and returns the output as the harness left it.
    pub fn ran(
        &mut self,
        command: impl Into<Text>,
        output: impl Into<Text>,
        exit_code: i32,
    ) -> Text {
        let output = output.into();
        let after_tool = Some(abi::AfterTool {
            call: Some(bash(command)),
            output: output.clone(),
            exit_code,
            ..Default::default()
        });
        let event = abi::Event {
            after_tool,
            ..blank()
        };
        let decision = self.fire(event).after_tool.unwrap_or_default();
        let mut output = decision.output.unwrap_or(output);
        output.push_line(&decision.append);
        output
    }

    /// Fires `stop`, and returns the message with which the harness refuses.
    pub fn stop(&mut self, final_text: impl Into<Text>) -> Option<Text> {
        let stop = Some(abi::Stop {
            final_text: final_text.into(),
            refused: self.refused,
        });
        let message = self
            .fire(abi::Event { stop, ..blank() })
            .stop?
            .continue_with?;
        self.refused += 1;
        Some(message)
    }
}

fn blank() -> abi::Event {
    abi::Event {
        left: Some(abi::Budget {
            model_calls: 200,
            tokens: 20_000_000,
            time_ms: 1_800_000,
        }),
        seed: 1,
        conversation: "main".into(),
        ..Default::default()
    }
}

fn bash(command: impl Into<Text>) -> abi::ToolCall {
    abi::ToolCall {
        name: "bash".into(),
        kind: ToolKind::Shell,
        command: command.into(),
        ..Default::default()
    }
}
