"""Evolves a harness with GEPA's optimize_anything. Each example is one task."""

import os
from pathlib import Path
from typing import Any

from gepa.optimize_anything import GEPAConfig, optimize_anything

from cavesson import adapters
from cavesson.client import Client, Language, Source, Task, language_of


def optimize(
    seed: str | os.PathLike[str], client: Client, config: GEPAConfig, *, objective: str = adapters.OBJECTIVE
) -> Any:
    """Returns GEPA's result. Feedback comes from the training split, and the winner is chosen on validation.

    A failure of cavesson ends the evolution with an EvaluationError. It changes two settings in config.
    """
    language = language_of(seed)
    config.engine.raise_on_exception = True  # Otherwise a failure of cavesson becomes a score of 0.
    config.engine.cache_evaluation = False  # Otherwise a parent is not scored again, and carries no news of a refusal.
    return optimize_anything(
        Path(seed).read_text(encoding="utf-8-sig"),
        evaluator=Evaluator(client, language),
        dataset=client.tasks("train"),
        valset=client.tasks("validation"),
        objective=objective,
        background=adapters.background(client, language),
        config=config,
    )


class Evaluator:
    """The evaluator for one call of optimize_anything, whose examples come from Client.tasks."""

    def __init__(self, client: Client, language: Language = "python") -> None:
        self._client = client
        self._language = language
        self._last_refusal = ""
        self._failure: Exception | None = None

    def __call__(self, candidate: str, example: Task) -> tuple[float, dict[str, str]]:
        # After a failure or Ctrl-C, GEPA's threads still work through their queue, and then drop the scores.
        if self._failure is not None:
            raise self._failure
        try:
            # With the split named too, a task that was listed under another split_seed is an error and not a leak.
            result = self._client.evaluate(Source(candidate, self._language), task=example.name, split=example.split)
        except Exception as error:
            self._failure = error
            raise
        info = {"Status": result.status, "Feedback": result.feedback}
        # GEPA drops a losing proposal with its feedback, so a build error has to travel with the next parent's.
        if result.status == "refused":
            self._last_refusal = result.feedback
        elif self._last_refusal:
            info["Why an earlier proposal was refused"] = self._last_refusal
        return result.score, info
