//! Drives a harness under `cargo test`.
//!
//! The hooks run as native code, with no fence, no limits and no check of their decisions.
//! `cavesson check` runs the real module.

use std::cell::RefCell;
use std::rc::Rc;

use crate::abi::{self, Decision, EffectCall, EffectReply};
use crate::wire::Fields;
use crate::{Harness, Text, ToolKind};

type Effects = Rc<RefCell<dyn FnMut(EffectCall) -> EffectReply>>;

thread_local! {
    static EFFECTS: RefCell<Option<Effects>> = const { RefCell::new(None) };
}

pub(crate) fn effect(call: &[u8]) -> Vec<u8> {
    let answer = EFFECTS.with_borrow(Clone::clone);
    let answer = answer.expect("the harness used an effect; answer it with Episode::effects");
    let call = EffectCall::decode(call).expect("our own encoding");
    answer.borrow_mut()(call).encode()
}

/// One harness in one scripted episode.
pub struct Episode<S> {
    harness: Harness<S>,
    effects: Option<Effects>,
    refused: u32,
}

impl<S> Episode<S> {
    pub fn new(harness: Harness<S>) -> Self {
        Self {
            harness,
            effects: None,
            refused: 0,
        }
    }

    /// Sets what answers the harness's effects.
    pub fn effects(mut self, answer: impl FnMut(EffectCall) -> EffectReply + 'static) -> Self {
        self.effects = Some(Rc::new(RefCell::new(answer)));
        self
    }

    /// Returns the harness's state.
    pub fn state(&self) -> &S {
        &self.harness.state
    }

    /// Sends any event. Its hook is the one whose field is set.
    pub fn fire(&mut self, event: abi::Event) -> Decision {
        EFFECTS.set(self.effects.clone());
        self.harness.dispatch(event)
    }

    /// Fires `start`, as the built-in agent would.
    pub fn start(&mut self, instruction: impl Into<Text>) -> abi::StartDecision {
        let start = Some(abi::Start {
            instruction: instruction.into(),
            agent: "builtin".into(),
            tools: vec!["bash".into()],
            can_define_tools: true,
            workdir: "/app".into(),
            ..Default::default()
        });
        let event = abi::Event { start, ..blank() };
        self.fire(event).start.unwrap_or_default()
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
