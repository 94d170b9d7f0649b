"""Deciding whether a checkpoint is of this very fit, whichever release began it."""

import hashlib
import inspect
import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from torchtopics.checks import RUNTIME_SETTINGS
from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import over_words, recounted
from torchtopics.corpus.text.settings import TextSettings
from torchtopics.corpus.vocabulary import EVERY_WORD
from torchtopics.errors import InputError
from torchtopics.fitted.fit import Fit
from torchtopics.fitted.model import FittedModel
from torchtopics.fitted.trained import digest
from torchtopics.io.model_file import FORMAT_VERSION, PathLike
from torchtopics.models.shared.codebook import read_codes
from torchtopics.models.storage import file, registry
from torchtopics.models.storage.file import Stored
from torchtopics.models.storage.migrations import former_defaults


def _comparable(settings: dict[str, Any]) -> dict[str, Any]:
    plain = json.dumps(registry.plain_settings(settings), default=lambda value: np.asarray(value).tolist())
    return {name: value for name, value in json.loads(plain).items() if name not in RUNTIME_SETTINGS}


def examples_digest(model: FittedModel) -> str | None:
    settings = model.get_params(False)
    examples = [
        code for code in read_codes(settings.get("seed_words"), settings.get("seed_texts")) if code.name
    ]
    return hashlib.sha256(json.dumps(examples).encode()).hexdigest() if examples else None


def _user_changed(then: TextSettings, now: TextSettings) -> bool:
    """Whether they differ in a way that no new default explains. The detected language may be another."""
    chosen = [(each.stem, each.cleans_on_request, bool(each.stop_words)) for each in (then, now)]
    return chosen[0] != chosen[1]


def _as_then(corpus: Corpus, fit: Fit) -> Iterator[Corpus]:
    """The texts as a fit may have chosen and counted them, when the defaults were others."""
    now, then, pruning = corpus.origin.settings, fit.text, corpus.origin.pruning
    if corpus.origin.cut_from:
        whole, cut = corpus.origin.cut_from
        yield from map(cut, chain([whole], _as_then(whole, fit)))
    if not (now and then and pruning and fit.vocabulary) or _user_changed(then, now):
        return
    for each in dict.fromkeys([EVERY_WORD, pruning]):
        yield over_words(recounted(corpus, replace(then, tokenizer=now.tokenizer), each), fit.vocabulary)


def _as_before(corpus: Corpus, fit: Fit) -> Iterator[Corpus]:
    """Files were read otherwise too: of several shards or sheets, for one, only the first."""
    yield from _as_then(corpus, fit)
    if corpus.origin.read_as_before_7:
        yield (then := corpus.origin.read_as_before_7())
        yield from _as_then(then, fit)


def read_checkpoint(path: PathLike, model: FittedModel, corpus: Corpus) -> tuple[Stored, Corpus]:
    """Refused unless it is of this model, with these settings, on this corpus.

    Where a default has changed since the fit began, the model and the returned corpus get the earlier one.
    """
    stored, name = file.read(path), registry.stored_name(type(model))
    if not stored.unfinished:
        raise InputError(
            f"{path} is a finished model, not a checkpoint. To train it further, use warm_start."
        )
    if stored.name != name:
        raise InputError(f"{path} is a checkpoint of {stored.name}, not of {name}.")

    began_in, usual = stored.unfinished.began_in, inspect.signature(type(model)).parameters
    then, now = _comparable(stored.settings), _comparable(model.get_params(False))
    former = {
        key: value
        for key, value in former_defaults(name, began_in).items()
        if key in usual and then.get(key) == value and now[key] == usual[key].default
    }
    now |= former
    if changed := [
        f"{key}={then[key]!r}, not {now.get(key)!r}"
        for key in usual
        if key in then and then[key] != now.get(key)
    ]:
        raise InputError(f"{path} was trained with {'; '.join(changed)}.")

    if stored.unfinished.examples != examples_digest(model):
        raise InputError(f"{path} was trained with other seed_texts, or with its seeds in another order.")

    readings = chain([corpus], _as_before(corpus, stored.fit) if began_in < FORMAT_VERSION else ())
    found = next((each for each in readings if each.fingerprint == stored.fit.trained.fingerprint), None)
    if found is None:
        raise InputError(f"{path} was trained on another corpus, or with other text settings.")
    model.set_params(**former)
    return stored, found


def require_same_features(path: PathLike, stored: Stored, features: np.ndarray | None) -> None:
    """Before format 6 an encoder saw only a long text's beginning, and so gave other embeddings."""
    assert stored.unfinished
    is_encoded_anew = stored.unfinished.began_in < 6 and stored.settings.get("encoder") is not None
    if (
        stored.fit.trained.features != (None if features is None else digest(features))
        and not is_encoded_anew
    ):
        raise InputError(f"{path} was trained with other covariates or embeddings.")
