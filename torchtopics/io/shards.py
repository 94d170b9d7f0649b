"""What several files are: a document each, or the shards of one table."""

import hashlib
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from torchtopics.corpus.metadata.columns import Columns
from torchtopics.errors import InputError
from torchtopics.io import office
from torchtopics.io.counts import Counts
from torchtopics.io.files import File, require_room
from torchtopics.io.folders import is_extra, read_folder
from torchtopics.io.formats import (
    COLLECTIONS,
    COUNTS,
    TABLES,
    data_format,
    format_of,
    read_file,
    read_tables,
    read_texts,
)
from torchtopics.io.options import ReadOptions
from torchtopics.io.records import Block, blocks_of
from torchtopics.io.tables import references
from torchtopics.io.tables.documents import Shard, Sharded
from torchtopics.io.tables.table import Table

logger = logging.getLogger(__name__)

_PARTITION = re.compile(r"([^=]+)=(.*)")  # a folder's name, as Spark, Hive and pandas write it
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_SMALL_SHARD = 2**26  # bytes of a file that one thread reads whole


def _listed(files: list[File]) -> str:
    return ", ".join(file.name for file in files[:3]) + f" and {len(files) - 3:,} more" * (len(files) > 3)


def _tables(file: File, options: ReadOptions) -> list[Table]:
    """With a column for each folder such as year=2020."""
    found = (_PARTITION.fullmatch(part) for part in PurePosixPath(file.name).parent.parts)
    values = {unquote(each[1]): unquote(each[2]).replace(_NO_PARTITION, "") for each in found if each}
    return [
        table.with_constants({} if options.as_before_7 else values) for table in read_tables(file, options)
    ]


def _by_content(file: File) -> str | None:
    """A damaged file fails when it is read, and need not keep the others from being read."""
    try:
        return data_format(file, by_content=True)
    except InputError:
        return data_format(file)


