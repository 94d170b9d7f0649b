"""A study from the command line, as one Hydra job or as several workers."""

import json
import logging
import sys
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from filelock import FileLock
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode

from torchtopics import checks
from torchtopics.errors import InputError
from torchtopics.experiment.config.arguments import key_of, quoted, read_overrides
from torchtopics.experiment.devices import own_device
from torchtopics.experiment.messages import plain_messages
from torchtopics.experiment.output.console import print_table
from torchtopics.experiment.output.folder import new_folder
from torchtopics.study.definition import read_study
from torchtopics.study.planning import Planner, by_fit
from torchtopics.study.results import write_results
from torchtopics.study.runner import Runner

logger = logging.getLogger(__name__)

_OWN_KEYS = ("output_dir", "overwrite", "figures", "worker")


def split_arguments(arguments: list[str]) -> list[str]:
    """Hydra gets the study's own keys; all others travel in ``settings`` to the cells' configs."""
    flags = [each for each in arguments if each.startswith("-")]
    if set(flags) - {"-m", "--multirun"}:
        return arguments
    own: list[str] = []
    settings: list[str] = []
    with plain_messages():
        for argument in (each for each in arguments if each not in flags):
            key, _, value = argument.partition("=")
            if key == "study":
                names = value.split(",") if flags else [value]
                for name in names:
                    read_study(name)
                own += [f"name={','.join(map(quoted, names))}", f"subfolders={len(names) > 1}"]
            else:
                (override,) = read_overrides([f"output_dir={value}" if key == "resume" else argument])
                is_own = key_of(override) in _OWN_KEYS or key_of(override).startswith("hydra")
                (own if is_own else settings).append(override)
    return [*flags, *own, f"settings={quoted(quote(json.dumps(settings)))}"]


def _claim(folder: Path, identity: str, overwrite: bool) -> None:
    """The same study resumes in a folder; another may not replace its results unasked."""
    marker = folder / "study.json"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "cells" / "results.lock"):
        taken = (
            marker.read_text() != identity
            if marker.exists()
            else any((folder / name).exists() for name in ("results.csv", "findings.md"))
        )
        if taken and not overwrite:
            raise InputError(
                f"output_dir={folder} holds the results of another study. Choose another folder, "
                "or add overwrite=true."
            )
        marker.write_text(identity)


def run_study(config: Any) -> None:
    hydra, settings = HydraConfig.get(), json.loads(unquote(config.settings))
    with plain_messages():
        checks.one_of("figures", config.figures, ("png", "svg"))
        for module in "models", "tasks", "corpus":  # the same notices would come with every fit
            logging.getLogger(f"torchtopics.{module}").setLevel(logging.ERROR)
        parts = read_study(config.name)
        planner = Planner(settings)
        cells = planner.plan(parts)
        wanted = config.output_dir or (hydra.sweep.dir if hydra.mode == RunMode.MULTIRUN else None)
        root = Path(wanted).expanduser() if wanted else new_folder(f"study_{Path(config.name).stem}")
        folder = root / Path(config.name).stem if config.subfolders else root
        planner.protect_inputs([folder / name for name in ("results.csv", "verdicts.csv", "findings.md")])
        decisive = sorted(
            each for each in settings if key_of(each) not in ("device", "n_jobs", "batch_size", "data_dir")
        )
        _claim(folder, json.dumps([config.name, decisive]), config.overwrite)
        logger.info(
            f"{len(cells):,} cells need {len(by_fit(cells)):,} fits. If this stops, "
            f"add output_dir={root} to the same command."
        )
        chosen = {key_of(each): each.partition("=")[2] for each in settings}
        with own_device(chosen.get("device", "auto"), chosen.get("backend", "auto")) as device:
            runner = Runner(root, device)
            rows = runner.run(cells)
        with FileLock(folder / "cells" / "results.lock"):
            verdicts = write_results(folder, parts, rows, config.figures)
        if verdicts:
            print_table("Findings", ["part", "finding", "verdict"], [list(each[:3]) for each in verdicts])
        print(f"\nResults are in {folder}; open {folder / 'findings.md'}")
        failed = [cell for cell in cells if cell.key in runner.failures]
        for cell in failed:
            print(f"Failed: {cell}: {runner.failures[cell.key]}", file=sys.stderr)
        if failed:
            sys.exit(1)
