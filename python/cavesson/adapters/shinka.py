"""Evolves a harness with ShinkaEvolve."""

import os
from typing import Any

from shinka.core import EvolutionConfig, ShinkaEvolveRunner
from shinka.database import DatabaseConfig
from shinka.launch import LocalJobConfig

from cavesson import adapters
from cavesson.adapters import _programs
from cavesson.client import Client, language_of


def optimize(
    seed: str | os.PathLike[str],
    client: Client,
    config: EvolutionConfig,
    database: DatabaseConfig,
    *,
    objective: str = adapters.OBJECTIVE,
    **runner_options: Any,
) -> None:
    """Leaves the winner in config.results_dir/best. Feedback reaches the proposer, so scores come from training tasks.

    The seed needs its EVOLVE-BLOCK markers. It sets the seed, its language, the system message and text feedback in
    config. ShinkaEvolve gives an evaluator no way to stop it, so a failure of cavesson is stored as a null score.
    """
    language = language_of(seed)
    config.language = language
    config.init_program_path = os.fspath(seed)
    config.task_sys_msg = f"{objective}\n\n{adapters.background(client, language)}"
    config.use_text_feedback = True
    job = LocalJobConfig(
        eval_program_path=_programs.SHINKA,
        extra_cmd_args={"settings": _programs.settings_of(client)},
        # With no time given, ShinkaEvolve kills an evaluation that is much slower than the recent ones, and records 0.
        time=f"{_programs.TIMEOUT_HOURS}:00:00",
    )
    runner_options.setdefault("max_evaluation_jobs", client.parallel)
    ShinkaEvolveRunner(config, job, database, **runner_options).run()
