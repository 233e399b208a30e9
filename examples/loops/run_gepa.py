"""Evolves a harness with GEPA. The proposer is reached through OPENAI_API_KEY and, if set, OPENAI_BASE_URL."""

import argparse
from pathlib import Path
from typing import Any

import cavesson_eval
from gepa.optimize_anything import EngineConfig, GEPAConfig, ReflectionConfig, optimize_anything
from gepa_adapter import Evaluator
from openai import OpenAI


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=Path, help="the Go file to start from")
    parser.add_argument("--tasks", required=True, help="a folder of tasks")
    parser.add_argument("--proposer", required=True, help="a model's name")
    parser.add_argument("--iterations", type=int, default=20)
    parser.add_argument("--output", type=Path, required=True, help="for GEPA's state, and the winner as best.go")
    args = parser.parse_args()
    client = OpenAI()

    def propose(prompt: Any) -> str:
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        return client.chat.completions.create(model=args.proposer, messages=messages).choices[0].message.content or ""

    result = optimize_anything(
        args.seed.read_text(encoding="utf-8-sig"),
        evaluator=Evaluator("--tasks", args.tasks),
        dataset=cavesson_eval.tasks(args.tasks, "train"),
        valset=cavesson_eval.tasks(args.tasks, "validation"),
        objective="Improve this Go harness, so that the coding agent that it steers solves more tasks.",
        config=GEPAConfig(
            engine=EngineConfig(run_dir=str(args.output), max_candidate_proposals=args.iterations),
            reflection=ReflectionConfig(reflection_lm=propose),
        ),
    )
    (args.output / "best.go").write_text(f"{result.best_candidate}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
