import json

import pytest

from cavesson import harness
from cavesson.testing import Harness, exchange, run_in, tool


@pytest.fixture
def h():
    h = Harness()
    h.exec = lambda call: "Working folder: /app"
    h.before_model(h.start("Sort the names.", tools=["terminal"]).task)
    return h


def batch(commands):
    return tool("execute_commands", analysis="Nothing is done.", plan="Look.", commands=commands)


def test_the_snapshot_lists_the_start_of_a_large_folder(tmp_path):
    for number in range(30):
        (tmp_path / f"file{number:02}").touch()
    h = Harness()
    h.exec = run_in(tmp_path)
    task = h.start("Sort the names.").task
    assert task.startswith("Sort the names.")
    assert "file19\nand 10 more\n" in task and "  python3: " in task and "  apt-get: " in task


@pytest.mark.parametrize("encode", [list, json.dumps])
def test_a_batch_is_typed_key_for_key(h, encode):
    commands = [{"keystrokes": "make\n", "duration": 600}, {"keystrokes": "C-c"}, {"keystrokes": "", "duration": 5}]
    calls = h.after_model(calls=[batch(encode(commands))]).message.tool_calls
    assert [(call.name, call.arguments) for call in calls] == [
        ("terminal", {"command": "make", "wait": 60}),
        ("terminal", {"keys": ["C-c"], "wait": 1}),
        ("terminal", {"keys": [], "wait": 5}),
    ]


def test_the_history_gets_the_batch_back_with_all_its_output(h):
    call = batch([{"keystrokes": "pwd\n"}, {"keystrokes": "ls\n"}])
    reply = h.after_model(calls=[call]).message
    results = [harness.Result(reply.tool_calls[0].id, "/app"), harness.Result(reply.tool_calls[1].id, "names.txt")]
    assert h.before_model(reply, harness.user(results=results)).messages[1:] == exchange(call, "/app\nnames.txt")


def test_a_malformed_batch_types_nothing(h):
    (call,) = h.after_model(calls=[batch([{"duration": 1}])]).message.tool_calls
    verdict = h.before_tool(call)
    assert verdict.denied and "keystrokes" in verdict.output


def test_only_two_completions_in_a_row_end_the_episode(h):
    def complete():
        return h.before_tool(h.after_model("Sorted.", calls=[tool("task_complete")]).message.tool_calls[0]).output

    assert "Sort the names." in complete()
    h.after_model("One moment.")
    assert "task_complete" in h.stop()
    assert "Sort the names." in complete()
    assert not h.ended
    complete()
    assert h.ended and h.final_text == "Sorted."


def test_cut_replies_are_retried_three_times(h):
    for _ in range(3):
        assert "shorter" in h.after_model("And so", finish="length").retry
    h.after_model("And so", finish="length")
    assert h.ended


@pytest.mark.parametrize(("path", "reason"), [("a.bmp", "Convert"), ("empty.png", "0 bytes"), ("gone.png", "gone.png")])
def test_an_image_that_cannot_be_read_is_an_error_for_the_model(h, path, reason):
    h.files = {"a.bmp": b"BM", "empty.png": b""}
    verdict = h.call_tool("image_read", file_path=path, image_read_instruction="What is it?")
    assert verdict.denied and reason in verdict.output


def test_hands_over_when_few_tokens_are_free(h):
    answers = iter(["A summary.", "Which file?", "It is names.txt."])
    h.model = lambda call: next(answers)
    assert len(h.before_model(exchange("cat names.txt", "Zoe\n" * 6000)).messages) == 3
    h.context_tokens = h.context_window - 7000
    task, summary, questions, resume = h.before_model(exchange("ls", "on the screen")).messages
    assert "Sort the names." in task.text
    assert "A summary." in summary.text and "on the screen" in summary.text
    assert questions == harness.assistant("Which file?")
    assert "It is names.txt." in resume.text


def test_keeps_the_task_and_the_screen_if_the_handover_fails(h):
    def refuse(call):
        raise harness.EffectError("too_long", "the prompt is too long")

    h.model = refuse
    h.before_model(exchange("cat names.txt", "Zoe\n" * 6000 + "Ada"))
    assert h.model_error("too_long").retried
    task, screen = h.before_model().messages
    assert "Sort the names." in task.text
    assert screen.text.endswith("Ada") and len(screen.text) < 1100
    assert not h.model_error("too_long").retried
