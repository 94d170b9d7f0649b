"""Which class a model file belongs to. Opening a file imports nothing: a class is known once defined."""

import inspect
import warnings
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from torchtopics.errors import InputError
from torchtopics.fitted.model import FittedModel
from torchtopics.models.shared.codebook import read_codes
from torchtopics.models.shared.encoders import stored_encoder
from torchtopics.models.storage.file import Stored, Unfinished

_CLASSES: dict[str, type] = {}  # ours by name; those defined elsewhere by module and name


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("torchtopics.")


def register(kind: type) -> None:
    _CLASSES[outside_name(kind) or kind.__name__] = kind


def outside_name(kind: type) -> str | None:
    return None if _is_ours(kind) else f"{kind.__module__}.{kind.__name__}"


def stored_name(kind: type) -> str:
    """The name of the class of ours that it is or extends, or else its own."""
    ours = (each for each in kind.__mro__ if _CLASSES.get(each.__name__) is each)
    return next(ours, kind).__name__


def find(name: str, outside: str | None, settings: Collection[str]) -> type:
    """The class for a file's ``stored_name`` and ``outside_name``. An unknown one of ours is a KeyError."""
    if outside is None or outside in _CLASSES:
        return _CLASSES[outside or name]
    module, _, own_name = outside.rpartition(".")
    namesakes = [kind for key, kind in _CLASSES.items() if key.endswith(f".{own_name}")]
    if len(namesakes) == 1:  # it was defined in a script, say, and has moved to a module
        return namesakes[0]
    problem = f"This file holds a {own_name}, a class that was defined in {module}."
    if name in _CLASSES and set(settings) <= set(inspect.signature(_CLASSES[name]).parameters):
        warnings.warn(f"{problem} That is not imported, so it opens as a plain {name}.", stacklevel=3)
        return _CLASSES[name]
    raise InputError(f"{problem} Import or define that class before you load the file.")


def build(kind: type, settings: dict[str, Any]) -> Any:
    """A subclass that lists its own arguments gets its parent's other settings as attributes."""
    arguments = inspect.signature(kind).parameters
    inherited = {name for name in settings if name not in arguments and hasattr(kind, name)}
    model = kind(**{name: value for name, value in settings.items() if name not in inherited})
    vars(model).update({name: settings[name] for name in inherited})
    return model


def plain_settings(params: dict[str, Any]) -> dict[str, Any]:
    """An estimator's arguments, without those that are code, state or texts."""
    settings = {name: value for name, value in params.items() if name != "callbacks"}
    if isinstance(settings.get("random_state"), np.random.RandomState | np.random.Generator):
        settings["random_state"] = None  # the seed that it gave is stored
    if "seed_texts" in settings:
        settings["seed_texts"] = None  # a file holds no text
    if isinstance(settings.get("seed_words"), Mapping):
        settings["seed_words"] = {code.name: code.words for code in read_codes(settings["seed_words"], None)}
    if "encoder" in settings:
        settings["encoder"] = stored_encoder(settings["encoder"])
    return settings


def stored(model: FittedModel, unfinished: Unfinished | None = None) -> Stored:
    names = stored_name(type(model)), outside_name(type(model))
    return Stored(*names, plain_settings(model.get_params(False)), model.fit_, unfinished)
