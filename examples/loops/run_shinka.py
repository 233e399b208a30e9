"""Evolves a harness with ShinkaEvolve."""

import argparse

from shinka.core import EvolutionConfig
from shinka.database import DatabaseConfig

from cavesson.adapters.shinka import optimize
from cavesson.client import Client


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", help="the source file to start from, with EVOLVE-BLOCK markers")
    parser.add_argument("--proposer", required=True, help="a model's name, or local/NAME@URL")
    parser.add_argument("--iterations", type=int, default=20)
    parser.add_argument("--output", required=True, help="for ShinkaEvolve's state, and the winner in best/")
    args = parser.parse_args()
    config = EvolutionConfig(
        results_dir=args.output,
        num_generations=args.iterations + 1,  # the seed is one
        llm_models=[args.proposer],
        patch_types=["full"],
        patch_type_probs=[1.0],
        embedding_model=None,  # the default sends each candidate to OpenAI
    )
    optimize(args.seed, Client(parallel=1), config, DatabaseConfig(num_islands=1), max_proposal_jobs=1)


if __name__ == "__main__":
    main()
