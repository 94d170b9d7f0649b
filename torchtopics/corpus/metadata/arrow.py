"""Columns in Arrow's form, as texts, as vectors and as what their type is settled from."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from torchtopics.corpus.metadata.cells import Labelled, as_cell
from torchtopics.corpus.strings import STRING, string_array

if TYPE_CHECKING:
    from pandas import Series

LABELLED = pa.struct({"label": STRING, "rank": pa.int64(), "number": STRING})  # the fields of `Labelled`
_LARGEST_NUMBER = 10**15  # a longer one is a name
_SHORTEST_VECTOR = 8


def cell_texts(column: pa.Array) -> pa.Array:
    """``as_cell`` of each value."""
    if column.type == LABELLED:
        column = pc.struct_field(column, "label")
    elif types.is_dictionary(column.type):
        return cell_texts(column.dictionary).take(column.indices).fill_null("")
    kind = column.type
    if kind in (STRING, pa.string(), pa.string_view(), pa.null()) or types.is_integer(kind):
        return column.cast(STRING).fill_null("")
    return string_array(list(map(as_cell, column.to_pylist())))


def is_blank(column: pa.Array) -> np.ndarray:
    texts = cell_texts(column)
    return np.asarray(pc.or_(pc.utf8_is_space(texts), pc.equal(texts, "")))


def of_one_type(chunks: Sequence[pa.Array]) -> pa.ChunkedArray:
    """A column whose parts differ in type, as those of several files may, becomes texts."""
    kinds = {chunk.type for chunk in chunks} - {pa.null()}
    if len(kinds) != 1:
        return pa.chunked_array(list(map(cell_texts, chunks)), STRING)
    (kind,) = kinds
    return pa.chunked_array([chunk if chunk.type == kind else pa.nulls(len(chunk), kind) for chunk in chunks])


def as_series(column: pa.ChunkedArray) -> "Series":
    """Numbers and times keep their type. All else becomes texts, as in a CSV file."""
    import pandas as pd

    kind = column.type
    if kind == LABELLED:
        return pd.Series([Labelled.of(**each) if each else "" for each in column.to_pylist()], dtype=object)
    if types.is_timestamp(kind) or types.is_date(kind):
        return column.to_pandas(date_as_object=False)
    if types.is_integer(kind) or kind == pa.float64():
        values = column.to_pandas().astype(float)
        if values.abs().max() < _LARGEST_NUMBER:
            return values.astype(np.int64) if (values % 1 == 0).all() else values
    return pd.Series(pa.chunked_array(list(map(cell_texts, column.chunks)), STRING).to_numpy(), dtype=object)


def as_written(column: pa.ChunkedArray, keeps_types: bool) -> "Series":
    """Texts, except for numbers, truth values and times if it ``keeps_types``."""
    import pandas as pd

    kinds = types.is_integer, types.is_floating, types.is_boolean, types.is_timestamp, types.is_date
    if keeps_types and any(is_kind(column.type) for is_kind in kinds):
        return column.to_pandas(types_mapper=pd.ArrowDtype)
    return pa.chunked_array(list(map(cell_texts, column.chunks)), STRING).to_pandas()


def holds_vectors(kind: pa.DataType) -> bool:
    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    return bool(is_list and types.is_floating(kind.value_type))


def as_vectors(column: pa.ChunkedArray) -> np.ndarray | None:
    """(D, F), if each row is a list of as many fractions."""
    if not holds_vectors(column.type) or column.null_count:
        return None
    shortest, longest = pc.min_max(pc.list_value_length(column)).as_py().values()
    if shortest != longest or shortest < _SHORTEST_VECTOR:
        return None
    return np.asarray(pc.list_flatten(column).to_numpy().reshape(len(column), -1))
