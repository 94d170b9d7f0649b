"""Ctrl-C and SIGTERM while training: finish the iteration, save, and stop."""

import shlex
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, Self

from torchtopics.errors import Interrupted
from torchtopics.models.callbacks import Progress, VoteProgress


class SaveOnSignal:
    """A callback, and the ``with`` block in which it owns the signals. A second Ctrl-C does not wait."""

    def __init__(self, checkpoint: Path) -> None:
        self._checkpoint, self._received = checkpoint, 0
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._previous = {
                number: signal.signal(number, self._note) for number in (signal.SIGINT, signal.SIGTERM)
            }
        return self

    def __exit__(self, kind: Any, *error: Any) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)
        if self._received and kind is None:  # it came after the last iteration
            raise self._stop()

    def _note(self, number: int, frame: Any) -> None:
        if self._received == number == signal.SIGINT:
            raise KeyboardInterrupt
        self._received = number

    def _stop(self) -> Interrupted:
        as_typed = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
        command = f"python -m torchtopics.run {as_typed([f'resume={self._checkpoint.parent}'])}"
        return Interrupted(self._received or signal.SIGTERM, f"Stopped and saved. To continue: {command}")

    def __call__(self, progress: Progress | VoteProgress) -> None:
        if progress.on_any_rank(bool(self._received)):
            progress.save_checkpoint(self._checkpoint)
            progress.on_any_rank(False)  # no rank leaves before the file is written
            raise self._stop()
