"""Runs GEPA or OpenEvolve, through its adapter. rivals_linux_test.go stands in for the proposer and the trials.

Each line of standard input asks for one evolution. While that runs, this program prints questions and reads their
answers, one JSON value to a line.
"""

import json
import logging
import os
import re
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from cavesson.adapters import _programs
from cavesson.client import Client, Language, Setting, Source, Split, Task

# The libraries print too, and OpenEvolve's worker closes its standard input, so both get a descriptor of their own.
ANSWERS, QUESTIONS = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
os.dup2(2, 1)


def ask(**question: object) -> Any:
    print(json.dumps(question), file=QUESTIONS, flush=True)
    return json.loads(ANSWERS.readline())


def source_of(changes: list[int]) -> str:
    """Returns a harness that grows with its changes, since OpenEvolve sorts programs by their length and their text."""
    hooks = "".join(f"\ndef change_{n}(event):\n    event.note({chr(ord('a') + n) * (20 + n)!r})\n" for n in changes)
    return f"CHANGES = {changes}\n{hooks}"


def changes_in(text: str) -> list[int]:
    """Returns the changes of the last harness in a text. In both libraries' prompts, that is the parent."""
    changes: list[int] = json.loads(re.findall(r"CHANGES = (\[.*?\])", text)[-1])
    return changes


def propose(prompt: str) -> str:
    return f"```python\n{source_of(ask(ask='propose', changes=changes_in(prompt)))}```"


class SimulatedClient(Client):
    """Asks the landscape what a Client asks `cavesson eval`."""

    def evaluate(self, candidate: object, /, **settings: Setting) -> Any:
        assert isinstance(candidate, Source)
        score = ask(ask="score", changes=changes_in(candidate.text), **settings)
        return SimpleNamespace(status="graded", score=score, feedback="")

    def tasks(self, split: Split, /, **settings: Setting) -> list[Task]:
        return [Task(str(index), split) for index in ask(ask="tasks", split=split)]

    def sdk_reference(self, language: Language = "python") -> str:
        return ""


def run_gepa(seed: Path, job: dict[str, Any]) -> str:
    from gepa.optimize_anything import EngineConfig, GEPAConfig, ReflectionConfig, TrackingConfig

    from cavesson.adapters.gepa import optimize

    config = GEPAConfig(
        engine=EngineConfig(
            seed=job["seed"], max_candidate_proposals=job["proposals"], parallel=False, **job["settings"]
        ),
        reflection=ReflectionConfig(reflection_lm=propose, reflection_minibatch_size=job["minibatch"]),
        tracking=TrackingConfig(logger=SimpleNamespace(log=lambda message: None)),
        stop_callbacks=lambda state: ask(ask="spent"),
    )
    return str(optimize(seed, SimulatedClient(), config).best_candidate)


class OpenEvolveProposer:
    def __init__(self, config: Any) -> None:
        self.model = config.name

    async def generate_with_context(self, system_message: str, messages: list[dict[str, str]], **settings: Any) -> str:
        return propose(messages[-1]["content"])


def run_openevolve(seed: Path, job: dict[str, Any]) -> str:
    from openevolve.config import Config, DatabaseConfig, LLMConfig, LLMModelConfig

    from cavesson.adapters.openevolve import optimize

    # The adapter makes a client of its own, in a worker that is forked from this process.
    vars(_programs)["Client"] = SimulatedClient
    config = Config(
        max_iterations=job["proposals"],
        random_seed=job["seed"],
        diff_based_evolution=False,
        llm=LLMConfig(models=[LLMModelConfig(name="landscape", init_client=OpenEvolveProposer)]),
        database=DatabaseConfig(log_prompts=False, **job["settings"]),
    )
    try:
        return str(optimize(seed, SimulatedClient(), config, output=seed.parent / "out").code)
    finally:
        for handler in logging.root.handlers[:]:  # Each evolution adds its own.
            logging.root.removeHandler(handler)
            handler.close()


def main() -> None:
    logging.disable(logging.WARNING)
    while line := ANSWERS.readline():
        job = json.loads(line)
        with tempfile.TemporaryDirectory() as folder:
            seed = Path(folder, "seed.py")
            seed.write_text(source_of([]))
            winner = {"gepa": run_gepa, "openevolve": run_openevolve}[job["library"]](seed, job)
        ask(ask="end", changes=changes_in(winner))


if __name__ == "__main__":
    main()
