"""The warnings that bear on a run's findings, gathered for its page. They are still shown as usual."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torchtopics.errors import MachineWarning

# The package's own logger only repeats Python's warnings, and the others speak of caches.
_UNRELATED = ("torchtopics", "torchtopics.io.cache.entries", "torchtopics.io.embedding_cache")


class Cautions(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.lines: list[str] = []

    def add(self, message: str) -> None:
        """Each once, and without the folder that names the user."""
        home = Path.home()
        line = message.replace(str(home), "~") if home.name else message
        if line not in self.lines:
            self.lines.append(line)

    def emit(self, record: logging.LogRecord) -> None:
        if record.name not in _UNRELATED:
            self.add(record.getMessage())


@contextmanager
def gathering_cautions() -> Iterator[list[str]]:
    """A list that grows while the block runs."""
    cautions, logger, show = Cautions(), logging.getLogger("torchtopics"), warnings.showwarning
    # Python prints a record unasked only while no handler exists.
    handlers = (
        [cautions] if logger.hasHandlers() or not logging.lastResort else [cautions, logging.lastResort]
    )

    def note(message: Any, category: type[Warning], *where: Any, **more: Any) -> None:
        if issubclass(category, UserWarning) and not issubclass(category, MachineWarning):
            cautions.add(str(message))
        show(message, category, *where, **more)

    for handler in handlers:
        logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = note
            yield cautions.lines
    finally:
        for handler in handlers:
            logger.removeHandler(handler)
