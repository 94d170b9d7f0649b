"""The model file: safetensors arrays and one JSON header. Opening one never runs code."""

import glob
import json
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from torchtopics.errors import InputError

PathLike = str | os.PathLike[str]

FORMAT_VERSION = 7
FOLD_IN_STEPS_BEFORE_7 = 50  # which both earlier models and earlier runs keep
_KEY = "torchtopics"
_LOCK, _ID_LENGTH = ".writing", 8


def remove_unfinished(folder: Path, name: str | None = None) -> None:
    """What killed writers left there. A writer that lives holds its lock.

    With a ``name``, of that file alone, and an empty leftover is spared, since its writer may be about to
    lock it. With none, the caller has the folder to itself.
    """
    for left in folder.glob(f".{glob.escape(name) if name else '*'}.{'[0-9a-f]' * _ID_LENGTH}.part"):
        with suppress(OSError):  # it is locked, or someone else's
            if left.is_file():
                left.unlink()
            elif name is None or any(each.name != _LOCK for each in left.iterdir()):
                FileLock(left / _LOCK).acquire(blocking=False).lock.release()
                shutil.rmtree(left)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file that takes the place of ``path`` once it is whole and on disk.

    It has a hidden folder to itself, since some writers put temporary files of their own beside it.
    """
    folder = path.with_name(f".{path.name}.{uuid.uuid4().hex[:_ID_LENGTH]}.part")
    folder.mkdir(parents=True)
    try:
        remove_unfinished(path.parent, path.name)
        with FileLock(folder / _LOCK):
            temporary = folder / path.name
            temporary.touch()
            mode = temporary.stat().st_mode  # some writers would leave it readable by its owner only
            yield temporary
            temporary.chmod(mode)
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(path)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _checksum(array: np.ndarray) -> int:
    return zlib.crc32(array.reshape(-1).view(np.uint8).data)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return sorted(value) if isinstance(value, set) else str(value)


def write_model_file(path: PathLike, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    header = {
        "format_version": FORMAT_VERSION,
        **header,
        "crc32": {name: _checksum(a) for name, a in arrays.items()},
    }
    with replacing(Path(path).expanduser()) as temporary:
        try:
            save_file(arrays, temporary, metadata={_KEY: json.dumps(header, default=_plain)})
        except SafetensorError as error:
            raise OSError(f"Could not write {path}: {error}") from error


def read_model_file(path: PathLike) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no model file at {path}.")
    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            if _KEY not in metadata:
                raise InputError(f"{path} is a safetensors file, but not a torchtopics model.")
            header = json.loads(metadata[_KEY])
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {header['format_version']}, and this release reads "
                    f"up to version {FORMAT_VERSION}. Upgrade torchtopics."
                )
            arrays = {name: file.get_tensor(name) for name in header["crc32"]}
    except (SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is truncated or damaged, or is not a torchtopics model ({error})."
        ) from error
    for name, array in arrays.items():
        if _checksum(array) != header["crc32"][name]:
            raise InputError(f"{path} is damaged: the checksum of {name} is wrong.")
    return header, arrays
