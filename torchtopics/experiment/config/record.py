"""What a run notes besides its settings, so that it can be cited and repeated."""

import hashlib
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

from torchtopics.corpus import Corpus
from torchtopics.errors import InputError
from torchtopics.experiment.config.inputs import input_paths
from torchtopics.experiment.config.settings import Settings
from torchtopics.experiment.config.stored_run import read_record
from torchtopics.io.paths import Source
from torchtopics.version import __version__

JOB, _HASH = "job", "_sha256"
_NAMES = {"dataset.path": "file"}  # in the record, where that is not the key


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _of_sizes(settings: Settings) -> str:
    sizes = [(file.name, file.size) for file in Source(settings.dataset["path"]).files()]
    return hashlib.sha256(ascii(sizes).encode()).hexdigest()


def job_of(settings: Settings) -> str:
    """A hash of what the tables under ``doc_topics/`` depend on, besides each one's shard."""
    paths = settings.dataset["path"]
    source = [
        os.path.abspath(os.path.expanduser(each)) for each in (paths if isinstance(paths, list) else [paths])
    ]
    reading = {key: each for key, each in settings.dataset.items() if each is not None} | {"path": source}
    files = [
        file_sha256(path)
        for key, path in input_paths(settings).items()
        if key in ("model_path", "names") and path.is_file()
    ]
    form = [getattr(settings.doc_topics, key) for key in ("format", "top", "text", "reject")]
    job = (
        reading,
        files,
        form,
        settings.level,
        settings.drop,
        settings.n_themes,
        settings.model.get("encoder"),
    )
    return hashlib.sha256(json.dumps(job, sort_keys=True).encode()).hexdigest()


def record_of(settings: Settings, corpus: Corpus | None) -> dict[str, Any]:
    """A run that repeats another is refused unless it has that one's data.

    A source that streams is not read once more for this, and is known by its files' sizes.
    """
    record = {"version": __version__, "torch_version": str(torch.__version__)}
    files = {_NAMES.get(key, key): path for key, path in input_paths(settings).items() if path.is_file()}
    if corpus is None:
        files.pop("file", None)
    with ThreadPoolExecutor(1) as beside:
        of_files = beside.map(file_sha256, files.values())
        of_data = {"sizes": _of_sizes(settings)} if corpus is None else {"counts": corpus.fingerprint}
    hashes = dict(zip(files, of_files, strict=True)) | of_data
    then = read_record(Path(settings.repeat).expanduser()) if settings.repeat else {}
    for name, now in hashes.items():
        if then.get(name + _HASH, now) != now:
            raise InputError(
                f"The run in {settings.repeat} had other data: the SHA-256 of its {name} was "
                f"{then[name + _HASH]}. Give the same file, or start a new run without repeat."
            )
        record[name + _HASH] = now
    return record
