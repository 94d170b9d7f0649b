"""From a run's settings to its saved model, data set and task, and back to the settings in force."""

import logging
from contextlib import suppress
from contextvars import copy_context
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from hydra.errors import HydraException
from hydra.utils import get_class, get_method

from torchtopics.core.inference.consensus.census import FIRST_SIZES
from torchtopics.corpus import Corpus
from torchtopics.corpus.text.settings import TOKENIZERS, TextSettings, Tokenizer
from torchtopics.datasets import Dataset, load_dataset
from torchtopics.datasets.catalog import QUERY_OPTIONS
from torchtopics.errors import InputError
from torchtopics.experiment.config.arguments import MODEL_KEYS, as_dictionary
from torchtopics.experiment.config.inputs import model_file
from torchtopics.experiment.config.settings import Settings, arguments
from torchtopics.io.options import AS_BEFORE_7
from torchtopics.io.paths import files_in
from torchtopics.io.request import Request
from torchtopics.models import TopicModel, load
from torchtopics.models.shared.embedded import EmbeddingModel
from torchtopics.tasks import Clustering, Retrieval, TopicQuality
from torchtopics.tasks.base import Task

_MOST_PROPORTIONS = 2**25  # documents times topics times chains


def _tokenizer(settings: Settings) -> str | Tokenizer | None:
    """A built-in one's name, or the function that a dotted path names."""
    name: str | None = settings.dataset["tokenizer"]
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


def open_model(settings: Settings, path: str) -> TopicModel:
    given = _tokenizer(settings)
    model: TopicModel = load(model_file(path), tokenizer=given if callable(given) else None)
    return model


def _with_word_lists(options: dict[str, Any]) -> dict[str, Any]:
    """A list of words or phrases may be given as a file. One that is not a list may name a language."""
    lists = {}
    for key in "stop_words", "extra_stop_words", "phrases":
        given = options.get(key)
        if isinstance(given, str) and (Path(given).expanduser().exists() or Path(given).suffix):
            text = "".join(files_in(Path(given).expanduser())[0].lines()).replace(",", "\n")
            lists[key] = text.splitlines() if key == "phrases" else text.split()
    return options | lists


def _dataset_options(settings: Settings) -> dict[str, Any]:
    options = _with_word_lists(
        arguments(settings.dataset | {"tokenizer": _tokenizer(settings), "embeddings": None})
    )
    options |= {key: as_dictionary(key, options[key]) for key in ("column_types", "where") if key in options}
    return options | ({"random_state": settings.seed} if "sample" in options else {})


def streamed_request(settings: Settings) -> Request | None:
    """Unless the run must hold all its documents."""
    if not settings.streams:
        return None
    options = _dataset_options(settings)
    if unused := [name for name in QUERY_OPTIONS if name in options]:
        raise InputError(f"Without queries, {', '.join(unused)} would do nothing.")
    options.pop("tokenizer", None)  # the model has it
    return Request.of(stream=True, **options)


def build_dataset(
    settings: Settings, fixed: TextSettings | None = None, as_before_7: bool = False
) -> Dataset:
    """``fixed`` text settings, a saved model's or a checkpoint's, overrule the command's."""
    options = _dataset_options(settings)
    if fixed is not None:
        fixed.splitter()  # a missing tokenizer is reported before any reading
        options["text_settings"] = fixed
        if settings.transforming:  # the model's vocabulary does the pruning
            options |= {"min_df": 1, "max_df": 1.0}
    context = copy_context()
    context.run(AS_BEFORE_7.set, as_before_7)
    return context.run(load_dataset, settings.dataset["name"], settings.data_dir, **options)


def _read_vectors(path: str) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(Path(path).expanduser(), "r")
    except (OSError, ValueError) as error:
        raise InputError(
            f"dataset.embeddings={path} must be a file that numpy.save wrote ({error})."
        ) from None


def with_embeddings(
    settings: Settings, corpus: Corpus, model: TopicModel, stopped: TopicModel | None = None
) -> Corpus:
    """The corpus, or a copy with the embeddings of the user's file or, for training, of the encoder."""
    path = settings.dataset["embeddings"]
    if not isinstance(model, EmbeddingModel) or (settings.transforming and not model.reads_embeddings):
        if path:
            raise InputError(
                f"This {type(model).__name__} reads words alone, so dataset.embeddings would do nothing."
            )
        return corpus
    corpus = corpus.with_embeddings(_read_vectors(path) if path else None)
    return corpus if settings.transforming else model.embedded(corpus, stopped.fit_ if stopped else None)


