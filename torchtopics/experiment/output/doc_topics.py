"""The table of documents as a file, written a block at a time."""

import logging
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torchtopics.core.threads import ordered_map
from torchtopics.errors import InputError
from torchtopics.io.model_file import replacing
from torchtopics.io.sheets import arrow_column, csv_lines, open_sheet, sheet_columns
from torchtopics.progress import tracked

if TYPE_CHECKING:
    from pandas import DataFrame

logger = logging.getLogger(__name__)

_BY_SHARD = "doc_topics.by_shard=true keeps each file's own."
_FORMATTED_TOGETHER, _MOST_ROWS = 2**19, 2**13  # shares, and rows, that a thread takes at a time
_LONGEST_CELL = 32_000  # characters; Excel spills a longer text into the next rows
_DECIMALS = {"fit": 6, "unknown_share": 6}  # the user's own numbers keep every digit
_DIGITS = 5  # significant ones, of a share

Blocks = Iterator[tuple["DataFrame", "DataFrame"]]  # as `document_rows` gives them


def _within_cells(texts: pa.Array) -> pa.Array:
    if not pc.greater(pc.binary_length(texts), _LONGEST_CELL).true_count:
        return texts
    cut = pc.utf8_replace_slice(texts, _LONGEST_CELL, 2**62, "…")
    return pc.if_else(pc.greater(pc.utf8_length(texts), _LONGEST_CELL), cut, texts)


def _rounded(shares: np.ndarray) -> np.ndarray:
    """Arrow writes the fewest digits that identify a float32, which would be eight."""
    scales = 10.0 ** np.arange(-40, 50)
    places = _DIGITS - 1 - np.floor(np.log10(np.abs(shares).clip(min=1e-45))).astype(np.int32)
    scale = scales.take(places + 40, mode="clip")
    return np.asarray(np.rint(shares * scale) / scale, np.float32)


def _lines(block: tuple["DataFrame", "DataFrame"]) -> pa.Buffer:
    about, shares = block[0], block[1].to_numpy(np.float32)
    columns = dict(zip(about.columns, sheet_columns(about.round(_DECIMALS)), strict=True))
    if "text" in columns:
        columns["text"] = _within_cells(columns["text"])
    numbers = pa.array(_rounded(np.ascontiguousarray(shares.T)).ravel())
    return csv_lines(
        [*columns.values(), *(numbers[at : at + len(shares)] for at in range(0, shares.size, len(shares)))]
    )


def _write_csv(path: Path, blocks: Blocks) -> None:
    first = next(blocks)
    step = int(np.clip(_FORMATTED_TOGETHER // first[1].shape[1], 1, _MOST_ROWS))
    parts = (
        (about.iloc[at : at + step], shares.iloc[at : at + step])
        for about, shares in chain([first], blocks)
        for at in range(0, len(about), step)
    )
    with open_sheet(path, [name for part in first for name in part.columns]) as out:
        out.writelines(ordered_map(_lines, parts))


def _in_types(table: pa.Table, schema: pa.Schema) -> pa.Table:
    try:
        return table.cast(schema)
    except pa.ArrowException as error:
        raise InputError(
            f"A column has other types in some files than in the first ({error}). {_BY_SHARD}"
        ) from None


def _write_parquet(path: Path, blocks: Blocks) -> None:
    import pyarrow.parquet as pq

    tables = (
        pa.table({name: arrow_column(part[name]) for part in block for name in part}) for block in blocks
    )
    first = next(tables)
    with replacing(path) as temporary, pq.ParquetWriter(temporary, first.schema, use_dictionary=False) as out:
        for each in chain([first], tables):
            out.write_table(_in_types(each, first.schema))


def _with_first_columns(blocks: Blocks) -> Blocks:
    """Files of one source may differ in theirs."""
    names, left_out = None, set[str]()
    for about, shares in blocks:
        names = about.columns if names is None else names
        if not about.columns.equals(names):
            left_out.update(about.columns.difference(names))
            about = about.assign(**dict.fromkeys(names.difference(about.columns)))[names]
        yield about, shares
    if left_out:
        logger.warning(
            f"The first documents lack {', '.join(sorted(left_out))}, so the table does too. {_BY_SHARD}"
        )


def write(path: Path, blocks: Blocks, n_docs: int | None = None) -> None:
    """In the format of its suffix. Without documents there is no file."""
    rest = _with_first_columns(tracked(blocks, "Placing", lambda block: len(block[1]), n_docs))
    if first := next(rest, None):
        (_write_csv if path.suffix == ".csv" else _write_parquet)(path, chain([first], rest))
