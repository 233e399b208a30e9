"""OpenEvolve's evaluation file."""

from openevolve.evaluation_result import EvaluationResult

from cavesson.adapters import _programs


def evaluate(program_path: str, settings: str) -> EvaluationResult:
    try:
        result = _programs.evaluate(program_path, settings)
    except Exception as error:
        # OpenEvolve records any Exception as a program that scored 0. SystemExit is not one, and ends the evolution.
        raise SystemExit(str(error) or "the evaluation was interrupted") from error
    scored = EvaluationResult(metrics={"combined_score": result.score}, artifacts={"feedback": result.feedback})
    # A prompt holds the artifacts of the parent only, but the metrics of other programs too.
    if result.status == "refused":
        scored.metrics["refused"] = result.feedback
    return scored