def build_task(settings: Settings, dataset: Dataset) -> Task:
    kind = get_class(settings.task["_target_"])
    if kind is TopicQuality and dataset.corpus.vocabulary is None and settings.dataset["name"] != "file":
        raise InputError(
            f"task=topics needs words, and {dataset.name} has no vocabulary. "
            "Use task=clustering or task=classification."
        )
    if dataset.queries and dataset.qrels is None:
        raise InputError(
            "A retrieval collection needs both dataset.queries and dataset.qrels. To rank queries without "
            "judgments, train a model without them, and then use task=rank."
        )
    judged = (dataset.all_queries, dataset.qrels) if kind is Retrieval else ()
    task: Task = kind(dataset.corpus, *judged, **arguments(settings.task))
    return task


def build_model(settings: Settings, task: Task) -> TopicModel:
    return settings.new_model(task.n_classes if isinstance(task, Clustering) else None)


def set_themes(settings: Settings, model: TopicModel) -> None:
    """A model may have found fewer topics than the themes that were asked for."""
    if settings.n_themes is not None:
        model.set_themes(min(settings.n_themes, model.n_topics_))


def at_level(settings: Settings, model: TopicModel) -> TopicModel:
    return model.themes() if settings.level == "themes" else model


def use_short_chains(settings: Settings, model: TopicModel, n_docs: int) -> None:
    """Several short chains in place of one long one, if the task asks for them.

    A large corpus gets fewer and longer ones, since each chain has a row of topics for every document.
    """
    wanted = settings.task["model_defaults"].get("short_chains", {}).get(settings.model["name"])
    if not wanted or settings.warm_start or np.ndim(settings.model["alpha"]) == 2:
        return
    n_topics = FIRST_SIZES[0] if model.finds_number else model.n_topics
    n_chains = int(np.clip(_MOST_PROPORTIONS // (n_docs * n_topics), 1, wanted["n_chains"]))
    model.set_params(n_chains=n_chains, max_iter=wanted["max_iter"] * wanted["n_chains"] // n_chains)


def _stop_list(text: TextSettings, extra: Any) -> Any:
    """By its name, if it has one."""
    for name in True, text.language:
        with suppress(InputError):  # the language has no such list
            named = TextSettings.create(text.languages, name, False, text.tokenizer, extra)
            if (named.stop_words, named.stop_phrases) == (text.stop_words, text.stop_phrases):
                return name
    return [*text.stop_words, *text.stop_phrases] or False


def _text_in_force(given: dict[str, Any], text: TextSettings) -> dict[str, Any]:
    """For the keys that were left to the data set."""
    values = {
        "language": list(text.languages) if text.other_languages else text.language,
        "stem": text.stem,
        "clean": text.cleans_on_request or ("auto" if text.clean else False),
        "phrases": list(text.known_phrases) or False,
        "tokenizer": text.tokenizer if text.tokenizer in TOKENIZERS else None,
    }
    values = {key: value for key, value in values.items() if given[key] is None}
    if given["stop_words"] in (None, True):
        values["stop_words"] = _stop_list(text, _with_word_lists(given)["extra_stop_words"])
    return values


def in_force(settings: Settings, model: TopicModel, task: Task) -> dict[str, Any]:
    """The settings with the values that the run really has, to be saved beside it."""
    config = asdict(settings)
    chosen = {key: value for key, value in model.get_params().items() if key in settings.model}
    config |= {key: chosen[key] for key in MODEL_KEYS if key in chosen}
    config["model"] |= chosen
    del config["task"]["model_defaults"]
    config["task"] |= {
        key: getattr(task, key, None) for key, value in config["task"].items() if value is None
    }
    if pruning := task.corpus.origin.pruning:
        config["dataset"] |= asdict(pruning.resolved(len(task.corpus)))
    if text := task.corpus.origin.settings:
        config["dataset"] |= _text_in_force(settings.dataset, text)
    return config
