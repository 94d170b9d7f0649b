"""Finding a data set's files, and fetching those that are missing."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

from torchtopics.errors import InputError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    path: str  # below the data folder
    url: str
    checksum: str | None = None  # as its publisher or another library gives it


def _user_cache() -> Path:
    import pooch

    return Path(pooch.os_cache("torchtopics"))


def data_folder(data_dir: str | os.PathLike[str] | None) -> Path:
    return Path(data_dir or os.environ.get("TORCHTOPICS_DATA") or _user_cache()).expanduser()


def _is_writable(path: Path) -> bool:
    existing = next(folder for folder in path.absolute().parents if folder.exists())
    return os.access(existing, os.W_OK) and bool(existing.stat().st_mode & 0o222)


def fetch(source: Source, folder: Path) -> Path:
    """A file that is there, gzipped or not, is used as it is.

    If the folder is read-only, a missing file goes to the user's cache.
    """
    import pooch

    wanted = folder / source.path
    for path in wanted, Path(f"{wanted}.gz"):
        if path.is_file():
            return path
    target = wanted if _is_writable(wanted) else _user_cache() / source.path
    if target.is_file():
        return target
    pooch.get_logger().setLevel(logging.WARNING)
    logger.info(f"Downloading {source.url}")
    try:
        pooch.retrieve(
            source.url,
            source.checksum,
            target.name,
            target.parent,
            downloader=pooch.HTTPDownloader(timeout=20),
        )
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if isinstance(error, ValueError) else type(error).__name__
        raise InputError(
            f"{source.path} is missing, and downloading it failed ({cause}). Get {source.url} and save it as "
            f"{wanted}, or set data_dir to a folder that has it."
        ) from error
    return target
