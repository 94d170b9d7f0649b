"""From what a user names to its files: a file, a folder, an archive, a pattern, or a list of those."""

import glob
import io
import os
import re
import tarfile
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import IO, Any

from torchtopics.errors import InputError
from torchtopics.io.files import File, reading

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]

_ARCHIVES = ".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst"
_WILD = re.compile(r"[*?[]")


def _is_hidden(name: str) -> bool:
    parts = PurePosixPath(name).parts
    return any(
        part.startswith((".", "~$")) or part in ("__MACOSX", "Thumbs.db", "desktop.ini") for part in parts
    )


def _in_zip(content: IO[bytes]) -> list[File]:
    archive = zipfile.ZipFile(content)
    members = {each.filename.removeprefix("./"): each for each in archive.infolist() if not each.is_dir()}
    return [File(name, partial(archive.open, each), each.file_size) for name, each in members.items()]


def _in_tar(content: IO[bytes]) -> list[File]:
    """A member is opened by its entry, since finding it by name would go through all the others."""
    archive: Any = tarfile.TarFile(fileobj=content)
    members = {each.name.removeprefix("./"): each for each in archive if each.isfile() or each.islnk()}
    return [File(name, partial(archive.extractfile, each), each.size) for name, each in members.items()]


def files_in(path: Path) -> list[File]:
    """The files of a folder, a zip or a tar archive, sorted by name; any other file alone."""
    if not path.exists():
        raise InputError(f"There is no file or folder at {path}.")
    name = path.name.lower()
    with reading(path):
        if path.is_dir():
            files = [
                File.at(each, each.relative_to(path).as_posix()) for each in path.rglob("*") if each.is_file()
            ]
        elif name.endswith(_ARCHIVES):
            content = io.BytesIO(File.at(path, name.replace(".tgz", ".gz")).read())
            files = _in_zip(content) if name.endswith(".zip") else _in_tar(content)
            modified = path.stat().st_mtime_ns
            files = [replace(file, modified=modified) for file in files]
        else:
            return [File.at(path)]
    files = sorted((file for file in files if not _is_hidden(file.name)), key=lambda file: file.name)
    if not files:
        raise InputError(f"{path} holds no files.")
    return files


class Source:
    """The paths that were named, with each pattern's matches in its place."""

    def __init__(self, given: Paths) -> None:
        named = (
            [given]
            if isinstance(given, str | os.PathLike) or not isinstance(given, Iterable)
            else list(given)
        )
        if not named or not all(isinstance(each, str | os.PathLike) for each in named):
            raise InputError(f"Expected a path, a pattern or a list of those, not {given!r:.60}.")
        paths, roots = [], []
        for path in (Path(each).expanduser() for each in named):
            is_pattern = not path.exists() and bool(_WILD.search(str(path)))
            matches = sorted(map(Path, glob.glob(str(path), recursive=True))) if is_pattern else [path]
            if not matches:
                raise InputError(f"There is no file or folder at {path}, and none matches it as a pattern.")
            paths += matches
            fixed = takewhile(lambda part: not _WILD.search(part), path.parts)
            roots.append(os.path.abspath(Path(*fixed) if is_pattern else path.parent))
        self.paths = [Path(os.path.abspath(path)) for path in paths]
        self.root = Path(os.path.commonpath(roots))
        self._as_given = paths[0] if len(named) == 1 and not is_pattern else None
        self.name = (
            self.paths[0].name if len(paths) == 1 else f"{self.paths[0].name} and {len(paths) - 1:,} more"
        )

    def files(self) -> list[File]:
        """Each once. Those of several paths are named from the folder that holds them all."""
        if self._as_given:
            return files_in(self.paths[0] if self.paths[0].exists() else self._as_given)
        found = {}
        for path in self.paths:
            own = path.relative_to(self.root)
            for file in files_in(path):
                name = (own if file.path == path else own / file.name).as_posix()
                found[name] = replace(file, name=name)
        return list(found.values())
