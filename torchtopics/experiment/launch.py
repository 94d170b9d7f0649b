"""From the command's arguments to one run, or to Hydra for a sweep and for its own flags.

Whatever needs torch is imported once the keys are known to be right.
"""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice, product
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from torchtopics.errors import InputError
from torchtopics.experiment.config.arguments import as_typed, in_full, key_of, parse, quoted, read_overrides
from torchtopics.experiment.config.composition import compose_run
from torchtopics.experiment.messages import plain_messages

_SWEEP_FLAGS = ("-m", "--multirun")
_OF_A_RUN = ("resume", "repeat")
_ONE_RUN = "resume or repeat is of one run, so it takes no -m."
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


def _with_implied_dataset(arguments: list[str]) -> list[str]:
    """A path alone means a file."""
    keys = set(map(key_of, arguments))
    is_implied = "dataset.path" in keys and keys.isdisjoint({"dataset", *_OF_A_RUN})
    place = next((i for i, each in enumerate(arguments) if key_of(each) == "dataset.path"), 0)
    return [*arguments[:place], *["dataset=file"] * is_implied, *arguments[place:]]


@contextmanager
def _importing() -> Iterator[None]:
    """Torch and the rest make many lasting objects, which the collector would search again and again."""
    if "torch" in sys.modules:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _run_one(config: DictConfig, overrides: list[str]) -> None:
    with _importing():
        from torchtopics.experiment.config.settings import validate
        from torchtopics.experiment.jobs import dispatch

    dispatch.run(validate(config), overrides)


def _checked_sweep(overrides: list[str]) -> str:
    """A mistake in any job's settings stops here, before the first one trains. Returns one more override."""
    jobs = _jobs(overrides)
    configs = [compose_run(list(job))[0] for job in jobs[:: -(-len(jobs) // _MOST_CHECKED)]]

    from torchtopics.experiment import sweeps
    from torchtopics.experiment.config.settings import validate

    for config in configs:
        validate(config)
    return sweeps.telling_jobs(overrides)


def launch(arguments: list[str], hydra_main: Callable[[list[str]], None]) -> None:
    arguments = _with_implied_dataset(list(map(in_full, arguments)))
    flags = [each for each in arguments if each.startswith("-")]
    sweeping = not set(flags).isdisjoint(_SWEEP_FLAGS)
    if set(flags) - set(_SWEEP_FLAGS):  # --help, --config-dir and the like
        return hydra_main([each if each in flags else as_typed(each, sweeping) for each in arguments])
    with plain_messages():
        overrides = read_overrides([each for each in arguments if each not in flags], sweeping)
        resuming = any(key_of(each) in _OF_A_RUN and not each.endswith("=null") for each in overrides)
        if sweeping and resuming:
            raise InputError(_ONE_RUN)
        if resuming or not (flags or any(key_of(each).startswith("hydra") for each in overrides)):
            config, overrides = compose_run(overrides)
            return _run_one(config, overrides)
        swept = _checked_sweep(overrides)
    return hydra_main([*flags, *overrides, swept])


def run_job(config: DictConfig) -> float | None:
    """One job of Hydra's. Returns the task's headline metric, which a sweeper can optimise."""
    from torchtopics.experiment import sweeps
    from torchtopics.experiment.config.settings import validate
    from torchtopics.experiment.jobs import dispatch

    hydra = HydraConfig.get()
    with plain_messages():
        overrides = list(hydra.overrides.task)
        # Hydra has composed today's defaults, and a stored run's settings must hold.
        if earlier := [f"{key}={quoted(config[key])}" for key in _OF_A_RUN if config[key]]:
            if hydra.mode == RunMode.MULTIRUN:
                raise InputError(_ONE_RUN)
            config, overrides = compose_run([*overrides, *earlier])
        settings = validate(config)
        if hydra.mode == RunMode.MULTIRUN:
            settings.output_dir = str(Path(settings.output_dir or hydra.sweep.dir) / str(hydra.job.num))
            print(f"\nJob {hydra.job.num}: {' '.join(hydra.overrides.task)}", file=sys.stderr)
        metrics = dispatch.run(settings, overrides, sweeps.job_name(overrides))
    return next((metrics[key] for key in sweeps.HEADLINES if key in metrics), None)
