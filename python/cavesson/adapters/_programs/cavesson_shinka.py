"""ShinkaEvolve's evaluation program."""

import argparse
import json
from pathlib import Path

from cavesson.adapters import _programs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program_path", required=True)
    parser.add_argument("--results_dir", type=Path, required=True)
    parser.add_argument("--settings", required=True)
    args = parser.parse_args()
    try:
        result = _programs.evaluate(args.program_path, args.settings)
    except (Exception, KeyboardInterrupt) as error:
        # ShinkaEvolve stores every program, and gives a missing score as 0. A null stays null.
        cause = str(error) or "the evaluation was interrupted"
        write(args.results_dir, {"combined_score": None, "public": {"status": "error"}}, cause)
        raise SystemExit(cause) from error
    # A program that does not build is "correct" too: ShinkaEvolve shows the proposer no other kind while it has one.
    metrics = {"combined_score": result.score, "public": {"status": result.status}, "text_feedback": result.feedback}
    write(args.results_dir, metrics, None)


def write(folder: Path, metrics: dict[str, object], error: str | None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "metrics.json").write_text(json.dumps(metrics), encoding="utf-8")
    (folder / "correct.json").write_text(json.dumps({"correct": error is None, "error": error}), encoding="utf-8")


if __name__ == "__main__":
    main()
