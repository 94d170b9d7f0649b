"""A file of TensorBoard's events. It is written at once, so that a failure is the run's own error."""

import os
import time
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary


class Events:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"events.out.tfevents.{time.time_ns()}.{os.getpid()}"
        self._records = RecordWriter(path.open("xb"))
        self._write(file_version="brain.Event:2")

    def _write(self, **content: Any) -> None:
        self._records.write(Event(wall_time=time.time(), **content).SerializeToString())
        self._records.flush()

    def add_scalar(self, tag: str, value: float, step: int) -> None:
        self._write(summary=summary.scalar(tag, value), step=step)

    def add_text(self, tag: str, text: str, step: int) -> None:
        self._write(summary=summary.text(tag, text), step=step)

    def add_hparams(self, settings: dict[str, Any], metrics: dict[str, float], step: int) -> None:
        for part in summary.hparams(settings, metrics):
            self._write(summary=part, step=step)
        for tag, value in metrics.items():
            self.add_scalar(tag, value, step)

    def close(self) -> None:
        self._records.close()
