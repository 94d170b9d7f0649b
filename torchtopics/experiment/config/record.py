"""What a run notes besides its settings, so that it can be cited and repeated."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

from torchtopics.corpus import Corpus
from torchtopics.errors import InputError
from torchtopics.experiment.config.inputs import input_paths
from torchtopics.experiment.config.settings import Settings
from torchtopics.experiment.config.stored_run import read_record
from torchtopics.version import __version__

_HASH = "_sha256"
_NAMES = {"dataset.path": "file"}  # in the record, where that is not the key


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def record_of(settings: Settings, corpus: Corpus) -> dict[str, Any]:
    """A run that repeats another is refused unless it has that one's data."""
    record = {"version": __version__, "torch_version": str(torch.__version__)}
    files = {_NAMES.get(key, key): path for key, path in input_paths(settings).items() if path.is_file()}
    with ThreadPoolExecutor(1) as beside:
        of_files = beside.map(file_sha256, files.values())
        of_counts = corpus.fingerprint
    hashes = dict(zip(files, of_files, strict=True)) | {"counts": of_counts}
    then = read_record(Path(settings.repeat).expanduser()) if settings.repeat else {}
    for name, now in hashes.items():
        if then.get(name + _HASH, now) != now:
            raise InputError(
                f"The run in {settings.repeat} had other data: the SHA-256 of its {name} was "
                f"{then[name + _HASH]}. Give the same file, or start a new run without repeat."
            )
        record[name + _HASH] = now
    return record
