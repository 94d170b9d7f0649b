"""A run's metrics and its table of topics, as files."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from torchtopics.fitted.words import readable_words
from torchtopics.io.model_file import replacing
from torchtopics.io.sheets import write_sheet
from torchtopics.models import TopicModel

_N_WORDS = 20


def write_metrics(folder: Path, metrics: dict[str, float]) -> None:
    with replacing(folder / "metrics.json") as temporary:
        temporary.write_text(json.dumps(metrics, indent=2) + "\n")


def write_topics(folder: Path, model: TopicModel, shares: np.ndarray) -> None:
    columns: dict[str, Any] = {"topic": range(len(shares)), "share": shares.round(6).tolist()}
    if model.topic_stability_ is not None:
        columns["stability"] = model.topic_stability_.astype(float).round(4).tolist()
    columns["top_words"] = map(" ".join, readable_words(model, _N_WORDS))
    if model.components_.min() < 0:
        columns["negative_words"] = map(" ".join, readable_words(model, _N_WORDS, negative=True))
    columns["name"] = model.topic_names_
    write_sheet(folder / "topics.csv", list(columns), zip(*columns.values(), strict=True))
