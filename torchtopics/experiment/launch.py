"""What happens before and inside a Hydra job."""

import sys
from itertools import islice, product
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode

from torchtopics.errors import InputError
from torchtopics.experiment import pipeline
from torchtopics.experiment.arguments import compose_run, parse, read_overrides
from torchtopics.experiment.config import resolve
from torchtopics.experiment.console import plain_messages

_SWEEP_FLAGS = ("-m", "--multirun")
_MOST_JOBS, _MOST_CHECKED = 10_000, 100


def _jobs(overrides: list[str]) -> list[tuple[str, ...]]:
    choices: list[list[str]] = []
    for override in parse(overrides):
        if override.is_discrete_sweep():
            values = islice(override.sweep_string_iterator(), _MOST_JOBS + 1)
            choices.append([f"{override.get_key_element()}={value}" for value in values])
        elif not override.is_sweep_override():  # an interval is for a sweeper plug-in
            choices.append([override.input_line])
    jobs = list(islice(product(*choices), _MOST_JOBS + 1))
    if len(jobs) > _MOST_JOBS:
        raise InputError(f"This sweep has over {_MOST_JOBS:,} jobs, which is the limit.")
    return jobs


def checked_arguments(arguments: list[str]) -> list[str]:
    """The arguments for Hydra. A mistake in any job's settings stops here, before the first one trains."""
    flags = [each for each in arguments if each.startswith("-")]
    if set(flags) - set(_SWEEP_FLAGS):  # --help, --cfg and the like are Hydra's own
        return arguments
    with plain_messages():
        overrides = read_overrides([each for each in arguments if each not in flags], sweeping=bool(flags))
        jobs = _jobs(overrides) if flags else [tuple(overrides)]
        for job in jobs[:: -(-len(jobs) // _MOST_CHECKED)]:
            resolve(compose_run(list(job)))
    return flags + overrides


def run_job(composed: Any) -> float | None:
    """Returns the task's headline metric, which a Hydra sweeper can optimise."""
    hydra = HydraConfig.get()
    with plain_messages():
        config = resolve(composed)
        if hydra.mode == RunMode.MULTIRUN:
            config["output_dir"] = str(Path(config["output_dir"] or hydra.sweep.dir) / str(hydra.job.num))
            print(f"\nJob {hydra.job.num}: {' '.join(hydra.overrides.task)}", file=sys.stderr)
        metrics = pipeline.run(config, list(hydra.overrides.task))
    return next(
        (metrics[key] for key in ("map", "nmi", "error", "perplexity", "npmi") if key in metrics), None
    )
