"""The conformance guest. Each SDK has one that behaves like this, and conformance_test.go holds them all to it."""

import random

from cavesson import harness

harness.name("conformance")
harness.needs("exec", "model", "attempt", "files", "agent")

PICTURE = harness.Image("image/png", b"\x89\x00")
calls = 0
instruction = ""


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def flag(value: bool) -> str:
    return "true" if value else "false"


def note(event: harness.Event) -> None:
    global calls
    calls += 1
    left = f"{event.left.model_calls} {event.left.tokens} {milliseconds(event.left.seconds)}"
    event.note(
        f"call {calls} turn {event.turn} at {milliseconds(event.elapsed)} left {left} "
        f"seed {event.seed} in {event.conversation}"
    )


@harness.tool(schema={"type": "object"})
def echo(call: harness.ToolCall, **_: object) -> str:
    """Echoes."""
    return call.raw_arguments


def late(call: harness.ToolCall) -> str:
    return "late " + call.id


def extra() -> str:
    """For now."""
    return "extra"


@harness.on_start
def on_start(start: harness.Start) -> None:
    global instruction
    note(start)
    start.note(f"memory {start.memory}; attempt {start.attempt} {start.attempt_input}; window {start.context_window}")
    instruction = start.instruction
    start.replace_system(start.agent)
    start.append_system("one")
    start.append_system("two")
    start.replace_task("task")
    start.append_task(",".join(start.models))
    start.hide_tool(start.tools[0])
    start.define_tool(late)
    start.set_params(temperature=0.5, max_output_tokens=100)


@harness.before_model
def before_model(request: harness.ModelRequest) -> None:
    note(request)
    match request.messages[-1].text:
        case "append":
            request.append("appended")
            request.set_params(model="small", effort="high")
        case "replace":
            request.replace(0, 2, [harness.user("summary")])
        case "once":
            request.note(f"window {request.context_window}")
            request.append_once("first")
            request.append_once(harness.user("second", images=[PICTURE]))
            request.append_system("one")
            request.replace_system("system")
            request.append_system("two")
            request.set_tools(["bash", echo, extra])
        case "no tools":
            request.replace_system("")
            request.set_tools([])
    texts = ",".join(message.text for message in request.messages)
    request.note(f"{texts}; {len(request.new)} new; tokens {request.tokens_used} {request.context_tokens}")


@harness.after_model
def after_model(reply: harness.ModelReply) -> None:
    note(reply)
    if reply.error and reply.error.kind == "too_long":
        reply.retry()
    elif reply.finish == "length":
        tokens = f"{reply.input_tokens} {reply.output_tokens}"
        reply.retry(f"shorter than {reply.text}, {len(reply.tool_calls)} calls, {tokens}")
    elif reply.text == "edit":
        reply.replace_text("edited")
        reply.replace_tool_calls([reply.tool_calls[1], harness.shell_call("ls"), harness.tool_call("echo", {"a": 1})])
        reply.note(f"{reply.text}, {len(reply.tool_calls)} calls")
    elif reply.text == "strip":
        reply.replace_text("")
        reply.replace_tool_calls([])
    elif reply.text == "edit and retry":
        reply.replace_text("discarded")
        reply.retry("again")
        reply.replace_tool_calls([])


@harness.before_tool
def before_tool(call: harness.ToolCall) -> None:
    match call.command:
        case "deny":
            call.deny("no")
        case "rewrite":
            call.rewrite("rewritten")
        case "arguments":
            call.rewrite_arguments({"a": 1})
        case "attempt":
            attempt(call)
        case "adopt and end":
            call.adopt(harness.attempt())
            call.end("mine")
        case "install":
            harness.write_file("bin/tool", "#!/bin/sh", executable=True)
        case "random":
            call.answer(str(random.getrandbits(64)))
        case "print":
            print("printed")
        case "panic":
            raise RuntimeError("on purpose")


@harness.before_tool
def use_effects(call: harness.ToolCall) -> None:
    try:
        match call.command:
            case "exec":
                ran = harness.exec("cat", stdin="in", timeout=2)
                call.answer(f"{ran.output} {ran.exit_code} {flag(ran.timed_out)} {flag(ran.truncated)}")
            case "model":
                call.answer(harness.ask("look", images=[PICTURE]))
            case "copy":
                content = harness.read_file("from")
                harness.write_file("/to", content)
                call.answer(f"{len(content)} bytes")
            case "no path":
                harness.read_file("")
            case "agent":
                done = harness.agent(
                    "look", system="be brief", tools=["bash", echo], model="small", max_model_calls=5, timeout=3
                )
                call.answer(f"{done.text}, by {done.ended_by} after {done.model_calls}")
            case "plain agent":
                harness.agent("look")
            case "no task":
                harness.agent(" ")
            case "loop":
                call.answer(loop())
    except FileNotFoundError as error:
        call.answer(f"not found: {error}")
    except harness.EffectError as error:
        prefix = "budget: " if call.command == "model" and error.kind == "budget" else ""
        call.answer("invalid" if error.kind == "invalid" else prefix + error.message)


def loop() -> str:
    """Answer each tool call with its own arguments, until the model is done."""
    messages = [harness.user("add")]
    while (reply := harness.call_model(messages, tools=[harness.Tool(lambda: "", name="sum")])).finish != "done":
        results = [harness.Result(call.id, call.raw_arguments) for call in reply.tool_calls]
        messages += [reply.message, harness.user(results=results) if results else harness.user("go on")]
    return reply.text


def attempt(event: harness.Event) -> None:
    try:
        made = harness.attempt(
            append_task="again",
            input="input",
            start_from=1,
            max_model_calls=5,
            timeout=3,
            check="make",
            check_stdin="in",
            check_timeout=2,
        )
    except harness.EffectError as error:
        event.note(str(error))
        return
    event.note(f"{made.ended_by} after {made.model_calls}")
    for file in made.files:
        event.note(f"{file.path} {flag(file.deleted)} {file.size} {file.content}")
    if made.check:
        event.note(f"check {made.check.output} {made.check.exit_code}")
    event.adopt(made)


@harness.after_tool
def after_tool(result: harness.ToolResult) -> None:
    note(result)
    if result.exit_code != 0:
        result.append(f"{result.command} gave {result.exit_code} in {milliseconds(result.duration)}")
    else:
        result.replace(result.output[1:])


@harness.on_stop
async def on_stop(stop: harness.Stop) -> None:
    note(stop)
    if stop.refused == 0:
        stop.continue_with(instruction)
    else:
        stop.end(stop.final_text + "!")


@harness.on_learn
def on_learn(learn: harness.Learn) -> None:
    note(learn)
    for example in learn.examples:
        if example.instruction == "forget":
            learn.keep("")
            continue
        told = ",".join(example.labels)
        if episode := example.episode:
            notes = ",".join(episode.notes)
            told = f"{episode.messages[0].text} {episode.final_text} {episode.reward:g} {notes} {episode.ended_by}"
        learn.note(f"{example.instruction}: {told}")
        learn.keep(learn.memory + example.instruction)
    learn.note(f"{len(learn.memory.encode(errors='surrogateescape'))} of {learn.max_memory_bytes} bytes")
