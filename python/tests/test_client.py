"""The client, against the real program and scripted models."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path

import pytest

import cavesson
from cavesson import _binary
from cavesson.client import Client, EvaluationError, Source, Task

EXAMPLES = Path(__file__).parents[2] / "examples"

IDLE = "from cavesson import harness\n@harness.on_stop\ndef idle(stop): pass\n"
# The demo's model solves fix-script only if it is sent back to work.
PERSISTENT = """from cavesson import harness
reminders = ["Check your work once more."]
@harness.on_stop
def remind(stop):
    if reminders:
        stop.continue_with(reminders.pop())
"""
SETTINGS = {"tasks": EXAMPLES / "tasks", "task": "fix-script", "model": f"scripted/{EXAMPLES}/demo-model.yaml"}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def client():
    return Client(**SETTINGS, out="evals")


def script(name, text):
    file = Path(name).absolute()
    file.write_text(text)
    file.chmod(0o755)
    return file


def test_many_candidates_keep_their_order_and_share(client):
    Path("-on disk.py").write_text(PERSISTENT)
    folder = {"harness.py": "import hooks.stop\n", "hooks/__init__.py": b"", "hooks/stop.py": PERSISTENT}
    results = client.evaluate_many([IDLE, "def broken(:\n", folder, Path("-on disk.py"), "x = '\ud83d'\n"])

    assert [(r.status, r.score) for r in results] == [
        ("graded", 0.0),
        ("refused", 0.0),
        ("graded", 1.0),
        ("graded", 1.0),
        ("refused", 0.0),
    ]
    assert "SyntaxError" in results[1].feedback
    assert (results[1].run, results[1].trials) == (None, ())
    assert sum(r.paid.model_calls for r in results) == results[2].usage.model_calls
    (trial,) = results[3].trials
    assert (trial.task, trial.acted, trial.doubts, trial.from_.hook) == ("fix-script", True, (), "stop")
    assert trial.trace.is_file()
    assert trial.usage.cost_usd is None


def test_sharing_can_be_turned_off():
    results = Client(**SETTINGS, out="evals", share_replies=False).evaluate_many([IDLE, IDLE])
    assert [r.usage.shared_calls for r in results] == [0, 0]


def test_source_in_another_language(client):
    result = client.evaluate(Source("package main\nfunc main() { reminder() }\n", "go"))
    assert result.status == "refused"
    assert "undefined: reminder" in result.feedback


def test_settings_come_from_the_call_then_the_client_then_the_file():
    Path("cavesson.yaml").write_text(f"tasks: {EXAMPLES}/tasks\nmodel: {SETTINGS['model']}\ntask: [merge-lists]\n")
    client = Client(task=["reshape-csv", "drop-*"])
    assert client.tasks("train") == [Task("drop-duplicates", "train"), Task("reshape-csv", "train")]
    assert client.tasks("train", task="who-*") == [Task("who-is-on-call", "train")]
    assert client.tasks("train", task=None) == [Task("merge-lists", "train")]


@pytest.mark.parametrize(
    ("candidate", "settings", "cause"),
    [
        (IDLE, {"max_kost": 1}, "--max-cost"),
        (IDLE, {"model": "scripted/gone.yaml"}, "gone.yaml"),
        (IDLE, {"dry_run": True}, "printed no result"),
        (Path("missing.py"), {}, "missing.py"),
    ],
)
def test_a_failure_that_is_not_the_candidates_raises(client, candidate, settings, cause):
    with pytest.raises(EvaluationError, match=cause) as raised:
        client.evaluate(candidate, **settings)
    assert raised.value.outcome is None


def test_no_program_raises(client, monkeypatch):
    monkeypatch.setenv("CAVESSON_BINARY", "gone")
    with pytest.raises(EvaluationError, match="did not start: CAVESSON_BINARY"):
        client.evaluate(IDLE)


def test_a_spent_limit_is_no_score(client):
    Path("prices.yaml").write_text("scripted: {input: 1000, output: 1000}\n")
    with pytest.raises(EvaluationError, match="--max-cost") as raised:
        client.evaluate(IDLE, prices="prices.yaml", max_cost=0.01)
    assert raised.value.exit_status == 1
    assert raised.value.outcome.max_cost_reached
    assert not hasattr(raised.value.outcome, "score")


def test_a_failure_keeps_earlier_results_and_starts_no_more():
    with pytest.raises(EvaluationError, match="missing.py") as raised:
        Client(**SETTINGS, out="evals", parallel=1).evaluate_many([PERSISTENT, Path("missing.py"), IDLE])
    assert [r and r.score for r in raised.value.results] == [1.0, None, None]
    assert len(os.listdir("evals/runs")) == 1


@pytest.mark.parametrize(
    ("candidate", "message"),
    [
        ("guard/harness.py", "looks like a path"),
        (str(EXAMPLES), "looks like a path"),
        ({"../outside.py": ""}, "not a file inside"),
        ({"/absolute.py": ""}, "not a file inside"),
        ({"tools": "", "tools/search.py": ""}, "also a folder"),
        (b"source", "not bytes"),
    ],
)
def test_the_callers_mistake_is_found_before_anything_is_spent(client, candidate, message):
    with pytest.raises((ValueError, TypeError), match=message):
        client.evaluate_many([IDLE, candidate])
    assert not os.path.exists("evals")


def test_an_empty_list_does_not_mean_every_task(client):
    with pytest.raises(ValueError, match="task is an empty list"):
        client.evaluate(IDLE, task=[])


@pytest.mark.parametrize("parallel", [1, 3])
def test_the_bound_holds_across_threads(monkeypatch, parallel):
    wrapper = f"""#!/bin/sh
        echo 1 >>log
        until [ $(wc -l <log) -ge {parallel} ]; do sleep 0.01; done
        "{_binary.find()}" "$@" && echo -1 >>log"""
    monkeypatch.setenv("CAVESSON_BINARY", str(script("counting", wrapper)))
    client = Client(parallel=parallel)
    with ThreadPoolExecutor(6) as threads:
        assert all(threads.map(client.sdk_reference, ["python", "go", "rust"] * 2))
    changes = [int(line) for line in Path("log").read_text().split()]
    assert max(sum(changes[:n]) for n in range(len(changes))) == parallel


# The fraction tells these tests' commands from any others on the machine.
SECONDS = f"100.{os.getpid()}"


@pytest.fixture
def endless(monkeypatch):
    """Settings with which an episode never ends. Each program that starts adds its process id to the file pids."""
    wrapper = f'#!/bin/sh\necho $$ >>pids\nexec "{_binary.find()}" "$@"\n'
    monkeypatch.setenv("CAVESSON_BINARY", str(script("recording", wrapper)))
    Path("endless.yaml").write_text(f"rules: [{{replies: [{{bash: sleep {SECONDS}}}]}}]\n")
    return {"tasks": str(EXAMPLES / "tasks/fix-script"), "model": "scripted/endless.yaml", "out": "evals"}


def sleeping_agents():
    count = 0
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):  # The process has ended.
            count += Path(f"/proc/{pid}/cmdline").read_bytes() == f"sleep\0{SECONDS}\0".encode()
    return count


def await_episodes(count):
    deadline = time.monotonic() + 60
    while sleeping_agents() < count:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def check_all_ended(count):
    pids = Path("pids").read_text().split()
    assert len(pids) == count
    assert not any(os.path.exists(f"/proc/{pid}") for pid in pids)
    assert sleeping_agents() == 0


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to Python alone", "as a terminal does"])
def test_ctrl_c_ends_the_children(endless, send):
    program = f"""
import signal
from cavesson.client import Client
signal.signal(signal.SIGINT, signal.default_int_handler)
Client(**{json.dumps(endless)}).evaluate_many([{IDLE!r}] * 5, share_replies=False)"""
    os.mkdir("scratch")
    env = {**os.environ, "PYTHONPATH": str(Path(cavesson.__file__).parents[1]), "TMPDIR": os.path.abspath("scratch")}
    with subprocess.Popen([sys.executable, "-c", program], env=env, start_new_session=True) as python:
        try:
            await_episodes(2)
        finally:
            send(python.pid, signal.SIGINT)
    assert python.returncode == -signal.SIGINT
    check_all_ended(2)
    assert os.listdir("scratch") == []


def test_cancel_ends_a_call_in_another_thread_and_later_ones_work(endless):
    client = Client(**endless, parallel=1)
    with ThreadPoolExecutor() as threads:
        call = threads.submit(client.evaluate_many, [IDLE, IDLE])
        await_episodes(1)
        client.cancel()
        assert isinstance(call.exception(), CancelledError)
    check_all_ended(1)
    assert client.evaluate(PERSISTENT, model=SETTINGS["model"]).score == 1
