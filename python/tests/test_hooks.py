"""The hooks, the effects and the usual slips, in the guest. The conformance kit in host/ pins each decision's bytes."""

import pytest

from cavesson import harness
from cavesson.testing import Fault, Harness, bash, exchange, run_in, tool

# Each hook evaluates the Python that the test has put in the file "first", and its second handler that in "second".
PUPPET = """
harness.needs("exec", "files", "model", "attempt")
kept = []

def run(file, event):
    kept.append(event)
    try:
        code = harness.read_text(file)
    except FileNotFoundError:
        return None
    scope = {"harness": harness, "e": event, "kept": kept}
    exec(code, scope)
    return scope.get("returned")

for hook in "on_start before_model after_model before_tool after_tool on_stop".split():
    getattr(harness, hook)(lambda event: run("first", event))
    @getattr(harness, hook)
    async def second(event):
        return run("second", event)

@harness.on_learn
def learn(learn):
    learn.keep(learn.memory + "".join(example.instruction for example in learn.examples))
"""


@pytest.fixture(scope="module")
def puppet(write_harness):
    path = write_harness(PUPPET)

    def start(first, second=""):
        h = Harness(path)
        h.files.update(first=first, second=second)
        return h

    return start


def texts(request):
    return [message.text for message in request.messages]


def test_each_handler_sees_the_changes_of_the_one_before(puppet):
    h = puppet("e.append_task('more')", "e.note(e.instruction)")
    assert (h.start("task").task, h.notes) == ("task\n\nmore", ["task\n\nmore"])
    h = puppet("e.rewrite(e.command + ' -l')", "e.rewrite(e.command + 'a')")
    assert h.shell("ls").command == "ls -la"
    h = puppet("e.append('one')", "e.replace(e.output.upper()); e.append('two')")
    assert h.after_tool("ls", "out\n") == "OUT\nONE\ntwo"
    h = puppet("e.replace_text('new')", "e.replace_tool_calls([harness.shell_call(e.text)])")
    assert [call.command for call in h.after_model("old").message.tool_calls] == ["new"]
    assert puppet("e.continue_with('a')", "e.continue_with('b')").stop() == "a\n\nb"


def test_the_agent_may_have_other_tools(puppet):
    h = puppet("e.note(e.tools[0])")
    h.start(tools=["terminal"])
    h.files["first"] = "e.set_tools(['terminal'])"
    assert h.before_model("task").tools == h.notes == ["terminal"]
    h.files["first"] = "e.set_tools(['bash'])"
    with pytest.raises(Fault, match="neither the agent's nor the harness's"):
        h.before_model("more")


def test_a_denied_call_reaches_no_later_handler(puppet):
    h = puppet("if e.command == 'rm': e.deny('no')", "e.note(e.command)")
    assert h.shell("rm").denied and not h.shell("ls").denied
    assert h.notes == ["ls"]


def test_the_sdk_and_the_host_agree_on_the_history(puppet):
    h = puppet("e.append('unread')")
    h.before_model("a")
    h.files["first"] = "e.append('x'); e.replace(-3, -1, ['y', harness.assistant('z')]); e.append('w')"
    h.files["second"] = "e.note(' '.join(m.text for m in e.messages))"
    assert texts(h.before_model("b")) == ["a", "y", "z", "x", "w"] == h.notes[0].split()


def test_an_edit_that_a_run_would_refuse_is_a_fault(puppet):
    with pytest.raises(Fault, match="keep or remove them together") as caught:
        puppet("e.replace(1, 2)").before_model("task", exchange("ls", "a b"))
    assert (caught.value.kind, caught.value.hook) == ("decision", "before_model")


