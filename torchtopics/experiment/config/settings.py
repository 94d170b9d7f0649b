"""A run's settings as a structured config, validated once. Whatever would do nothing is refused."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from hydra.utils import get_class
from omegaconf import DictConfig, OmegaConf, ValidationError
from omegaconf.errors import OmegaConfBaseException

from torchtopics import checks
from torchtopics.analysis.groups import PERIODS
from torchtopics.analysis.questions.correlations import require_enough_topics
from torchtopics.analysis.questions.survey import Asked
from torchtopics.core.training.ranks import launched_by_torchrun
from torchtopics.errors import InputError
from torchtopics.experiment.config.arguments import MODEL_KEYS, RUNTIME_KEYS, TEXT_KEYS, options
from torchtopics.experiment.config.composition import defaults
from torchtopics.models import TopicModel
from torchtopics.tasks.selection import candidates

_NEUTRAL = {
    "n_chains": (1,),
    "correlations": (False,),
    "map": (False,),
    "level": ("topics",),
    "n_starts": (1, "auto"),
    "device": ("auto", "cpu"),
    "backend": ("auto",),
}  # true of any model
_KINDS = {
    "overwrite": "true or false",
    "correlations": "true or false",
    "map": "true or false",
    "doc_topics.text": "true or false",
    "doc_topics.by_shard": "true or false",
    "checkpoint_seconds": "a number",
    "seed": "a whole number",
    "eval_every": "a whole number",
}

# A group's name, its `_target_`, and the arguments of that target, which checks them itself.
Group = dict[str, Any]


def arguments(group: Group) -> dict[str, Any]:
    """Those that are set."""
    return {
        key: value
        for key, value in group.items()
        if value is not None and key not in ("_target_", "name", "model_defaults")
    }


@dataclass
class Search:
    n_topics: Any
    alpha: Any
    metric: str | None


@dataclass
class DocTopics:
    format: str
    top: Any
    text: bool
    reject: Any
    by_shard: bool


@dataclass
class Settings:
    """conf/config.yaml has the defaults, and docs/command-line.md the meanings."""

    n_topics: Any
    max_iter: Any
    alpha: Any
    beta: Any
    n_chains: Any
    n_starts: Any
    seed_words: Any
    codebook: str | None
    codebook_column: str | None
    covariates: str | None
    seed: int
    by: Any
    period: str | None
    cluster: str | None
    weights: str | None
    correlations: bool
    map: bool
    names: str | None
    n_themes: Any
    level: str
    drop: Any
    device: str
    backend: str
    n_jobs: Any
    batch_size: Any
    data_dir: str | None
    output_dir: str | None
    overwrite: bool
    resume: str | None
    repeat: str | None
    warm_start: str | None
    model_path: str | None
    eval_every: int | None
    checkpoint_seconds: float
    doc_topics: DocTopics
    search: Search
    dataset: dict[str, Any]
    model: dict[str, Any]
    task: dict[str, Any]

    @property
    def choices(self) -> dict[str, str]:
        return {"model": self.model["name"], "dataset": self.dataset["name"], "task": self.task["name"]}

    @property
    def searching(self) -> bool:
        return self.search.n_topics is not None or self.search.alpha is not None

    @property
    def transforming(self) -> bool:
        """Whether a saved model is applied or extended, and none is trained afresh."""
        return self.task["name"] in ("transform", "extend", "rank")

    @property
    def streams(self) -> bool:
        """Whether a large source is labelled a part at a time."""
        is_on_files = self.task["name"] == "transform" and bool(self.dataset.get("path"))
        needs_all = any(self.dataset.get(key) for key in ("cache", "embeddings", "queries", "qrels"))
        return is_on_files and not needs_all and self.task.get("sample") is not None

    @property
    def changes_model(self) -> bool:
        """Whether a saved model is changed, and so saved anew."""
        return self.task["name"] == "extend" or any(map(self.is_set, ("names", "drop", "n_themes")))

    def asked(self, formula: str | None) -> Asked:
        by = [] if self.by is None else list(map(str, self.by if isinstance(self.by, list) else [self.by]))
        return Asked(by, formula, self.cluster, self.period, self.weights, self.correlations)

    def is_set(self, key: str) -> bool:
        return getattr(self, key) not in (None, *_NEUTRAL.get(key, ()))

    def model_arguments(self) -> dict[str, Any]:
        return {key: None if value == "none" else value for key, value in arguments(self.model).items()}

    def model_class(self) -> type[TopicModel]:
        try:
            kind = get_class(self.model["_target_"])
        except ImportError:
            raise InputError(f"{self.model['_target_']} cannot be imported. Is it on PYTHONPATH?") from None
        if not issubclass(kind, TopicModel):
            raise InputError(f"{self.model['_target_']} is not a subclass of TopicModel.")
        return kind

    def new_model(self, n_classes: int | None = None) -> TopicModel:
        given = self.model_arguments()
        if given.get("n_topics") == "classes" and n_classes:
            given["n_topics"] = n_classes
        model = self.model_class()(**given)
        model.check()
        return model


def _typed(config: DictConfig) -> Settings:
    try:
        settings = OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(Settings), config))
    except OmegaConfBaseException as error:
        key = str(error.full_key)
        if isinstance(error, ValidationError) and key in _KINDS:
            raise InputError(f"{key} must be {_KINDS[key]}, not {OmegaConf.select(config, key)!r}.") from None
        raise InputError(f"{key}: {str(error).splitlines()[0]}") from None
    assert isinstance(settings, Settings)
    return settings


def _check_transform(settings: Settings) -> None:
    if not settings.model_path:
        raise InputError(f"task={settings.task['name']} needs model_path=<a model.safetensors>.")
    is_ours = settings.model["name"] in options("model")
    own = defaults((("model", settings.model["name"]),)).model if is_ours else {}
    unused = [
        key
        for key in (*MODEL_KEYS, "warm_start", "codebook", "codebook_column")
        if key not in (*RUNTIME_KEYS, "covariates") and settings.is_set(key)
    ]
    unused += [
        f"model.{key}"
        for key in own
        if not OmegaConf.is_interpolation(own, key) and own[key] != settings.model[key] and key != "encoder"
    ]
    unused += [f"dataset.{key}" for key in TEXT_KEYS if settings.dataset[key] is not None]
    unused += [f"search.{key}" for key in arguments(asdict(settings.search))]
    if settings.task["name"] == "rank":
        checks.whole("task.k", settings.task["k"], 1)
        checks.whole("task.shown", settings.task["shown"], 1)
        of_tables = "covariates", "by", "correlations", "map", "names", "n_themes", "level", "drop"
        if analyses := list(filter(settings.is_set, of_tables)):
            raise InputError(f"With task=rank, {', '.join(analyses)} would do nothing. Use task=transform.")
    if settings.resume and not settings.doc_topics.by_shard:
        raise InputError(
            f"task={settings.task['name']} resumes only with doc_topics.by_shard=true. Run it again."
        )
    if settings.task.get("sample") is not None:
        checks.whole("task.sample", settings.task["sample"], 2)
    if unused:
        raise InputError(
            f"task={settings.task['name']} uses the saved model's own settings, "
            f"so {', '.join(unused)} would do nothing."
        )


def _check_combination(settings: Settings) -> None:
    model = settings.model
    if settings.model_path:
        raise InputError(
            "model_path is for task=transform, extend or rank. To train a saved model further, use "
            "warm_start=<path>."
        )
    if settings.drop is not None:
        raise InputError(
            "drop is for a model that is trained already. Use task=transform model_path=<its run>."
        )
    if settings.names and not settings.warm_start:
        raise InputError(
            "names belong to a model that is trained already. Use task=transform model_path=<its run>, "
            "or warm_start=<its run>."
        )
    for key in filter(settings.is_set, MODEL_KEYS):
        value = getattr(settings, key)
        if key not in model:
            raise InputError(f"model={model['name']} has no {key}, so {key}={value} would do nothing.")
        if model[key] != value:
            raise InputError(f"{key} and model.{key} are both set. Set one.")
    if settings.seed_words and (settings.codebook or settings.codebook_column):
        raise InputError("seed_words and a codebook are both set. Put the words in the codebook.")
    if settings.search.metric and not settings.searching:
        raise InputError(
            "search.metric needs search.n_topics or search.alpha, such as search.n_topics=[10,20,40]."
        )
    for key in "n_topics", "alpha":
        if getattr(settings.search, key) is not None and model.get(key) is not None:
            raise InputError(f"{key} and search.{key} are both set. Set one.")
    if settings.warm_start and (settings.searching or "n_chains" not in model):
        raise InputError(
            "warm_start continues one model of ours, not scikit-learn's, and cannot be part of a search."
        )


def _check_doc_topics(form: DocTopics) -> None:
    checks.one_of("doc_topics.format", form.format, ("csv", "parquet"))
    if not isinstance(form.reject, bool):
        checks.number("doc_topics.reject, if not true or false,", form.reject, 0, 0.5)
    if form.top is not None:
        checks.whole("doc_topics.top", form.top, 1)


def _check_by_shard(settings: Settings) -> None:
    if not settings.streams or settings.dataset["sample"]:
        raise InputError(
            "doc_topics.by_shard is for task=transform on files of texts. It does not go with dataset.cache, "
            "dataset.embeddings, dataset.sample or task.sample=null."
        )
    if launched_by_torchrun() and not (settings.output_dir or settings.resume):
        raise InputError("The ranks need an output_dir that they all can reach.")


def _check_analysis(settings: Settings) -> None:
    checks.one_of("level", settings.level, ("topics", "themes"))
    if settings.n_themes is not None:
        checks.whole("n_themes", settings.n_themes, 1)
    checks.one_of("period", settings.period, (None, *PERIODS))
    settings.asked(settings.covariates or settings.model.get("covariates")).check()


def _fill_model(settings: Settings) -> None:
    """Give the model's unset keys the task's defaults, and check them all."""
    model, for_models = settings.model, settings.task["model_defaults"]
    if any(model.get(key) is not None for key in ("n_chains", "max_iter", "burn_in", "n_samples")):
        for_models.pop("short_chains", None)
    alpha = model.get("alpha")
    n_alphas = len(alpha) if isinstance(alpha, list) and alpha and np.ndim(alpha[0]) == 0 else 1
    usual = for_models["all"] | for_models.get(model["name"], {})
    if usual.get("n_topics") == "auto" and n_alphas > 1:
        usual["n_topics"] = n_alphas
    for key, value in usual.items():
        if key in model and model[key] is None:
            model[key] = value
    if settings.task.get("consensus") and (model.get("n_chains") or 1) == 1:
        raise InputError("task.consensus needs several chains. Set n_chains, for example to 8.")
    # The number of classes is known once the data is read. Until then, any that suits α will do.
    checked = settings.new_model(n_classes=n_alphas if settings.task["name"] == "clustering" else None)
    if settings.searching:
        candidates(checked, settings.search.n_topics, settings.search.alpha)
    elif settings.correlations and isinstance(model.get("n_topics"), int):
        require_enough_topics(model["n_topics"])


def validate(config: DictConfig) -> Settings:
    settings = _typed(config)
    checks.whole("seed", settings.seed, 0, 2**32 - 1)
    checks.whole("eval_every", settings.eval_every or 0, 0)
    checks.number("checkpoint_seconds", settings.checkpoint_seconds, 0, 1e9)
    _check_doc_topics(settings.doc_topics)
    _check_analysis(settings)
    if settings.doc_topics.by_shard:
        _check_by_shard(settings)
    if settings.transforming:
        _check_transform(settings)
        return settings
    _check_combination(settings)
    if not settings.warm_start:  # there, what is not set comes from the saved model
        _fill_model(settings)
    return settings
