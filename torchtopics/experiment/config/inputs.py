"""The files that a run reads, which it must not replace, and must find unchanged when it is repeated."""

from pathlib import Path

from torchtopics.experiment.config.settings import Settings
from torchtopics.io.paths import Source

MODEL = "model.safetensors"
_OF_DATASET = (
    "path", "queries", "qrels", "vocabulary", "embeddings", "stop_words", "extra_stop_words", "phrases",
)  # fmt: skip


def model_file(given: str) -> Path:
    """A saved model is named by its file, or by its run's folder."""
    path = Path(given).expanduser()
    return path / MODEL if path.is_dir() else path


def input_paths(settings: Settings) -> dict[str, Path]:
    """By key. They need not exist, since a key such as that of the stop list may also hold a name."""
    given = {f"dataset.{key}": settings.dataset.get(key) for key in _OF_DATASET}
    given |= {"names": settings.names, "codebook": settings.codebook}
    runs = settings.task.get("runs") or []
    given |= {f"task.runs[{i}]": run for i, run in enumerate(runs if isinstance(runs, list) else [runs])}
    paths = {key: Path(value).expanduser() for key, value in given.items() if isinstance(value, str)}
    models = {"model_path": settings.model_path, "warm_start": settings.warm_start}
    return paths | {key: model_file(value) for key, value in models.items() if value}


def shard_paths(settings: Settings) -> list[Path]:
    """Those that a list or a pattern names."""
    return Source(given).paths if (given := settings.dataset.get("path")) else []
