"""An evaluation file for OpenEvolve. Its feedback reaches the proposer, so it scores on the training split."""

from pathlib import Path

import cavesson_eval
from openevolve.evaluation_result import EvaluationResult


def evaluate(program_path: str) -> EvaluationResult:
    try:
        verdict = cavesson_eval.evaluate(Path(program_path).read_text(encoding="utf-8"), "--split", "train")
    except cavesson_eval.EvaluationError as error:
        # OpenEvolve records any Exception as a program that scored 0. SystemExit is not one, and ends the evolution.
        raise SystemExit(str(error)) from error
    result = EvaluationResult(metrics={"combined_score": verdict.score}, artifacts={"feedback": verdict.feedback})
    # A prompt holds the artifacts of the parent only, but the metrics of other programs too.
    if verdict.status == "refused":
        result.metrics["refused"] = verdict.feedback
    return result
