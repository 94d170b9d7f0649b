"""What of an estimator goes into a model file or a checkpoint."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from torchtopics.corpus.text import NOT_STORED
from torchtopics.io.model_file import write_model_file

# These say how a fit runs, not what it computes, and may differ when it is resumed.
RUNTIME_SETTINGS = ("device", "backend", "n_jobs", "batch_size", "distributed", "callbacks", "verbose")


def stored_settings(model: Any) -> dict[str, Any]:
    settings = {name: value for name, value in model.get_params(deep=False).items() if name != "callbacks"}
    if isinstance(model.random_state, np.random.RandomState | np.random.Generator):
        settings["random_state"] = None  # the seed that it gave is stored
    return dict(settings)


def write_model(
    model: Any,
    path: Any,
    checkpoint: dict[str, Any] | None = None,
    state: dict[str, np.ndarray] | None = None,
) -> None:
    text = model._text_settings
    if text is not None and callable(text.tokenizer):
        text = replace(text, tokenizer=NOT_STORED)
    header = {
        "model": model._stored_name,
        "settings": stored_settings(model),
        "text": None if text is None else vars(text),
        "seed": model._seed,
        "n_iter": model.n_iter_,
        "backend": model.backend_,
        "checkpoint": checkpoint,
    }
    arrays = {f"fitted/{name}": array for name, array in model._arrays().items()}
    arrays["history_iter"] = model.history_iter_
    if model.vocabulary_ is not None:  # an array, because safetensors limits the header's size
        arrays["vocabulary"] = np.frombuffer(json.dumps(model.vocabulary_).encode(), np.uint8)
    write_model_file(path, header, arrays | (state or {}))


def group(arrays: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
