"""From a study's grids to checked cells, grouped by the fit that they share."""

import hashlib
import json
import logging
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from torchtopics import checks
from torchtopics.checks import RUNTIME_SETTINGS
from torchtopics.datasets import Dataset
from torchtopics.errors import InputError
from torchtopics.experiment.config.arguments import MODEL_KEYS
from torchtopics.experiment.config.composition import compose_values, defaults_for, values_of
from torchtopics.experiment.config.settings import Settings, validate
from torchtopics.experiment.jobs import parts
from torchtopics.experiment.output.folder import protect_inputs
from torchtopics.models.base import TopicModel
from torchtopics.study.definition import MEASURES, Part
from torchtopics.tasks.base import Task, class_numbers

logger = logging.getLogger(__name__)


class Unsuitable(InputError):
    """The data lacks what a task needs."""


class TooFewClasses(Unsuitable):
    """The data suits the task, but not this cell of its grid."""


@dataclass(frozen=True)
class Cell:
    part: Part
    columns: dict[str, Any]  # what identifies its rows in the table
    model: TopicModel
    task: Task
    fit_key: str
    key: str  # of its measurement; cells of different parts can share one too

    def __str__(self) -> str:
        settings = (f"{key}={value}" for key, value in self.columns.items() if key not in ("part", "line"))
        return f"{self.part.name}: {' '.join(settings)}"


def _digest(*things: Any) -> str:
    return hashlib.sha256(json.dumps(things, sort_keys=True, default=str).encode()).hexdigest()[:20]


