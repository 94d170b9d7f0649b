"""``task=transform``: a saved model applied to new documents."""

from copy import copy
from pathlib import Path

import numpy as np

from torchtopics.datasets import Dataset
from torchtopics.errors import InputError
from torchtopics.experiment import config as configs
from torchtopics.experiment import outputs
from torchtopics.experiment.config import Config
from torchtopics.experiment.presenting import inferred, present
from torchtopics.models.inputs import note_empty
from torchtopics.training.ranks import launched_by_torchrun


def transform(config: Config, overrides: list[str], wanted: Path | None, device: str) -> dict[str, float]:
    if launched_by_torchrun():
        raise InputError("task=transform runs in one process. Start it without torchrun.")
    model = configs.open_model(config, "model_path")
    runtime = {key: config[key] for key in ("backend", "n_jobs", "batch_size")} | {"device": device}
    model.set_params(
        **{key: value for key, value in runtime.items() if key in model.get_params()}
    )._check_settings()
    dataset = configs.build_dataset(config, model)
    corpus = copy(dataset.corpus)
    corpus.counts, corpus.vocabulary = model._read(corpus), model.vocabulary_
    note_empty(corpus.counts)
    source = Path(config["model_path"]).expanduser()
    folder = outputs.make_folder(wanted, "transform", keep=[source, source / outputs.MODEL])
    outputs.write_config(folder, {key: value for key, value in config.items() if key != "model"}, overrides)
    metrics = {"n_documents": len(corpus), "n_empty": int((np.diff(corpus.counts.indptr) == 0).sum())}
    outputs.write_metrics(folder, metrics)  # type: ignore[arg-type]
    present(folder, model, Dataset(dataset.name, corpus), inferred(model, corpus), {})
    return dict(metrics)
