"""What a model file or a checkpoint holds. docs/models.md describes the format."""

import hashlib
import json
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.corpus.text.settings import NOT_STORED, TextSettings
from torchtopics.errors import InputError
from torchtopics.fitted.migrations import upgrade
from torchtopics.io.model_file import read_model_file, write_model_file
from torchtopics.training.result import Result

PathLike = str | os.PathLike[str]

# These say how a fit runs, not what it computes, and may differ when it is resumed.
RUNTIME_SETTINGS = ("device", "backend", "n_jobs", "batch_size", "distributed", "callbacks", "verbose")
_DIGEST_ROWS = 2**12


@dataclass(frozen=True)
class Stored:
    name: str  # these two are the registry's names for the class
    outside_name: str | None
    settings: dict[str, Any]
    vocabulary: list[str] | None
    text: TextSettings | None
    result: Result
    # Only in a checkpoint:
    corpus: str | None = None  # its fingerprint
    warm: bool = False


def digest(features: np.ndarray) -> str:
    """By which a checkpoint knows its covariates or embeddings. It ignores their last digits."""
    whole = hashlib.sha256()
    for first in range(0, len(features), _DIGEST_ROWS):
        whole.update((features[first : first + _DIGEST_ROWS].round(4) + 0.0).astype("<f4", order="C").data)
    return whole.hexdigest()


def write(stored: Stored, path: PathLike) -> None:
    text, result = stored.text, stored.result
    if text is not None and callable(text.tokenizer):
        text = replace(text, tokenizer=NOT_STORED)
    checkpoint = {"corpus": stored.corpus, "converged": result.converged, "warm": stored.warm}
    header = {
        "model": stored.name,
        **({"class": stored.outside_name} if stored.outside_name else {}),
        "settings": stored.settings,
        "text": None if text is None else vars(text),
        "seed": result.seed,
        "n_iter": result.n_iter,
        "backend": result.backend,
        "notes": result.notes,
        "checkpoint": checkpoint if stored.corpus else None,
    }
    groups = {"fitted": result.fitted, "shared": result.shared_state, "local": result.local_state}
    arrays = {f"{group}/{name}": array for group, each in groups.items() for name, array in each.items()}
    arrays["history_iter"] = result.history_iter
    if stored.vocabulary is not None:  # an array, because safetensors limits the header's size
        arrays["vocabulary"] = np.frombuffer(json.dumps(stored.vocabulary).encode(), np.uint8)
    write_model_file(path, header, arrays)


def damaged(path: PathLike, cause: Exception) -> InputError:
    return InputError(f"{path} is damaged, or is from a newer torchtopics ({cause!r}).")


def _parse(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Stored:
    def group(prefix: str) -> dict[str, np.ndarray]:
        return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}

    checkpoint, text = header["checkpoint"] or {}, header["text"]
    result = Result(
        fitted=group("fitted/"),
        history_iter=arrays["history_iter"],
        n_iter=header["n_iter"],
        seed=header["seed"],
        backend=header["backend"],
        notes=dict(header["notes"]),
        converged=checkpoint.get("converged", False),
        shared_state=group("shared/"),
        local_state=group("local/"),
    )
    vocabulary = json.loads(arrays["vocabulary"].tobytes()) if "vocabulary" in arrays else None
    n_chains, _, n_words = result.fitted["components_"].shape
    if any(len(array) != n_chains for array in result.fitted.values()):
        raise ValueError("its arrays have different numbers of chains")
    if vocabulary is not None and len(vocabulary) != n_words:
        raise ValueError("its vocabulary does not match its topics")
    return Stored(
        name=header["model"],
        outside_name=header.get("class"),
        settings=header["settings"],
        vocabulary=vocabulary,
        text=text and TextSettings(**text | {name: tuple(text[name]) for name in ("stop_words", "phrases")}),
        result=result,
        corpus=checkpoint.get("corpus"),
        warm=checkpoint.get("warm", False),
    )


def read(path: PathLike) -> Stored:
    header, arrays = read_model_file(path)
    try:
        upgrade(header, arrays)
        return _parse(header, arrays)
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise damaged(path, error) from error


def _comparable(settings: dict[str, Any]) -> dict[str, Any]:
    plain = json.loads(json.dumps(settings, default=lambda value: np.asarray(value).tolist()))
    return {name: value for name, value in plain.items() if name not in RUNTIME_SETTINGS}


def _how_to_read(then: TextSettings | None, now: TextSettings | None) -> str:
    if then is None or now is None:
        return ""
    names = "text_rules", "language", "stem", "clean"
    differing = [
        f"{name}={getattr(then, name)}" for name in names if getattr(then, name) != getattr(now, name)
    ]
    return f" Read the corpus with {', '.join(differing)}." if differing else ""


def read_checkpoint(path: PathLike, name: str, settings: dict[str, Any], corpus: Corpus) -> Stored:
    """Refused unless it is of this model, with these settings, on this corpus."""
    stored = read(path)
    if not stored.corpus:
        raise InputError(
            f"{path} is a finished model, not a checkpoint. To train it further, use warm_start."
        )
    if stored.name != name:
        raise InputError(f"{path} is a checkpoint of {stored.name}, not of {name}.")
    if stored.corpus != corpus.fingerprint:
        advice = _how_to_read(stored.text, corpus.origin.settings)
        raise InputError(f"{path} was trained on another corpus, or with other text settings.{advice}")
    then, now = _comparable(stored.settings), _comparable(settings)
    changed = [f"{key}={then[key]!r}, not {now.get(key)!r}" for key in then if then[key] != now.get(key)]
    if changed:
        raise InputError(f"{path} was trained with {'; '.join(changed)}.")
    return stored
