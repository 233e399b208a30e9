//! What the conformance kit leaves out: how several functions and decisions combine.

use cavesson::testing::Episode;
use cavesson::{Effect, Error, Harness, Message, Tool, abi};

fn before_model(messages: Vec<Message>) -> abi::Event {
    abi::Event {
        before_model: Some(abi::BeforeModel {
            messages,
            ..Default::default()
        }),
        ..Default::default()
    }
}

#[test]
fn a_denial_is_final() {
    let harness = Harness::new(())
        .before_tool(|_, tool| tool.rewrite("rm"))
        .before_tool(|_, tool| {
            tool.deny(format!("no {}", tool.call.command));
            tool.rewrite("ls");
        })
        .before_tool(|_, tool| tool.answer("yes"))
        .tool(Tool::new("bash", "", ""), |_, tool| tool.answer("yes"));
    let want = abi::BeforeToolDecision {
        deny: Some("no rm".into()),
        ..Default::default()
    };
    assert_eq!(Episode::new(harness).shell("x"), want);
}

#[test]
fn a_replacement_drops_what_was_appended_before_it() {
    let harness = Harness::new(()).after_tool(|_, result| {
        result.append("lost");
        result.replace("new\n");
        result.append("one");
        result.append("two");
    });
    assert_eq!(Episode::new(harness).ran("x", "old", 0), "new\none\ntwo");
}

#[test]
fn an_append_keeps_its_place_before_a_later_edit() {
    let harness = Harness::new(()).before_model(|_, request| {
        request.append("b");
        request.replace(0..2, [Message::user("c")]);
        assert_eq!(request.messages(), [Message::user("c")]);
    });
    let decision = Episode::new(harness).fire(before_model(vec![Message::user("a")]));
    let decision = decision.before_model.unwrap();
    let ranges = Vec::from_iter(decision.edits.iter().map(|edit| edit.from..edit.to));
    assert_eq!((ranges, decision.append), (vec![1..1, 0..2], vec![]));
}

#[test]
#[should_panic(expected = "replace(0..1) is outside a history of 0 messages")]
fn an_edit_stays_inside_the_history() {
    let harness = Harness::new(()).before_model(|_, request| request.replace(0..1, []));
    Episode::new(harness).fire(before_model(vec![]));
}

#[test]
fn random_numbers_go_on_from_hook_to_hook() {
    let harness = Harness::new(vec![]).on_stop(|drawn, stop| drawn.push(stop.event.random()));
    let mut episode = Episode::new(harness);
    episode.stop("");
    episode.stop("");
    assert_ne!(episode.state()[0], episode.state()[1]);
}

fn asking() -> Harness {
    Harness::new(()).on_start(|_, start| {
        start.append_system(cavesson::ask("?").unwrap_or_else(|error| error.message));
    })
}

#[test]
fn an_effect_returns_its_error() {
    let mut episode = Episode::new(asking().needs(Effect::Model)).effects(|_| abi::EffectReply {
        error: Some(Error {
            message: "spent".into(),
            ..Default::default()
        }),
        ..Default::default()
    });
    assert_eq!(episode.start("task").append_system, "spent");
}

#[test]
#[should_panic(expected = "add .needs(Effect::Model)")]
fn an_effect_must_be_declared() {
    Episode::new(asking().needs(Effect::Exec)).start("task");
}

#[test]
#[should_panic(expected = "answered in before_tool")]
fn a_late_tool_needs_a_hook_to_answer_it() {
    let harness = Harness::new(()).on_start(|_, start| start.define_tool(Tool::new("t", "", "")));
    Episode::new(harness).start("task");
}

#[test]
fn a_later_function_sees_an_edited_reply() {
    let harness = Harness::new(())
        .after_model(|_, reply| reply.replace_text("a"))
        .after_model(|_, reply| reply.replace_text(format!("{}b", reply.text)));
    let decision = Episode::new(harness).after_model(Message::assistant("x"));
    assert_eq!(decision.text, Some("ab".into()));
}

#[test]
fn the_context_window_can_be_set() {
    let harness = Harness::new(())
        .before_model(|_, request| request.append_system(request.context_window.to_string()));
    let mut episode = Episode::new(harness).context_window(8000);
    assert_eq!(
        episode.before_model([Message::user("a")]).append_system,
        "8000"
    );
}

#[test]
fn a_sub_agent_cannot_run_sub_agents() {
    let episode = || {
        let harness = Harness::new(())
            .needs(Effect::Agent)
            .before_tool(|_, tool| {
                let refused = cavesson::run_agent(abi::AgentCall::new("look")).is_err();
                tool.answer(format!("{} {refused}", tool.event.sub_agent));
            });
        Episode::new(harness).effects(|_| abi::EffectReply::default())
    };
    assert_eq!(episode().shell("x").answer, Some("false false".into()));
    assert_eq!(
        episode().in_sub_agent().shell("x").answer,
        Some("true true".into())
    );
}
