"""A run's folder: one run has it at a time, and neither results nor inputs are lost from it unasked."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from torchtopics.errors import InputError
from torchtopics.experiment.config import stored_run
from torchtopics.experiment.config.inputs import MODEL, input_paths, model_file, shard_paths
from torchtopics.experiment.config.record import JOB, job_of
from torchtopics.experiment.config.settings import Settings
from torchtopics.io.model_file import remove_unfinished
from torchtopics.tasks.retrieval import BASELINES

CHECKPOINT, REPORT = "checkpoint.safetensors", "report.html"
EARLIER_MODEL, METHODS, SEARCHED = "warm_start.safetensors", "methods.txt", "search.json"
SHARDS, RECEIPTS = "doc_topics", ".receipts"  # folders
_RESULTS = (
    MODEL,
    CHECKPOINT,
    "metrics.json",
    "topics.csv",
    "themes.csv",
    "removed.csv",
    "tree.png",
    "documents.png",
    "doc_topics.csv",
    "doc_topics.parquet",
    SHARDS,
    RECEIPTS,
    REPORT,
    "run.trec",
    *(f"run_{name}.trec" for name in BASELINES),
    "ranking.csv",
    SEARCHED,
    "search.csv",
    "search.png",
    "effects.csv",
    "effects.png",
    "prevalence.csv",
    "prevalence_by_*.png",
    "predictions_over_*.csv",
    "predictions_over_*.png",
    "gaps_over_*.png",
    "wording.csv",
    "wording_by_*.png",
    "top_words.csv",
    "correlations.csv",
    "correlations.png",
    METHODS,
)
_EVENTS = "events.out.tfevents.*"


def _present(folder: Path, patterns: Iterable[str]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(folder.glob(pattern))]


def wanted_folder(settings: Settings) -> Path | None:
    resume, output_dir = (
        Path(each).expanduser() if each else None for each in (settings.resume, settings.output_dir)
    )
    if resume and output_dir and resume.resolve() != output_dir.resolve():
        raise InputError("A resumed run continues in its own folder, so output_dir would do nothing.")
    return resume or output_dir


def protect_inputs(settings: Settings, replaced: Iterable[Path]) -> None:
    """Refuse a command that would replace a file that it reads."""
    inputs = input_paths(settings)
    inputs.pop("warm_start", None)  # `_clear` keeps a copy of it
    if not settings.changes_model:
        inputs.pop("model_path", None)
    if settings.repeat:
        inputs["repeat"] = Path(settings.repeat).expanduser() / stored_run.CONFIG
    for path in filter(Path.exists, replaced):
        for key, source in *inputs.items(), *(("dataset.path", each) for each in shard_paths(settings)):
            inner, outer = sorted([path.resolve(), source.resolve()], key=lambda each: -len(each.parts))
            if inner.is_relative_to(outer):
                raise InputError(
                    f"{key} reads {path}, which the results would replace. Choose another output_dir."
                )


def continues_shards(settings: Settings, folder: Path) -> bool:
    """Whether this command has labelled shards there before, which it may skip."""
    is_possible = settings.doc_topics.by_shard and not settings.overwrite
    return is_possible and stored_run.read_record(folder).get(JOB) == job_of(settings)


def check_folder(settings: Settings) -> None:
    """The folder can be written, and holds nothing that would be lost."""
    folder = wanted_folder(settings) or Path("outputs", "new")
    existing = next(each for each in (folder.absolute(), *folder.absolute().parents) if each.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"output_dir={folder} cannot be written: {existing} is not a writable folder.")
    if continues_shards(settings, folder):
        return protect_inputs(settings, _present(folder, _RESULTS))
    if settings.resume and settings.transforming:
        raise InputError(
            f"The run in {folder} had another model, source or table, so it cannot be continued."
        )
    if settings.resume:
        if (folder / REPORT).exists():
            raise InputError(
                f"The run in {folder} is finished. To train its model further, use warm_start={folder}."
            )
        return protect_inputs(settings, _present(folder, _RESULTS))
    protect_inputs(settings, _present(folder, (*_RESULTS, stored_run.CONFIG, stored_run.OVERRIDES)))
    # A config.yaml that no run wrote is the user's.
    earlier = _present(folder, _RESULTS if stored_run.is_run(folder) else (*_RESULTS, stored_run.CONFIG))
    if earlier and not settings.overwrite:
        is_stopped = stored_run.is_training_run(folder) and not (folder / REPORT).exists()
        resuming = f"continue that run with resume={folder}, " * is_stopped
        raise InputError(
            f"output_dir={folder} already holds {earlier[0].name}. Choose another folder, "
            f"{resuming}or replace it with overwrite=true."
        )


def new_folder(name: str) -> Path:
    Path("outputs").mkdir(exist_ok=True)
    prefix = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{name}_"
    folder = Path(os.path.relpath(tempfile.mkdtemp(prefix=prefix, dir="outputs")))
    folder.chmod(Path("outputs").stat().st_mode)
    return folder


def _clear_shards(folder: Path, keeps_finished: bool) -> None:
    """Only the tables that a run wrote, which are those with a receipt. The receipts go after them."""
    remove_unfinished(folder)
    if not keeps_finished:
        for receipt in (folder.parent / RECEIPTS).glob("*.npz"):
            for suffix in ".csv", ".parquet", ".npz":
                (folder / f"{receipt.stem}{suffix}").unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()


def _clear(folder: Path, settings: Settings) -> None:
    """Remove an earlier run's files, but not the model that this one reads."""
    source = settings.model_path or settings.warm_start
    keeps_shards = continues_shards(settings, folder)
    for path in _present(folder, (*_RESULTS, _EVENTS, f"*=*/{_EVENTS}")):
        if path.name in (SHARDS, RECEIPTS):
            _clear_shards(path, keeps_shards)
        elif not source or path.resolve() != model_file(source).resolve():
            path.unlink()
        elif settings.warm_start:  # training will replace it
            shutil.copy(path, folder / EARLIER_MODEL)


@contextmanager
def own_folder(settings: Settings, name: str) -> Iterator[Path]:
    """The folder asked for, or a new one, which no other run may use until the block ends."""
    folder = wanted_folder(settings) or new_folder(name)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another run is using {folder}. Wait for it, or choose another output_dir."
        ) from None
    with held:
        check_folder(settings)  # again: another run may have finished here since
        remove_unfinished(folder)
        if settings.transforming or not settings.resume:
            _clear(folder, settings)
        yield folder
