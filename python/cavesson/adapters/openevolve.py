"""Evolves a harness with OpenEvolve."""

import asyncio
import os
from typing import Any

from openevolve import OpenEvolve
from openevolve.config import Config

from cavesson import adapters
from cavesson.adapters import _programs
from cavesson.client import Client, language_of


def optimize(
    seed: str | os.PathLike[str],
    client: Client,
    config: Config,
    *,
    output: str | os.PathLike[str],
    checkpoint: str | os.PathLike[str] | None = None,
    objective: str = adapters.OBJECTIVE,
) -> Any:
    """Returns OpenEvolve's best program. Feedback reaches the proposer, so all scores come from the training split.

    It sets the language, the system message and the evaluator in config. A failure of cavesson ends the evolution
    with SystemExit. To go on from there, name the latest folder in output/checkpoints as checkpoint.
    """
    if checkpoint is not None and not os.path.isdir(checkpoint):  # OpenEvolve would start again without a word.
        raise FileNotFoundError(f"there is no checkpoint at {checkpoint}; name a folder in {output}/checkpoints")
    language = language_of(seed)
    config.language = language
    config.prompt.system_message = f"{objective}\n\n{adapters.background(client, language)}"
    config.checkpoint_interval = 1
    config.evaluator.evaluator_args = {"settings": _programs.settings_of(client)}
    config.evaluator.parallel_evaluations = min(config.evaluator.parallel_evaluations, client.parallel)
    config.evaluator.cascade_evaluation = False
    # OpenEvolve records a timeout as a score of 0, and stops nothing. Cavesson limits each episode itself.
    config.evaluator.timeout = _programs.TIMEOUT_HOURS * 3600
    evolution = OpenEvolve(os.fspath(seed), _programs.OPENEVOLVE, config, output_dir=os.fspath(output))
    return asyncio.run(evolution.run(checkpoint_path=os.fspath(checkpoint) if checkpoint else None))
