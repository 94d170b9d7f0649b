"""From a composed config to a model, a data set and a task, refusing whatever would do nothing."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from hydra.errors import HydraException
from hydra.utils import get_class, get_method
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from torchtopics.corpus.text import TOKENIZERS
from torchtopics.datasets import Dataset, load_dataset
from torchtopics.errors import HoldsCounts, InputError
from torchtopics.experiment.arguments import CONF
from torchtopics.experiment.outputs import MODEL
from torchtopics.io.files import files_in
from torchtopics.models import checks, load
from torchtopics.models.estimator import Estimator
from torchtopics.tasks import Clustering, Retrieval, TopicQuality
from torchtopics.tasks.base import Task
from torchtopics.tasks.search import candidates

logger = logging.getLogger(__name__)

Config = dict[str, Any]
# Root keys that reach a model only if its config refers to them.
MODEL_KEYS = (
    "n_topics",
    "max_iter",
    "alpha",
    "beta",
    "n_chains",
    "seed_words",
    "device",
    "backend",
    "n_jobs",
    "batch_size",
)
_FOR_TRANSFORM = ("device", "backend", "n_jobs", "batch_size")
_TEXT_KEYS = ("language", "stop_words", "stem", "min_df", "max_df", "max_features", "tokenizer")
_NEUTRAL = {"n_chains": 1, "device": "cpu"}  # true of a model that lacks the setting


def _is_set(config: Config, key: str) -> bool:
    return (
        config[key] is not None
        and config[key] not in (["auto"] if key in ("device", "backend") else [])
        and config[key] != _NEUTRAL.get(key)
    )


def _given(section: Config) -> Config:
    return {
        key: value
        for key, value in section.items()
        if value is not None and key not in ("_target_", "name", "model_defaults")
    }


def resolve(composed: Any) -> Config:
    """A plain, checked config, in which the task has filled in the model's unset keys."""
    try:
        config: Any = OmegaConf.to_container(composed, resolve=True)
    except OmegaConfBaseException as error:
        raise InputError(str(error).splitlines()[0]) from None
    model, task = config["model"], config["task"]
    checks.whole("seed", config["seed"], 0, 2**32 - 1)
    checks.whole("eval_every", config["eval_every"], 0)
    checks.number("checkpoint_seconds", config["checkpoint_seconds"], 0, 1e9)
    checks.flag("overwrite", config["overwrite"])
    if task["name"] == "transform":
        _check_transform(config)
        return dict(config)
    if config["model_path"]:
        raise InputError(
            "model_path is for task=transform. To train a saved model further, use warm_start=<path>."
        )
    for key in MODEL_KEYS:
        if _is_set(config, key) and key not in model:
            raise InputError(f"model={model['name']} has no {key}, so {key}={config[key]} would do nothing.")
        if _is_set(config, key) and model[key] != config[key]:
            raise InputError(f"{key} and model.{key} are both set. Set one.")
    if config["search"]["metric"] and not searching(config):
        raise InputError(
            "search.metric needs search.n_topics or search.alpha, such as search.n_topics=[10,20,40]."
        )
    for key in "n_topics", "alpha":
        if config["search"][key] is not None and model.get(key) is not None:
            raise InputError(f"{key} and search.{key} are both set. Set one.")
    if config["warm_start"]:
        if searching(config) or "n_chains" not in model:
            raise InputError(
                "warm_start continues one LDA, PLSA, SAM or movMF model, and cannot be part of a search."
            )
        return dict(config)  # what is not set comes from the saved model
    defaults = task["model_defaults"]
    for key, value in (defaults["all"] | defaults.get(model["name"], {})).items():
        if key in model and model[key] is None:
            model[key] = value
    if task.get("consensus") and (model.get("n_chains") or 1) == 1:
        raise InputError("task.consensus needs several chains. Set n_chains, for example to 8.")
    if model["n_topics"] == "classes":  # known once the data is read
        vector = isinstance(model.get("alpha"), list) and np.ndim(model["alpha"][0]) == 0
        checked = build_model(
            config, max(len(model["alpha"]) if vector else 1, np.size(model.get("seed_words") or 1))
        )
    else:
        checked = build_model(config)
    if searching(config):
        candidates(checked, config["search"]["n_topics"], config["search"]["alpha"])
    return dict(config)


