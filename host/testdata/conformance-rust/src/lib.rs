//! The conformance guest in Rust. It behaves like the one in Go.

use cavesson::*;

mod revision2;

export!(harness);

#[derive(Default)]
struct State {
    calls: u32,
    instruction: Text,
}

fn harness() -> Harness<State> {
    let echo = Tool::new("echo", "Echoes.", r#"{"type":"object"}"#);
    Harness::new(State::default())
        .name("conformance")
        .needs(Effect::Exec)
        .needs(Effect::Model)
        .needs(Effect::Attempt)
        .needs(Effect::Files)
        .needs(Effect::Agent)
        .on_start(start)
        .before_model(before_model)
        .after_model(after_model)
        .before_tool(before_tool)
        .after_tool(after_tool)
        .on_stop(stop)
        .on_learn(learn)
        .tool(echo, |_, t| t.answer(t.call.arguments.clone()))
}

fn note(state: &mut State, e: &mut Event) {
    state.calls += 1;
    let (at, left) = (e.elapsed.as_millis(), e.left);
    let left = format!(
        "{} {} {}",
        left.model_calls,
        left.tokens,
        left.time.as_millis()
    );
    e.note(format!(
        "call {} turn {} at {at} left {left} seed {} in {}",
        state.calls, e.turn, e.seed, e.conversation
    ));
}

fn commas<'a>(texts: impl Iterator<Item = &'a Text>) -> String {
    Vec::from_iter(texts.map(Text::lossy)).join(",")
}

fn start(state: &mut State, s: &mut Start) {
    note(state, &mut s.event);
    s.event.note(format!(
        "memory {}; attempt {} {}; window {}",
        s.memory, s.attempt, s.attempt_input, s.context_window
    ));
    state.instruction = s.instruction.clone();
    s.replace_system(s.agent.clone());
    s.append_system("one");
    s.append_system("two");
    s.replace_task("task");
    s.append_task(commas(s.models.iter()));
    s.hide_tool(s.tools[0].clone());
    s.define_tool(Tool::new("late", "", ""));
    s.set_params(ModelParams {
        temperature: Some(0.5),
        max_output_tokens: 100,
        ..Default::default()
    });
}

fn before_model(state: &mut State, r: &mut ModelRequest) {
    note(state, &mut r.event);
    match &*r.messages().last().unwrap().text {
        b"append" => {
            r.append("appended");
            r.set_params(ModelParams {
                model: "small".into(),
                ..Default::default()
            });
            r.set_effort(Effort::High);
        }
        b"replace" => r.replace(0..2, [Message::user("summary")]),
        b"once" => revision2::once(r),
        b"no tools" => {
            r.replace_system("");
            r.set_tools(&[], []);
        }
        _ => {}
    }
    let texts = commas(r.messages().iter().map(|m| &m.text));
    r.event.note(format!(
        "{texts}; {} new; tokens {} {}",
        r.new.len(),
        r.tokens_used,
        r.context_tokens
    ));
}

fn after_model(state: &mut State, r: &mut ModelReply) {
    note(state, &mut r.event);
    if matches!(&r.error, Some(e) if e.kind == ErrorKind::TooLong) {
        r.retry("");
    } else if r.finish == Finish::Length {
        r.retry(format!(
            "shorter than {}, {} calls, {} {}",
            r.text,
            r.tool_calls.len(),
            r.input_tokens,
            r.output_tokens
        ));
    } else {
        revision2::edit(r);
    }
}

