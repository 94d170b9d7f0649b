"""What several files are: a document each, or the shards of one table."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import PurePosixPath
from urllib.parse import unquote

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
    read_file,
    read_tables,
    read_texts,
)
from torchtopics.io.options import ReadOptions
from torchtopics.io.records import Block, blocks_of
from torchtopics.io.tables import references
from torchtopics.io.tables.documents import Shard, read_shards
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


def _format_of_folder(files: list[File]) -> tuple[str, list[File]]:
    """Also the files to read. A collection may come in many, as Web of Science's exports do."""
    own = [file for file in files if not is_extra(file)] or files
    middle = own[len(own) // 2]
    if (kind := data_format(middle, by_content=True)) in COLLECTIONS:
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


def read_files(files: list[File], options: ReadOptions) -> Iterator[Block] | Counts:
    kind, files = _chosen(files, options)
    _require_room(files, options)
    if kind == "folder":
        options.allow((), "The folder", kind)
        return blocks_of(read_folder(files, options))
    if len(files) == 1 and "=" not in files[0].name.rpartition("/")[0]:
        return read_file(files[0], options)
    if (kind := kind or data_format(files[0], by_content=True)) in COUNTS:
        raise InputError(f"format={kind} takes one file, not a folder of {len(files)}.")

    def options_for(file: File) -> ReadOptions:
        """One search may have been exported from several databases."""
        own = data_format(file, by_content=True) if kind in references.FORMATS else None
        return replace(options, format=own if own in references.FORMATS else kind)

    if kind not in TABLES or options.as_before_7:
        return chain.from_iterable(read_texts(file, options_for(file)) for file in files)

    def shard(file: File) -> Shard:
        def tables(shared: ReadOptions) -> list[Table]:
            return _tables(file, replace(shared, format=options_for(file).format))

        return Shard(tables, is_small=file.path is not None and file.size < _SMALL_SHARD)

    logger.info(f"Reading {len(files):,} file(s) as format={kind}: {_listed(files)}.")
    return read_shards(
        list(map(shard, files)), options, must_agree=not options.format and kind not in COLLECTIONS
    )
