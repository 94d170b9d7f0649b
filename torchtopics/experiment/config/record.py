"""What a run notes besides its settings, so that it can be cited and repeated."""

import hashlib
from pathlib import Path
from typing import Any

import torch

from torchtopics.corpus import Corpus
from torchtopics.errors import InputError
from torchtopics.experiment.config.settings import Settings
from torchtopics.experiment.config.stored_run import read_record
from torchtopics.version import __version__

_HASHES = {"file_sha256": "file", "counts_sha256": "counts of words"}


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def record_of(settings: Settings, corpus: Corpus) -> dict[str, Any]:
    """A run that repeats another is refused unless it has that one's data."""
    record = {"version": __version__, "torch_version": str(torch.__version__)}
    path = Path(str(settings.dataset.get("path"))).expanduser()
    if settings.dataset.get("path") and path.is_file():
        record["file_sha256"] = file_sha256(path)
    record["counts_sha256"] = corpus.fingerprint
    then = read_record(Path(settings.repeat).expanduser()) if settings.repeat else {}
    for key, what in _HASHES.items():
        if key in then and then[key] != record.get(key, then[key]):
            raise InputError(
                f"The run in {settings.repeat} had other data: the SHA-256 of its {what} was {then[key]}. "
                "Give the same data as dataset.path, or start a new run without repeat."
            )
    return record