fn before_tool(_: &mut State, t: &mut ToolCall) {
    match &*t.call.command {
        _ if t.call.name == "late" => t.answer(format!("late {}", t.call.id)),
        b"deny" => t.deny("no"),
        b"rewrite" => t.rewrite("rewritten"),
        b"arguments" => t.rewrite_arguments(r#"{"a":1}"#),
        b"exec" => t.answer(cat()),
        b"model" => t.answer(look()),
        b"attempt" => try_again(&mut t.event),
        b"adopt and end" => {
            t.event.adopt(&attempt(AttemptCall::default()).unwrap());
            t.event.end("mine");
        }
        b"copy" => t.answer(revision2::copy().unwrap_or_else(revision2::describe)),
        b"install" => write_executable("bin/tool", "#!/bin/sh").unwrap(),
        b"no path" => t.answer(revision2::describe(read_file("").unwrap_err())),
        b"agent" => t.answer(revision2::agent(AgentCall {
            task: "look".into(),
            system: "be brief".into(),
            tools: vec!["bash".into(), "echo".into()],
            params: Some(ModelParams {
                model: "small".into(),
                ..Default::default()
            }),
            max_model_calls: 5,
            timeout_ms: 3000,
        })),
        b"plain agent" => t.answer(revision2::agent(AgentCall::new("look"))),
        b"no task" => t.answer(revision2::agent(AgentCall::new(" "))),
        b"loop" => t.answer(revision2::tool_loop()),
        b"random" => {
            let n = t.event.random();
            t.answer(n.to_string());
        }
        b"print" => log("printed"),
        b"panic" => panic!("on purpose"),
        _ => {}
    }
}

fn cat() -> String {
    let r = run(ExecCall {
        command: "cat".into(),
        stdin: "in".into(),
        timeout_ms: 2000,
    })
    .unwrap();
    format!(
        "{} {} {} {}",
        r.output, r.exit_code, r.timed_out, r.truncated
    )
}

fn look() -> Text {
    let mut message = Message::user("look");
    message.images.push(Image {
        media_type: "image/png".into(),
        data: vec![0x89, 0],
    });
    match call_model(ModelCall {
        messages: vec![message],
        ..Default::default()
    }) {
        Ok(reply) => reply.text,
        Err(e) if e.kind == ErrorKind::Budget => format!("budget: {e}").into(),
        Err(_) => Text::default(),
    }
}

fn after_tool(state: &mut State, r: &mut ToolResult) {
    note(state, &mut r.event);
    if r.exit_code == 0 {
        r.replace(r.output.slice(1..));
    } else {
        r.append(format!(
            "{} gave {} in {}",
            r.call.command,
            r.exit_code,
            r.duration.as_millis()
        ));
    }
}

fn stop(state: &mut State, s: &mut Stop) {
    note(state, &mut s.event);
    if s.refused == 0 {
        s.continue_with(&state.instruction);
    } else {
        s.event.end(format!("{}!", s.final_text));
    }
}

fn try_again(e: &mut Event) {
    let check = Some(ExecCall {
        command: "make".into(),
        stdin: "in".into(),
        timeout_ms: 2000,
    });
    let a = match attempt(AttemptCall {
        append_task: "again".into(),
        input: "input".into(),
        from: 1,
        max_model_calls: 5,
        timeout_ms: 3000,
        check,
    }) {
        Ok(a) => a,
        Err(error) => return e.note(error.message),
    };
    e.note(format!("{} after {}", a.ended_by, a.model_calls));
    for f in &a.files {
        e.note(format!("{} {} {} {}", f.path, f.deleted, f.size, f.content));
    }
    if let Some(check) = &a.check {
        e.note(format!("check {} {}", check.output, check.exit_code));
    }
    e.adopt(&a);
}

fn learn(state: &mut State, l: &mut Learn) {
    note(state, &mut l.event);
    for x in std::mem::take(&mut l.examples) {
        if x.instruction == "forget" {
            l.keep("");
            continue;
        }
        let told = match x.episode {
            Some(e) => format!(
                "{} {} {} {} {}",
                e.messages[0].text,
                e.final_text,
                e.reward,
                commas(e.notes.iter()),
                e.ended_by
            ),
            None => commas(x.labels.iter()),
        };
        l.event.note(format!("{}: {told}", x.instruction));
        l.keep([&*l.memory, &*x.instruction].concat());
    }
    l.event.note(format!(
        "{} of {} bytes",
        l.memory.len(),
        l.max_memory_bytes
    ));
}
