use std::collections::BTreeMap;

use crate::abi::{self, Hook};
use crate::{
    Effect, Event, Learn, ModelReply, ModelRequest, Start, Stop, Text, Tool, ToolCall, ToolResult,
    effect,
};

type Handler<S, T> = Box<dyn FnMut(&mut S, &mut T)>;

/// A harness: its state `S`, which each hook is given, and its hooks.
///
/// Several functions may be added for one hook. They run in order, and each sees what those
/// before it changed.
#[must_use]
pub struct Harness<S = ()> {
    pub(crate) state: S,
    pub(crate) manifest: abi::Manifest,
    on_start: Vec<Handler<S, Start>>,
    before_model: Vec<Handler<S, ModelRequest>>,
    after_model: Vec<Handler<S, ModelReply>>,
    before_tool: Vec<Handler<S, ToolCall>>,
    after_tool: Vec<Handler<S, ToolResult>>,
    on_stop: Vec<Handler<S, Stop>>,
    on_learn: Vec<Handler<S, Learn>>,
    answers: Vec<(Text, Handler<S, ToolCall>)>,
    /// Each conversation, since the host sends only what is new.
    histories: BTreeMap<Text, Vec<abi::Message>>,
    draws: u64,
}

impl<S> Harness<S> {
    /// Returns a harness with no hooks. Pass `()` if it keeps no state.
    pub fn new(state: S) -> Self {
        Self {
            state,
            manifest: abi::Manifest {
                revision: abi::REVISION,
                ..Default::default()
            },
            on_start: Vec::new(),
            before_model: Vec::new(),
            after_model: Vec::new(),
            before_tool: Vec::new(),
            after_tool: Vec::new(),
            on_stop: Vec::new(),
            on_learn: Vec::new(),
            answers: Vec::new(),
            histories: BTreeMap::new(),
            draws: 0,
        }
    }

    /// Sets what the module calls itself. Runs name a harness after its file or folder all the same.
    pub fn name(mut self, name: impl Into<Text>) -> Self {
        self.manifest.name = name.into();
        self
    }

    /// Declares an effect that the harness uses. The operator must grant it, with `--grant`.
    pub fn needs(mut self, effect: Effect) -> Self {
        declare(&mut self.manifest.effects, effect);
        self
    }

    /// Runs `f` once, before the agent starts.
    pub fn on_start(mut self, f: impl FnMut(&mut S, &mut Start) + 'static) -> Self {
        self.on_start.push(Box::new(f));
        self.hook(Hook::Start)
    }

    /// Runs `f` before each of the agent's model calls.
    pub fn before_model(mut self, f: impl FnMut(&mut S, &mut ModelRequest) + 'static) -> Self {
        self.before_model.push(Box::new(f));
        self.hook(Hook::BeforeModel)
    }

    /// Runs `f` after each of the agent's model calls, before the agent sees the reply.
    pub fn after_model(mut self, f: impl FnMut(&mut S, &mut ModelReply) + 'static) -> Self {
        self.after_model.push(Box::new(f));
        self.hook(Hook::AfterModel)
    }

    /// Runs `f` before each tool call, unless an earlier function has denied or answered it.
    pub fn before_tool(mut self, f: impl FnMut(&mut S, &mut ToolCall) + 'static) -> Self {
        self.before_tool.push(Box::new(f));
        self.hook(Hook::BeforeTool)
    }

    /// Runs `f` after each tool call that the agent ran: not one that was denied or answered.
    pub fn after_tool(mut self, f: impl FnMut(&mut S, &mut ToolResult) + 'static) -> Self {
        self.after_tool.push(Box::new(f));
        self.hook(Hook::AfterTool)
    }

    /// Runs `f` when the agent wants to finish.
    pub fn on_stop(mut self, f: impl FnMut(&mut S, &mut Stop) + 'static) -> Self {
        self.on_stop.push(Box::new(f));
        self.hook(Hook::Stop)
    }

    /// Runs `f` on each batch of training tasks, before a run's trials. Each batch gets a fresh
    /// copy of the state, so only [`Learn::memory`] carries over.
    pub fn on_learn(mut self, f: impl FnMut(&mut S, &mut Learn) + 'static) -> Self {
        self.on_learn.push(Box::new(f));
        self.hook(Hook::Learn)
    }

    /// Offers the model a tool. `answer` gets its calls, after any [`Harness::before_tool`] hooks,
    /// and must call [`ToolCall::answer`] or [`ToolCall::deny`].
    pub fn tool(mut self, tool: Tool, answer: impl FnMut(&mut S, &mut ToolCall) + 'static) -> Self {
        self.answers.push((tool.name.clone(), Box::new(answer)));
        self.manifest.tools.push(tool);
        self.hook(Hook::BeforeTool)
    }

    fn hook(mut self, hook: Hook) -> Self {
        declare(&mut self.manifest.hooks, hook);
        self
    }

    pub(crate) fn dispatch(&mut self, told: abi::Event) -> abi::Decision {
        let event = Event::new(&told, self.draws);
        let event = effect::allowing(self.manifest.effects.clone(), || self.fire(event, told));
        self.draws = event.draws;
        event.decision
    }

    fn fire(&mut self, event: Event, told: abi::Event) -> Event {
        let state = &mut self.state;
        let answers = self.manifest.hooks.contains(&Hook::BeforeTool);
        if let Some(told) = told.start {
            run(&mut self.on_start, state, Start::new(event, told, answers)).event
        } else if let Some(told) = told.before_model {
            let history = self
                .histories
                .entry(event.conversation.clone())
                .or_default();
            let request = ModelRequest::new(event, told, std::mem::take(history), answers);
            let request = run(&mut self.before_model, state, request);
            *history = request.history;
            request.event
        } else if let Some(told) = told.after_model {
            run(&mut self.after_model, state, ModelReply::new(event, told)).event
        } else if let Some(call) = told.before_tool {
            self.judge(ToolCall { event, call })
        } else if let Some(told) = told.after_tool {
            run(&mut self.after_tool, state, ToolResult::new(event, told)).event
        } else if let Some(told) = told.stop {
            run(&mut self.on_stop, state, Stop::new(event, told)).event
        } else if let Some(told) = told.learn {
            run(&mut self.on_learn, state, Learn::new(event, told)).event
        } else {
            event
        }
    }

    fn judge(&mut self, mut tool: ToolCall) -> Event {
        let own = self
            .answers
            .iter_mut()
            .find(|(name, _)| *name == tool.call.name);
        for f in self.before_tool.iter_mut().chain(own.map(|(_, f)| f)) {
            if !tool.settled() {
                f(&mut self.state, &mut tool);
            }
        }
        tool.event
    }
}

fn run<S, T>(handlers: &mut [Handler<S, T>], state: &mut S, mut told: T) -> T {
    for f in handlers {
        f(state, &mut told);
    }
    told
}

fn declare<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
