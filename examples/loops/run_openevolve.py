"""Evolves a harness with OpenEvolve. The proposer is reached through OPENAI_API_KEY and, if set, OPENAI_BASE_URL."""

import argparse
import os

from openevolve.config import Config, DatabaseConfig, LLMConfig

from cavesson.adapters.openevolve import optimize
from cavesson.client import Client


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", help="the source file to start from")
    parser.add_argument("--proposer", required=True, help="a model's name")
    parser.add_argument("--iterations", type=int, default=20)
    parser.add_argument("--output", required=True, help="for OpenEvolve's state, and the winner in best/")
    parser.add_argument("--checkpoint", help="a folder in OUTPUT/checkpoints to go on from")
    args = parser.parse_args()
    config = Config(
        max_iterations=args.iterations,
        diff_based_evolution=False,
        llm=LLMConfig(primary_model=args.proposer, api_base=os.getenv("OPENAI_BASE_URL", "https://api.openai.com/v1")),
        database=DatabaseConfig(num_islands=1),
    )
    optimize(args.seed, Client(), config, output=args.output, checkpoint=args.checkpoint)


if __name__ == "__main__":
    main()
