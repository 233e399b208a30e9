//! What the ABI's second revision added.

use cavesson::*;

pub fn once(r: &mut ModelRequest) {
    r.event.note(format!("window {}", r.context_window));
    r.append_once(Message::user("first"));
    let mut second = Message::user("second");
    second.images.push(Image {
        media_type: "image/png".into(),
        data: vec![0x89, 0],
    });
    r.append_once(second);
    r.append_system("one");
    r.replace_system("system");
    r.append_system("two");
    r.set_tools(&["bash", "echo"], [Tool::new("extra", "For now.", "")]);
}

pub fn edit(r: &mut ModelReply) {
    match &*r.text {
        b"edit" => {
            let echo = abi::ToolCall {
                name: "echo".into(),
                arguments: r#"{"a":1}"#.into(),
                ..Default::default()
            };
            r.replace_text("edited");
            r.replace_tool_calls([r.tool_calls[1].clone(), abi::ToolCall::shell("ls"), echo]);
            let note = format!("{}, {} calls", r.text, r.tool_calls.len());
            r.event.note(note);
        }
        b"strip" => {
            r.replace_text("");
            r.replace_tool_calls([]);
        }
        b"edit and retry" => {
            r.replace_text("discarded");
            r.retry("again");
            r.replace_tool_calls([]);
        }
        _ => {}
    }
}

pub fn describe(error: Error) -> String {
    match error.kind {
        ErrorKind::NotFound => format!("not found: {error}"),
        ErrorKind::Invalid => "invalid".into(),
        _ => error.to_string(),
    }
}

pub fn copy() -> Result<String, Error> {
    let content = read_file("from")?;
    write_file("/to", &content)?;
    Ok(format!("{} bytes", content.len()))
}

pub fn agent(call: AgentCall) -> String {
    match run_agent(call) {
        Ok(r) => format!("{}, by {} after {}", r.text, r.ended_by, r.model_calls),
        Err(error) => describe(error),
    }
}

/// Answers each tool call with its own arguments, until the model is done.
pub fn tool_loop() -> Text {
    let mut call = ModelCall {
        messages: vec![Message::user("add")],
        tools: vec![Tool::new("sum", "", "")],
        ..Default::default()
    };
    loop {
        let reply = call_model(call.clone()).unwrap();
        if reply.finish == Finish::Done {
            return reply.text;
        }
        call.messages.push(reply.message());
        if reply.tool_calls.is_empty() {
            call.messages.push(Message::user("go on"));
            continue;
        }
        let results = reply.tool_calls.iter().map(|c| c.result(&c.arguments));
        call.messages.push(Message::results(results));
    }
}
