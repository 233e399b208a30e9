"""Evolves a harness with GEPA. The proposer is reached through OPENAI_API_KEY and, if set, OPENAI_BASE_URL."""

import argparse
from pathlib import Path
from typing import Any

from gepa.optimize_anything import EngineConfig, GEPAConfig, ReflectionConfig
from openai import OpenAI

from cavesson.adapters.gepa import optimize
from cavesson.client import Client


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=Path, help="the source file to start from")
    parser.add_argument("--proposer", required=True, help="a model's name")
    parser.add_argument("--iterations", type=int, default=20)
    parser.add_argument("--output", type=Path, required=True, help="for GEPA's state, and the winner as best.py")
    args = parser.parse_args()
    openai = OpenAI()

    def propose(prompt: Any) -> str:
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        return openai.chat.completions.create(model=args.proposer, messages=messages).choices[0].message.content or ""

    config = GEPAConfig(
        engine=EngineConfig(run_dir=str(args.output), max_candidate_proposals=args.iterations),
        reflection=ReflectionConfig(reflection_lm=propose),
    )
    result = optimize(args.seed, Client(), config)
    (args.output / f"best{args.seed.suffix}").write_text(f"{result.best_candidate}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