@pytest.mark.parametrize("conversation", ["main", "mainly", "2"])
@pytest.mark.parametrize("seed", [1, 0x32, 0x32 << 56, 2**64 - 1])
def test_no_common_field_is_mistaken_for_another(puppet, conversation, seed):
    h = puppet("e.note(f'{e.command} {e.conversation} {e.seed} {e.elapsed} {e.left.model_calls}')")
    h.conversation, h.seed, h.elapsed, h.left = conversation, seed, 1.5, h.left._replace(model_calls=4)
    h.before_tool(bash("ls").copy(id="2\x04main\udc9a\x01\x00"))  # looks like the end of the common fields
    assert h.notes == [f"ls {conversation} {seed} 1.5 4"]


def test_odd_text_neither_crashes_nor_changes(puppet):
    assert puppet(r"e.replace(e.output + '\ud800')").after_tool("cat", "\udcff\0") == "\udcff\0\ufffd"


def test_what_a_harness_prints_cannot_steer_the_terminal(puppet, capsys):
    h = puppet(r"print('\x1b[2J')")
    h.stop()
    assert h.log == "stop printed: \x1b[2J\n"
    assert capsys.readouterr().out == "stop printed: \\x1b[2J\n"


def test_files_are_read_and_written_as_bytes(puppet):
    h = puppet("harness.write_file('/app/bin/b', harness.read_file('a')[::-1], executable=True)")
    h.files["a"] = b"\xff\x00"
    h.start()
    assert (h.files["bin/b"], h.executables) == (b"\x00\xff", ["bin/b"])


def test_a_failed_effect_raises_an_error_with_its_kind(puppet):
    def spent(call):
        raise harness.EffectError("budget", f"No budget for {call.messages[0].text} at {call.params.effort}.")

    h = puppet("try: harness.ask('this', effort='low')\nexcept harness.EffectError as x: e.end(f'{x.kind}: {x}')")
    h.model = spent
    h.start()
    assert h.final_text == "budget: No budget for this at low."


def test_an_attempt_can_be_adopted(puppet):
    h = puppet("e.adopt(harness.attempt(start_from=harness.attempt(), check='make'))")
    h.attempt = lambda call: f"from {call.from_}"
    h.start()
    assert (h.adopted, h.final_text) == (2, "from 1")


def test_commands_can_really_run(puppet, tmp_path):
    h = puppet(
        "e.note(harness.exec('cat > ' + harness.quote(\"it's\") + '; ls', stdin=b'in').output)",
        "e.note(str(harness.exec('sleep 60', timeout=0.01).timed_out))",
    )
    h.exec = run_in(tmp_path)
    h.start()
    assert (h.notes, (tmp_path / "it's").read_text()) == (["it's\n", "True"], "in")


def test_an_effect_without_an_answer_fails_the_test_and_no_other(puppet):
    other, h = puppet(""), puppet("while True: harness.exec('ls')")
    with pytest.raises(AssertionError, match=r"ExecCall\(command='ls'\); answer it first, as in h.exec ="):
        h.start()
    assert other.stop() is None


def test_learning_carries_only_the_memory(puppet):
    h = puppet("e.append_system(e.memory)")
    h.learn(harness.Example("a"))
    assert h.learn(harness.Example("b")) == "ab" == h.start().system
    with pytest.raises(Fault, match="the limit is 1048576; keep less"):
        h.learn(harness.Example("é" * 2**19))


FIRE = {
    "start": lambda h: h.start(),
    "model": lambda h: h.before_model("task"),
    "reply": lambda h: h.after_model("text"),
    "error": lambda h: h.model_error("too_long"),
    "shell": lambda h: h.shell("ls"),
    "read": lambda h: h.before_tool(tool("read", path="a")),
    "result": lambda h: h.after_tool("ls", "out"),
    "stops": lambda h: (h.stop(), h.stop()),
}