def searching(config: Config) -> bool:
    return any(config["search"][key] is not None for key in ("n_topics", "alpha"))


def _check_transform(config: Config) -> None:
    if not config["model_path"]:
        raise InputError("task=transform needs model_path=<a model.safetensors>.")
    own: Any = OmegaConf.to_container(OmegaConf.load(CONF / "model" / f"{config['model']['name']}.yaml"))
    unused = [
        key
        for key in (*MODEL_KEYS, "warm_start", "resume")
        if key not in _FOR_TRANSFORM and _is_set(config, key)
    ]
    unused += [
        f"model.{key}"
        for key, value in own.items()
        if "${" not in str(value) and config["model"][key] != value
    ]
    unused += [f"dataset.{key}" for key in _TEXT_KEYS[:-1] if config["dataset"][key] is not None]
    unused += [f"search.{key}" for key in _given(config["search"])]
    if unused:
        raise InputError(
            f"task=transform uses the saved model's own settings, so {', '.join(unused)} would do nothing."
        )


def model_settings(config: Config) -> Config:
    return {key: None if value == "none" else value for key, value in _given(config["model"]).items()}


def build_model(config: Config, n_classes: int | None = None) -> Any:
    settings = model_settings(config)
    if settings.get("n_topics") == "classes":
        settings["n_topics"] = n_classes or "classes"
    model: Estimator = get_class(config["model"]["_target_"])(**settings)
    model._check_settings()
    return model


def tokenizer(config: Config) -> Any:
    """A built-in one's name, or the function that a dotted path names."""
    name = config["dataset"]["tokenizer"]
    if name is None or name in TOKENIZERS:
        return name
    try:
        logging.getLogger("hydra.utils").disabled = True  # it would log the error as well
        return get_method(str(name))
    except (ImportError, ValueError, HydraException):
        raise InputError(
            f"dataset.tokenizer={name} is not {', '.join(TOKENIZERS)}, "
            "or an importable function such as jieba.lcut."
        ) from None


def open_model(config: Config, key: str) -> Any:
    path, given = Path(config[key]).expanduser(), tokenizer(config)
    return load(path / MODEL if path.is_dir() else path, tokenizer=given if callable(given) else None)


def build_dataset(config: Config, saved_model: Any = None) -> Dataset:
    """Texts for a saved model are read as its training texts were."""
    options = _given(config["dataset"] | {"tokenizer": tokenizer(config)})
    stop_words = options.get("stop_words")
    if isinstance(stop_words, str) and (Path(stop_words).expanduser().exists() or Path(stop_words).suffix):
        options["stop_words"] = (
            "".join(files_in(Path(stop_words).expanduser())[0].lines()).replace(",", " ").split()
        )
    text = saved_model and saved_model._text_settings
    if text is not None:
        text.splitter()  # a missing tokenizer is reported before any reading
        options |= vars(text)
        if config["task"]["name"] == "transform":  # the model's vocabulary does the pruning
            options |= {"min_df": 1, "max_df": 1.0}
    try:
        return load_dataset(config["dataset"]["name"], config["data_dir"], **options)
    except HoldsCounts:
        if text is None:
            raise
        return build_dataset(config)


def build_task(config: Config, dataset: Dataset) -> Task:
    kind = get_class(config["task"]["_target_"])
    if kind is TopicQuality and dataset.corpus.vocabulary is None and config["dataset"]["name"] != "file":
        raise InputError(
            f"task=topics needs words, and {dataset.name} has no vocabulary. "
            "Use task=clustering or task=classification."
        )
    judged = (dataset.queries, dataset.qrels) if kind is Retrieval else ()
    task: Task = kind(dataset.corpus, *judged, **_given(config["task"]))
    return task


def n_classes(task: Task) -> int | None:
    return task.n_classes if isinstance(task, Clustering) else None


def effective(config: Config, model: Any) -> Config:
    """The config with the values that the model really has, to be saved beside it."""
    settings = {key: value for key, value in model.get_params().items() if key in config["model"]}
    names = {"name": config["model"]["name"], "_target_": config["model"]["_target_"]}
    task = {key: value for key, value in config["task"].items() if key != "model_defaults"}
    return (
        config
        | {key: settings[key] for key in MODEL_KEYS if key in settings}
        | {"model": names | settings, "task": task}
    )
