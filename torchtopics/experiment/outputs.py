"""A run's folder, and the files in it."""

import csv
import json
import os
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import yaml

from torchtopics.corpus import Corpus
from torchtopics.errors import InputError
from torchtopics.experiment.arguments import OVERRIDES_FILE, PATH_KEYS, key_of, quoted
from torchtopics.io.model_file import replacing
from torchtopics.io.sheets import as_text, open_sheet, write_sheet
from torchtopics.report.summary import DocumentSummary

MODEL, CHECKPOINT = "model.safetensors", "checkpoint.safetensors"
_RESULTS = (
    MODEL,
    CHECKPOINT,
    "metrics.json",
    "topics.csv",
    "doc_topics.csv",
    "report.html",
    "run.trec",
    "search.csv",
    "search.png",
)
_N_WORDS = 20


def _earlier_files(folder: Path, patterns: Iterable[str]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(folder.glob(pattern))]


def check_folder(folder: Path, overwrite: bool) -> None:
    """Before any work: the folder can be written, and holds no results that would be lost."""
    existing = next(each for each in (folder.absolute(), *folder.absolute().parents) if each.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"output_dir={folder} cannot be written: {existing} is not a writable folder.")
    # A config.yaml without our own file beside it is the user's.
    ours = (folder / OVERRIDES_FILE).exists()
    earlier = _earlier_files(folder, _RESULTS if ours else (*_RESULTS, "config.yaml"))
    if earlier and not overwrite:
        raise InputError(
            f"output_dir={folder} already holds {earlier[0].name}. Choose another folder, "
            f"continue that run with resume={folder}, or replace it with overwrite=true."
        )


def make_folder(wanted: Path | None, name: str, keep: Iterable[Path] = ()) -> Path:
    """The folder asked for, cleared of an earlier run's files but for ``keep``, or a new one."""
    if wanted is None:
        Path("outputs").mkdir(exist_ok=True)
        folder = Path(
            os.path.relpath(
                tempfile.mkdtemp(prefix=f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{name}_", dir="outputs")
            )
        )
        folder.chmod(Path("outputs").stat().st_mode)
        return folder
    wanted.mkdir(parents=True, exist_ok=True)
    for path in _earlier_files(wanted, (*_RESULTS, "events.out.tfevents.*")):
        if path.resolve() not in [each.resolve() for each in keep]:
            path.unlink()
    return wanted


def write_config(folder: Path, config: dict[str, Any], overrides: list[str]) -> None:
    """The resolved config, and the overrides with absolute paths, from which ``resume`` rebuilds the run."""
    (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False, allow_unicode=True), "utf-8")
    kept = [
        each
        for each in overrides
        if key_of(each) not in (*PATH_KEYS, "overwrite") and not key_of(each).startswith("hydra")
    ]
    for key in PATH_KEYS:
        section, _, name = key.rpartition(".")
        value = (config[section] if section else config).get(name)
        if value and key not in ("output_dir", "resume"):
            kept.append(f"{key}={quoted(Path(value).expanduser().absolute())}")
    (folder / OVERRIDES_FILE).write_text(json.dumps(kept))


def write_metrics(folder: Path, metrics: dict[str, float]) -> None:
    with replacing(folder / "metrics.json") as temporary:
        temporary.write_text(json.dumps(metrics, indent=2) + "\n")


def write_doc_topics(
    folder: Path, corpus: Corpus, n_topics: int, blocks: Iterable[np.ndarray]
) -> DocumentSummary:
    """A row for each document, a block at a time. An empty document has no top topic."""
    summary, done = DocumentSummary(n_topics), 0
    numbers, labelled = ",%.5g" * n_topics + "\r\n", corpus.labels is not None
    with open_sheet(folder / "doc_topics.csv") as out:
        csv.writer(out).writerow(
            ["id", *["label"] * labelled, "top_topic", *(f"topic_{k}" for k in range(n_topics))]
        )
        pending: list[str] = []  # the csv module quotes the texts; numbers are quicker without it
        names = csv.writer(SimpleNamespace(write=pending.append))
        for block in blocks:
            rows = slice(done, done + len(block))
            sizes = np.diff(corpus.counts.indptr[done : rows.stop + 1])
            summary.add(done, block, sizes)
            tops = [
                top if size else ""
                for top, size in zip(block.argmax(axis=1).tolist(), sizes.tolist(), strict=True)
            ]
            labels = [] if corpus.labels is None else [map(as_text, corpus.labels[rows].tolist())]
            names.writerows(zip(map(as_text, corpus.ids[rows]), *labels, tops, strict=True))
            out.writelines(
                start[:-2] + numbers % tuple(row) for start, row in zip(pending, block.tolist(), strict=True)
            )
            pending.clear()
            done = rows.stop
    return summary


def write_topics(folder: Path, model: Any, shares: np.ndarray) -> None:
    columns: dict[str, Any] = {"topic": range(len(shares)), "share": shares.round(6).tolist()}
    if model.topic_stability_ is not None:
        columns["stability"] = model.topic_stability_.astype(float).round(4).tolist()
    columns["top_words"] = map(" ".join, model.top_words(_N_WORDS))
    if model.components_.min() < 0:
        columns["negative_words"] = map(" ".join, model.top_words(_N_WORDS, negative=True))
    write_sheet(folder / "topics.csv", list(columns), zip(*columns.values(), strict=True))