@pytest.mark.parametrize(
    ("event", "slip", "advice"),
    [
        ("result", "returned = e.output[:1]", r"py:\d+\) returned a str, .*such as result.replace"),
        ("shell", "returned = False", "returned a bool, .*such as call.deny"),
        ("result", "e.output = 'x'", r"ToolResult.output would decide nothing; call replace\(output\)"),
        ("start", "e.turn = 1", "call one of its methods: .*append_system"),
        ("shell", "e.denied = True", "has no 'denied'; use one of .*deny"),
        ("shell", "e.block('no')", "has no 'block'; use one of .*deny"),
        ("model", "e.messages.append('x')", r"request.append\(text\)"),
        ("model", "del e.messages[0]", r"request.replace\("),
        ("model", "e.messages[0].text = 'x'", r"\.copy\(text=\.\.\.\)"),
        ("model", "e.messages[0]['content']", r"not a dict or a tuple; read \.role, \.text"),
        ("model", "e.messages[0].content", "has no 'content'; use one of .*text"),
        ("model", "e.append({'role': 'user'})", r"harness.user\(text\)"),
        ("model", "e.append(' ')", "is blank"),
        ("model", "e.replace(0, 2)", "outside a history of 1 messages"),
        ("model", "e.set_effort('max')", "one of 'low', 'medium', 'high', not 'max'"),
        ("model", "e.set_tools('bash')", r"put it in \[ \]"),
        ("read", "e.arguments['path'] = 'b'", "call.rewrite_arguments"),
        ("read", "e.rewrite('ls')", "not a shell tool.*rewrite_arguments"),
        ("read", "e.rewrite_arguments('{}')", "must be a dict"),
        ("shell", "e.rewrite_arguments({})", r"use rewrite\(line\)"),
        ("shell", "e.deny(None)", "deny's reason must be a str, not None"),
        ("result", "e.replace(e.output.split())", "must be a str, not list; .*join"),
        ("reply", "e.replace_tool_calls(['ls'])", "harness.shell_call"),
        ("error", "e.replace_text('x')", "check reply.error first"),
        ("start", "e.append_system(harness.exec('ls'))", "pass its .output"),
        ("start", "harness.exec('ls').stdout", "has no 'stdout'; use one of .*output"),
        ("start", "async def f(): await harness.exec('ls')\nreturned = f()", "remove await"),
        ("start", "harness.exec(['ls'])", "harness.quote"),
        ("start", "harness.exec('ls', timeout=0)", "leave it out for the default"),
        ("start", "harness.agent('go')", r'add harness.needs\("agent"\)'),
        ("start", "harness.run('ls')", "harness has no 'run'; use one of .*exec"),
        ("start", "harness.on_stop(print)", "inside a hook; move it to the top level"),
        ("start", "harness.needs('exec')", "inside a hook; move it to the top level"),
        ("start", "harness.tool(print)", "offered=False"),
        ("stops", "if len(kept) > 2: kept[0].continue_with('x')", "from a hook that has returned"),
    ],
)
def test_a_slip_in_a_hook_is_a_fault_that_names_the_next_step(puppet, event, slip, advice):
    h = puppet(slip)
    h.exec = lambda call: ""
    with pytest.raises(Fault, match=advice):
        FIRE[event](h)


def test_an_async_hook_may_not_return_a_value_either(puppet):
    with pytest.raises(Fault, match=r"second \(case\d+.py:\d+\) returned a str"):
        puppet("", "returned = 'x'").stop()


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("@harness.on_start()\ndef f(start): ...", r"py:2.*without parentheses"),
        ("@harness.before_tool('bash')\ndef f(call): ...", "without parentheses or arguments"),
        ("@harness.on_stop\ndef f(): ...", "must take one argument"),
        ("@harness.tool('name')\ndef f(): ...", "options go by keyword"),
        ("harness.needs('shell')", "one of 'exec', 'model', 'attempt', 'files', 'agent', not 'shell'"),
        ("harness.needs('exec'); harness.exec('ls')", "move this call into an @harness.on_start"),
        ("def on_start(start): ...", "registers no hook; put a decorator"),
    ],
)
def test_a_slip_at_the_top_level_keeps_the_harness_from_loading(load, source, advice):
    with pytest.raises(Fault, match=advice):
        load(source)