class Planner:
    """``overrides`` are the user's; each replaces the grid's values for its key."""

    def __init__(self, overrides: list[str]) -> None:
        self._fixed = values_of(overrides)
        self._sources: list[Settings] = []  # one cell's for each data set
        self._datasets: dict[str, Dataset] = {}
        self._tasks: dict[str, tuple[Task, str]] = {}
        self._used: set[str] = set()

    def _config(self, settings: dict[str, Any]) -> Settings:
        """A setting of the user's such as alpha is only for the cells whose model or task has it."""
        values = {key: value for key, value in settings.items() if key != "classes"}
        groups = defaults_for(values | self._fixed)
        for key, value in self._fixed.items():
            owner = _owner(key)
            if owner is None or key.rpartition(".")[2] in groups[owner]:
                values[key] = value
                self._used.add(key)
        if groups.task.name == "retrieval":  # the paper's protocol, unless the study asks for more
            values = {"task.bm25": 0, "task.feedback": 0} | values
        if "n_starts" in groups.model:  # the papers make single starts
            values = {"n_starts": 1} | values
        config = validate(compose_values(values))
        if config.transforming or config.searching or config.warm_start:
            raise InputError(
                "A study fits each model afresh, so it takes no task=transform, search or warm_start."
            )
        return config

    def _task(self, config: Settings, n_classes: int | None) -> tuple[Task, str]:
        """Also a digest of the task and its data, so that a changed file is measured again."""
        source = _digest(config.dataset, config.data_dir)
        key = _digest(source, config.task, n_classes and (n_classes, config.seed))
        if key not in self._tasks:
            if source not in self._datasets:
                self._sources.append(config)
                self._datasets[source] = parts.build_dataset(config)
            dataset, name = self._datasets[source], config.task["name"]
            if (name == "retrieval" and not dataset.queries) or (
                name in ("clustering", "classification") and dataset.corpus.labels is None
            ):
                raise Unsuitable(f"{dataset.name} has no {'queries' if name == 'retrieval' else 'labels'}")
            if name == "topics" and dataset.corpus.vocabulary is None and config.dataset["name"] != "file":
                raise Unsuitable(f"{dataset.name} has no words")
            dataset = _some_classes(dataset, n_classes, config.seed) if n_classes else dataset
            labels = None if dataset.corpus.labels is None else dataset.corpus.labels.tolist()
            identity = _digest(
                dataset.corpus.fingerprint, labels, dataset.queries, dataset.qrels, config.task
            )
            self._tasks[key] = parts.build_task(config, dataset), identity
        return self._tasks[key]

    def _cell(self, part: Part, line: str, settings: dict[str, Any]) -> Cell:
        config = self._config(settings | ({"max_iter": max(part.iterations)} if part.iterations else {}))
        task, identity = self._task(config, settings.get("classes"))
        model = parts.build_model(config, task)
        model.check(task.train)
        if part.iterations and "callbacks" not in model.get_params():
            raise InputError(f"model={config.model['name']} cannot give a curve over iterations.")
        if MEASURES[part.measure] not in (None, config.task["name"]):
            raise InputError(f"measure: {part.measure} needs task: {MEASURES[part.measure]}.")
        columns = {"part": part.name, "line": line, **config.choices, "seed": config.seed}
        columns |= {key: value for key, value in settings.items() if key not in columns}
        chosen = {key: value for key, value in model.get_params().items() if key not in RUNTIME_SETTINGS}
        fit_key = _digest(type(model).__name__, chosen, task.train.fingerprint, config.backend)
        return Cell(
            part,
            columns,
            model,
            task,
            fit_key,
            _digest(fit_key, identity, part.measure, part.iterations, bool(part.baselines)),
        )

    def _cells(self, part: Part) -> list[Cell]:
        own_data = "dataset" in self._fixed
        cells: dict[str, Cell] = {}
        for line, settings in part.cells():
            kept = {
                key: value
                for key, value in settings.items()
                if key not in self._fixed and not (own_data and key.startswith("dataset."))
            }
            name = _digest(line, kept)
            try:
                cells[name] = cells.get(name) or self._cell(part, line, kept)
            except Unsuitable as error:
                if not own_data:
                    raise InputError(f"{part.name}: {error}.") from None
                if not isinstance(error, TooFewClasses):
                    logger.warning(f"Skipping {part.name}: {error}.")
                    return []
            except InputError as error:
                raise InputError(f"{part.name}: {error}") from None
        return list(cells.values())

    def plan(self, parts: list[Part]) -> list[Cell]:
        """Every cell is checked, and every data set read, before anything is fitted."""
        cells = [cell for part in parts for cell in self._cells(part)]
        if unused := sorted(self._fixed.keys() - self._used):
            raise InputError(f"No model, data set or task of this study has the setting {unused[0]}.")
        if not cells:
            raise InputError("No part of this study can run on this data set.")
        return cells

    def protect_inputs(self, results: list[Path]) -> None:
        for config in self._sources:
            protect_inputs(config, results)


def _owner(key: str) -> str | None:
    """The group, model or task, whose choice decides whether the setting exists."""
    section = "model" if key in MODEL_KEYS else key.rpartition(".")[0]
    return section if section in ("model", "task") else None


def _some_classes(dataset: Dataset, n_classes: int, seed: int) -> Dataset:
    """The documents of a random choice of classes, over the words that they use."""
    classes = class_numbers(dataset.corpus, "classes")
    if checks.whole("classes", n_classes, 2) > classes.max() + 1:
        raise TooFewClasses(f"{dataset.name} has fewer than {n_classes} classes")
    if n_classes == classes.max() + 1:
        return dataset
    part = dataset.corpus[
        np.isin(classes, np.random.default_rng(seed).choice(classes.max() + 1, n_classes, replace=False))
    ]
    used = np.unique(part.counts.indices)
    words = part.vocabulary and [part.vocabulary[word] for word in used]
    return Dataset(
        dataset.name,
        type(part)(part.counts[:, used], words, ids=part.ids, labels=part.labels, metadata=part.metadata),
    )


def by_fit(cells: list[Cell]) -> dict[str, list[Cell]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[cell.fit_key].append(cell)
    return dict(groups)
