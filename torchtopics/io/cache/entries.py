"""A folder of the cache: one process builds it, all or nothing, and any number may read it."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from torchtopics.corpus.text.settings import TextSettings
from torchtopics.errors import InputError

logger = logging.getLogger(__name__)

_LAYOUT = 10  # part of a folder's name, so that a change of layout builds anew
_FACTS, _LONGEST_NAME = "facts.json", 60
# The text settings that are learned from the texts.
_LEARNED = (
    "language", "other_languages", "stop_words", "stop_phrases", "clean", "junk", "boilerplate",
    "short_names", "is_separated", "phrases", "too_common", "spellings",
)  # fmt: skip

Facts = dict[str, Any]


def learned_in(settings: TextSettings) -> Facts:
    return {name: getattr(settings, name) for name in _LEARNED}


def with_learned(settings: TextSettings, facts: Facts) -> TextSettings:
    values: Facts = {name: tuple(each) if isinstance(each, list) else each for name, each in facts.items()}
    return replace(settings, **values)


def named(settings: TextSettings) -> TextSettings:
    """With a tokenizer's name in place of the function, so that its ``repr`` is the same in any process."""
    if isinstance(function := settings.tokenizer, str):
        return settings
    name = f"{function.__module__}.{getattr(function, '__qualname__', '<')}"
    if "<" in name:
        raise InputError(
            "With a cache, the tokenizer must be a named, top-level function, "
            "since its name identifies the corpus."
        )
    return replace(settings, tokenizer=name)


class Entry:
    """``identity`` is all that its content depends on."""

    def __init__(self, cache: Path, name: str, identity: object) -> None:
        digest = hashlib.sha256(ascii((_LAYOUT, identity)).encode()).hexdigest()[:16]
        self.folder = cache / f"{Path(name).name[:_LONGEST_NAME]}-{digest}"

    def facts(self) -> Facts | None:
        """What its builder noted; None if it is not built, or if a file is missing or has another size."""
        with suppress(OSError, ValueError):
            facts: Facts = json.loads((self.folder / _FACTS).read_bytes())
            if all((self.folder / name).stat().st_size == size for name, size in facts["sizes"].items()):
                return facts
        return None

    def mapped(self, name: str, dtype: Any) -> np.ndarray:
        path = self.folder / name
        return np.asarray(np.memmap(path, dtype, "c")) if path.stat().st_size else np.zeros(0, dtype)

    def require_writable(self) -> None:
        folder = self.folder
        folder.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(folder.parent, os.W_OK):
            state = "is damaged" if folder.exists() else "has not been built"
            raise InputError(
                f"The corpus {folder} {state}, and that disk is read-only. Choose another cache."
            )

    def built(self, build: Callable[[Path], Facts], waits: bool = True) -> Facts:
        """Its facts. If another process is building it, this one ``waits``, or else raises ``Timeout``."""
        if facts := self.facts():  # a finished one needs no lock, so its disk may be read-only
            return facts
        folder, unfinished = self.folder, Path(f"{self.folder}.part")
        self.require_writable()
        with FileLock(f"{folder}.lock").acquire(blocking=waits):
            if facts := self.facts():
                return facts
            if folder.exists():
                logger.warning(
                    f"A file of the cached corpus {folder} is damaged, so the corpus is built again."
                )
                shutil.rmtree(folder)
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            try:
                facts = build(unfinished)
                facts["sizes"] = {path.name: path.stat().st_size for path in unfinished.iterdir()}
                (unfinished / _FACTS).write_text(json.dumps(facts))
                unfinished.rename(folder)
            finally:
                shutil.rmtree(unfinished, ignore_errors=True)
        return facts