def _format_of_folder(files: list[File]) -> tuple[str, list[File]]:
    """Also the files to read. A collection may come in many, as Web of Science's exports do."""
    own = [file for file in files if not is_extra(file)] or files
    middle = own[len(own) // 2]
    if (kind := _by_content(middle)) in COLLECTIONS:
        return str(kind), own
    kinds = {file.name: data_format(file) for file in own}
    if kind:  # files without a suffix are taken to be alike
        kinds |= {file.name: kind for file in own if file.suffix == middle.suffix}
    tables = [file for file in own if kinds[file.name]]
    if len(tables) == len(own) and len({*kinds.values()}) == 1 and kind in TABLES:
        return str(kind), own
    if 2 * len(tables) > len(own) or 2 * sum(file.size for file in tables) > sum(file.size for file in own):
        raise InputError(
            f"The folder holds data files, such as {tables[0].name}, and other files. Name one, or a pattern "
            "such as *.csv, or set format to read them all."
        )
    if tables:
        logger.warning(f"Data files are no documents, and are left out: {_listed(tables)}.")
    return "folder", [file for file in files if not kinds.get(file.name)]


def _one_of_each(files: list[File]) -> list[File]:
    """A file that was unpacked beside its compressed form counts once."""
    names = {file.name for file in files}
    return [file for file in files if file.unpacked_name == file.name or file.unpacked_name not in names]


def _require_room(files: list[File], options: ReadOptions) -> None:
    if not options.stream:
        require_room(sum(file.size for file in files), files[0].name if len(files) == 1 else "The folder")


def _chosen(files: list[File], options: ReadOptions) -> tuple[str | None, list[File]]:
    """The format, unless one file is left to show its own, and the files to read."""
    if options.format == "folder":
        return "folder", files
    if len(files) == 1 and files[0].suffix not in office.SUFFIXES:
        return options.format, files
    if beir := [file for file in files if PurePosixPath(file.name).name.lower().startswith("corpus.jsonl")]:
        beir = beir[:1] if options.as_before_7 else _one_of_each(beir)
        if len(beir) > 1 and not options.format:
            raise InputError(
                f"There are several collections: {_listed(beir)}. Name one, or set format=jsonl for all."
            )
        return options.format, beir
    _require_room(files, options)
    if options.as_before_7:
        kind = data_format(files[len(files) // 2], by_content=True)
        return options.format or (kind if kind in COLLECTIONS else "folder"), files
    if not options.format:
        kind, files = _format_of_folder(files)
        return kind, files if kind == "folder" else _one_of_each(files)
    return options.format, _one_of_each([file for file in files if not is_extra(file)] or files)


def _options_for(file: File, kind: str | None, options: ReadOptions) -> ReadOptions:
    """One search may have been exported from several databases."""
    own = _by_content(file) if kind in references.FORMATS else None
    return replace(options, format=own if own in references.FORMATS else kind)


def _one_table(files: list[File], kind: str | None, options: ReadOptions) -> Sharded:
    def shard(file: File) -> Shard:
        def tables(shared: ReadOptions) -> list[Table]:
            return _tables(file, _options_for(file, kind, shared))

        def is_held() -> bool:
            return file.path is not None and (file.is_small if options.stream else file.size < _SMALL_SHARD)

        return Shard(tables, is_held)

    logger.info(f"Reading {len(files):,} file(s) as format={kind}: {_listed(files)}.")
    return Sharded(list(map(shard, files)), options, not options.format and kind not in COLLECTIONS)


def _is_alone(files: list[File]) -> bool:
    """One file, outside any folder such as year=2020."""
    return len(files) == 1 and "=" not in files[0].name.rpartition("/")[0]


def _format_of_several(files: list[File], kind: str | None) -> str | None:
    if (kind := kind or _by_content(files[0])) in COUNTS:
        raise InputError(f"format={kind} takes one file, not a folder of {len(files)}.")
    return kind


def _documents(files: list[File], options: ReadOptions) -> Iterator[Block]:
    options.allow((), "The folder", "folder")
    return blocks_of(read_folder(files, options))


def read_files(files: list[File], options: ReadOptions) -> Iterator[Block] | Counts:
    kind, files = _chosen(files, options)
    _require_room(files, options)
    if kind == "folder":
        return _documents(files, options)
    if _is_alone(files):
        return read_file(files[0], options)
    if (kind := _format_of_several(files, kind)) in TABLES and not options.as_before_7:
        return iter(_one_table(files, kind, options))
    return chain.from_iterable(read_texts(file, _options_for(file, kind, options)) for file in files)


def stamp_of(files: list[File], *more: object) -> str:
    """It changes when a file does."""
    facts = [(file.name, file.size, file.modified) for file in files], more
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


class TextShard(NamedTuple):
    """A file of texts that can be read without the others. A folder of documents is a single one."""

    name: str
    files: list[File]
    blocks: Callable[[], Iterator[Block]]
    columns: Columns | None = None  # the roles that were chosen for all the shards

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def stamp(self) -> str:
        return stamp_of(self.files, self.columns)


def holds_counts(files: list[File], options: ReadOptions) -> bool:
    kind, files = _chosen(files, options)
    return _is_alone(files) and kind != "folder" and format_of(files[0], options) in COUNTS


def text_shards(files: list[File], options: ReadOptions) -> list[TextShard]:
    """What ``read_files`` gives, shard by shard."""
    kind, files = _chosen(files, options)
    if kind == "folder":
        return [TextShard("documents", files, partial(_documents, files, options))]
    if _is_alone(files):
        return [TextShard(files[0].name, files, partial(read_texts, files[0], options))]
    if (kind := _format_of_several(files, kind)) in TABLES and not options.as_before_7:
        table = _one_table(files, kind, options)
        return [
            TextShard(file.name, [file], partial(table.read, number), table.names)
            for number, file in enumerate(files)
        ]
    return [
        TextShard(file.name, [file], partial(read_texts, file, _options_for(file, kind, options)))
        for file in files
    ]
