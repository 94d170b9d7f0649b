"""A run's search over settings, whose scores are saved as they come, so that it can be resumed."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from torchtopics.checks import RUNTIME_SETTINGS
from torchtopics.experiment.config.record import file_sha256
from torchtopics.experiment.config.settings import Settings, arguments
from torchtopics.experiment.interrupts import stopping_at_once
from torchtopics.experiment.jobs import parts
from torchtopics.experiment.output.folder import SEARCHED, wanted_folder
from torchtopics.io.model_file import replacing
from torchtopics.io.sheets import write_sheet
from torchtopics.models import TopicModel
from torchtopics.tasks.base import Task
from torchtopics.tasks.selection import Choice, Trials, candidates

_FILES = ("path", "queries", "qrels", "embeddings")  # keys of a data set


def _digest(settings: Settings, model: TopicModel, task: Task) -> str:
    """Of what the scores depend on. A resumed run may be given other keys or files."""
    left_out = {*RUNTIME_SETTINGS, *arguments(asdict(settings.search))}
    own = {name: value for name, value in model.get_params().items() if name not in left_out}
    paths = (Path(str(settings.dataset.get(key))).expanduser() for key in _FILES)
    files = [file_sha256(path) for path in paths if path.is_file()]
    labels = None if task.corpus.labels is None else list(task.corpus.labels)
    asked = own, parts.in_force(settings, model, task)["task"], asdict(settings.search), settings.seed
    text = json.dumps([asked, task.corpus.fingerprint, labels, files], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()


def _saved_rows(settings: Settings, digest: str) -> list[dict[str, Any]]:
    folder = wanted_folder(settings)
    if not (settings.resume and folder and (folder / SEARCHED).exists()):
        return []
    saved = json.loads((folder / SEARCHED).read_bytes())
    return list(saved["table"]) if saved["digest"] == digest else []


class Searching:
    """Making one tries the first candidates, so that a mistake shows before any file is replaced."""

    def __init__(self, settings: Settings, model: TopicModel, validation: Task) -> None:
        wanted, self._digest = settings.search, _digest(settings, model, validation)
        grid, known = candidates(model, wanted.n_topics, wanted.alpha), _saved_rows(settings, self._digest)
        self.trials = Trials(model, validation, grid, wanted.metric, known)
        if not known:
            self.trials.try_next()

    def _save(self, folder: Path) -> None:
        with replacing(folder / SEARCHED) as temporary:
            temporary.write_text(
                json.dumps({"digest": self._digest, "table": self.trials.table}, default=float)
            )

    def finish(self, folder: Path) -> None:
        self._save(folder)
        with stopping_at_once(folder):
            while not self.trials.are_done:
                self.trials.try_next()
                self._save(folder)


def write_choice(folder: Path, choice: Choice) -> None:
    write_sheet(folder / "search.csv", list(choice.table[0]), (list(row.values()) for row in choice.table))
    choice.plot().savefig(folder / "search.png")
