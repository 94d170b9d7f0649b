"""What varies in a sweep: it names the jobs' runs in TensorBoard, and heads the closing table."""

import json
import os
import re
import time
from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from torchtopics.experiment.config.arguments import key_of, parse
from torchtopics.experiment.config.stored_run import read_run
from torchtopics.experiment.output.console import print_table
from torchtopics.io.sheets import write_sheet
from torchtopics.report.metrics import shown

HEADLINES = ("map", "nmi", "error", "perplexity", "npmi")
_PRINTED = (*HEADLINES, "no_topics_map", "kmeans_nmi", "tfidf_error", "train_seconds")
_SWEPT = "TORCHTOPICS_SWEPT"  # a job may run in another process, and sees only its own values


def _swept_keys(overrides: list[str]) -> list[str]:
    return [each.key_or_group for each in parse(overrides) if each.is_sweep_override()]


def telling_jobs(overrides: list[str]) -> str:
    """One more override, by which each job learns what varies."""
    return f"++hydra.job.env_set.{_SWEPT}='{' '.join(_swept_keys(overrides))}'"


def _values(overrides: list[str], keys: list[str]) -> dict[str, str]:
    typed = {key_of(each): each.partition("=")[2].strip("'") for each in overrides}
    return {key: typed.get(key, "null") for key in keys}


def job_name(overrides: list[str]) -> str:
    """Such as ``alpha=0.1,seed=2``, fit for a folder."""
    values = _values(overrides, os.environ.get(_SWEPT, "").split())
    name = ",".join(f"{key}={value.rstrip('/').rpartition('/')[2]}" for key, value in values.items())
    return re.sub(r"[^\w=,.+-]+", "_", name)[:100]


class Table(Callback):
    """Hydra calls it round a sweep. It writes sweep.csv, with a row for each job."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        self._began = time.time() - 2  # some file systems keep times coarsely

    def on_multirun_end(self, config: DictConfig, **_: Any) -> None:
        root = Path(config.output_dir or config.hydra.sweep.dir).expanduser()
        keys = _swept_keys(list(config.hydra.overrides.task))
        rows: list[dict[str, Any]] = []
        ours = [
            each
            for each in root.glob("*/metrics.json")
            if each.parent.name.isdigit() and each.stat().st_mtime >= self._began
        ]
        for path in sorted(ours, key=lambda each: int(each.parent.name)):
            settings = _values(read_run(path.parent).overrides, keys)
            metrics = json.loads(path.read_text())
            rows.append(
                {"job": int(path.parent.name), **settings}
                | {key: metrics[key] for key in metrics if key not in keys}
            )
        columns = list(dict.fromkeys(key for row in rows for key in row))
        write_sheet(root / "sweep.csv", columns, ([row.get(key) for key in columns] for row in rows))
        headlines = [key for key in _PRINTED if key in columns]
        cells = [
            [
                row["job"],
                *(row[key] for key in keys),
                *(shown(row[key]) if key in row else "" for key in headlines),
            ]
            for row in rows
        ]
        print_table("The sweep", ["job", *keys, *headlines], cells)
        print(f"All metrics are in {root / 'sweep.csv'}")
