"""Naming a fitted model's topics, and making other models of them: by merging, dropping or themes.

The methods of the same names in ``models/workbench.py`` say what each function does.
"""

from collections import Counter
from copy import copy
from typing import Any

import numpy as np

from torchtopics import checks
from torchtopics.errors import InputError
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.model import FittedModel, Model
from torchtopics.fitted.names import SETTINGS_BY_TOPIC, Names, Naming, merged_settings, with_names
from torchtopics.models.shared.codebook import merged_codes, read_codes
from torchtopics.taxonomy.topics import taxonomy_of
from torchtopics.taxonomy.typical import DocumentSummary, cleaned_text_of, excerpt

# What a function that names a topic is shown.
_N_WORDS = 10
_N_TEXTS = 5
_TEXT_LENGTH = 1000


def _names_by(function: Naming, model: FittedModel, documents: Any) -> list[str | None]:
    if documents is None:
        raise InputError("A function needs texts to name the topics by: pass the corpus after it.")
    applied = Applied(model, documents)
    summary, names = DocumentSummary(applied, _N_TEXTS).gather(), []
    for topic, words in enumerate(model.readable_words(_N_WORDS)):
        texts = (cleaned_text_of(applied.corpus, row, 20 * _TEXT_LENGTH) for row in summary.typical(topic)[0])
        names.append(function(words, [excerpt(text, _TEXT_LENGTH) for text in texts]))
    return names


def name_topics(model: Model, names: Names | Naming, documents: Any = None) -> Model:
    given = _names_by(names, model, documents) if callable(names) else names
    return model.adopt(model.fit_.annotated(names=with_names(model.fit_.given_names, given)))


def column_names(model: FittedModel) -> np.ndarray:
    names, prefix = taxonomy_of(model).names, type(model).__name__.lower()
    if model.vocabulary_ is None:
        names = [name or f"{prefix}{topic}" for topic, name in enumerate(model.fit_.given_names)]
    times = Counter(names)
    return np.array([f"{name} ({k})" if times[name] > 1 else name for k, name in enumerate(names)], object)


def regrouped(model: Model, groups: list[list[int]]) -> Model:
    settings = model.get_params(False)
    fit = model.fit_.merged(groups, {name: settings[name] for name in SETTINGS_BY_TOPIC if name in settings})
    if taxonomy_of(model).has_tree:  # a group stands where its lowest topic stood
        gone = set(range(model.n_topics_)).difference(group[0] for group in groups)
        fit = fit.annotated(tree=taxonomy_of(model).tree.without(gone))
    changed = merged_settings(settings, groups, fit.arrays.get("alpha_"))
    if codes := read_codes(settings.get("seed_words"), settings.get("seed_texts")):
        changed |= {name: each for name, each in merged_codes(codes, groups).items() if name in settings}
    return copy(model).set_params(**changed).adopt(fit)


def drop_topics(model: Model, topics: Any) -> Model:
    dropped = {
        checks.whole("A topic to drop", each, 0, model.n_topics_ - 1) for each in np.ravel(topics).tolist()
    }
    if len(dropped) == model.n_topics_:
        raise InputError("At least one topic must stay.")
    kept = [topic for topic in range(model.n_topics_) if topic not in dropped]
    smaller, names = regrouped(model, [[topic] for topic in kept]), taxonomy_of(model).names
    pairs = enumerate(zip(kept, taxonomy_of(smaller).names, strict=True))
    return name_topics(smaller, {new: names[old] for new, (old, own) in pairs if own != names[old]})


def themes(model: Model, n: int | None) -> Model:
    tree = taxonomy_of(model).tree
    n = tree.n_themes if n is None else checks.whole("The number of themes", n, 1, model.n_topics_)
    merged = name_topics(regrouped(model, tree.groups(n)), taxonomy_of(model).theme_names(n))
    return merged if n > tree.n_themes else set_themes(merged, None, [None] * n)


def set_themes(model: Model, n: int | None, names: Names | Naming | None, documents: Any = None) -> Model:
    tree = taxonomy_of(model).tree
    if n is not None and checks.whole("The number of themes", n, 1, model.n_topics_) != tree.n_themes:
        tree = tree._replace(n_themes=int(n), names=tree.given_names(n))
    if names is not None:
        given = _names_by(names, themes(model, tree.n_themes), documents) if callable(names) else names
        tree = tree._replace(names=with_names(tree.given_names(), given))
    return model.adopt(model.fit_.annotated(tree=tree))
