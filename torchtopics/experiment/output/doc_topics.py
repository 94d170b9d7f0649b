"""The table of documents as a file, written a block at a time."""

import csv
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from torchtopics.io.decimals import decimal_rows
from torchtopics.io.model_file import replacing
from torchtopics.io.sheets import inert, open_sheet, sheet_rows

if TYPE_CHECKING:
    from pandas import DataFrame

_FORMATTED_TOGETHER = 2**15  # numbers; they then stay in the cache
_LONGEST_CELL = 32_000  # characters
_DECIMALS = {"fit": 6, "unknown_share": 6}  # the user's own numbers keep every digit

Blocks = Iterator[tuple["DataFrame", "DataFrame"]]  # as `document_rows` gives them


def _within_cells(about: "DataFrame") -> "DataFrame":
    """Excel spills a longer text into the next rows."""
    if "text" not in about:
        return about
    cut = [text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…" for text in about["text"]]
    return about.assign(text=cut)


def write_csv(path: Path, blocks: Blocks) -> None:
    """The csv module quotes the texts. The shares are quicker without it."""
    first = next(blocks)
    step = max(_FORMATTED_TOGETHER // first[1].shape[1], 1)
    with open_sheet(path) as out:
        csv.writer(out).writerow(inert(name) for part in first for name in part.columns)
        for about, frame in chain([first], blocks):
            about = _within_cells(about)
            starts, shares = list[str](), frame.to_numpy()
            csv.writer(SimpleNamespace(write=starts.append)).writerows(sheet_rows(about.round(_DECIMALS)))
            numbers = (row for i in range(0, len(shares), step) for row in decimal_rows(shares[i : i + step]))
            out.writelines(f"{start[:-2]}{row}\r\n" for start, row in zip(starts, numbers, strict=True))


def write_parquet(path: Path, blocks: Blocks) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def column(values: Any) -> Any:
        if values.dtype.kind in "biufM":
            return pa.array(values)
        texts = [str(cell).encode(errors="replace") for cell in values]
        return pa.array(texts, pa.string(), mask=values.isna().to_numpy())

    tables = (pa.table({name: column(part[name]) for part in block for name in part}) for block in blocks)
    first = next(tables)
    with replacing(path) as temporary, pq.ParquetWriter(temporary, first.schema, use_dictionary=False) as out:
        for each in chain([first], tables):
            out.write_table(each)
