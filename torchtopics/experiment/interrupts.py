"""Ctrl-C and SIGTERM while training: finish the iteration, save, and stop."""

import shlex
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Self

from torchtopics.errors import Interrupted
from torchtopics.models.callbacks import Progress, VoteProgress


def _stopped(number: int, folder: Path) -> Interrupted:
    as_typed = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    command = f"python -m torchtopics.run {as_typed([f'resume={folder}'])}"
    return Interrupted(number, f"Stopped and saved. To continue: {command}")


@contextmanager
def _handled_by(handler: Callable[[int, Any], None]) -> Iterator[None]:
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, each in previous.items():
            signal.signal(number, each)


def stopping_at_once(folder: Path) -> AbstractContextManager[None]:
    """For work that is saved in the folder as it goes."""

    def stop(number: int, frame: Any) -> None:
        raise _stopped(number, folder)

    return _handled_by(stop)


class SaveOnSignal:
    """A callback, which owns the signals within ``listening``. A second Ctrl-C does not wait."""

    def __init__(self, checkpoint: Path) -> None:
        self._checkpoint, self._received = checkpoint, 0

    @contextmanager
    def listening(self) -> Iterator[Self]:
        with _handled_by(self._note):
            yield self
        if self._received:  # it came after the last iteration
            raise self._stop()

    def _note(self, number: int, frame: Any) -> None:
        if self._received == number == signal.SIGINT:
            raise KeyboardInterrupt
        self._received = number

    def _stop(self) -> Interrupted:
        return _stopped(self._received or signal.SIGTERM, self._checkpoint.parent)

    def __call__(self, progress: Progress | VoteProgress) -> None:
        if progress.on_any_rank(bool(self._received)):
            progress.save_checkpoint(self._checkpoint)
            progress.on_any_rank(False)  # no rank leaves before the file is written
            raise self._stop()
