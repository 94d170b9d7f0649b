"""What is known of each document besides its words. pandas is imported only when it is asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from torchtopics.corpus.metadata.arrow import as_series, as_written, is_blank
from torchtopics.corpus.metadata.cells import composed, missing_groups
from torchtopics.corpus.metadata.columns import name_key
from torchtopics.corpus.metadata.kinds import LABEL, TEXT, Hints, typed
from torchtopics.corpus.text.settings import is_missing
from torchtopics.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame, Series

GivenMetadata: TypeAlias = "DataFrame | Mapping[str, Any]"
NO_HINTS = Hints()


@dataclass(frozen=True, eq=False)
class _Source:
    """A whole column. All its cells settle its type, so that every slice of a corpus has the same."""

    name: str
    cells: "pa.ChunkedArray | Series"  # a file's may stay on disk
    hints: Hints

    @property
    def given(self) -> "Series":
        return as_series(self.cells) if isinstance(self.cells, pa.ChunkedArray) else self.cells

    @cached_property
    def values(self) -> "Series":
        return typed(self.name, self.given, self.hints)


class Column(NamedTuple):
    """Some documents' part of a column."""

    source: _Source
    rows: np.ndarray | None = None  # unless it is all

    def _own(self, whole: "Series") -> "Series":
        return whole if self.rows is None else whole.iloc[self.rows].reset_index(drop=True)

    @property
    def given(self) -> "Series":
        return self._own(self.source.given)

    @property
    def values(self) -> "Series":
        return self._own(self.source.values)

    def take(self, rows: np.ndarray) -> "Column":
        return Column(self.source, rows if self.rows is None else self.rows[rows])


def _series_of(given: GivenMetadata, n_docs: int) -> dict[Any, "Series"]:
    """Copies whose rows are numbered from 0: they belong to the documents by position."""
    import pandas as pd

    if not isinstance(given, Mapping | pd.DataFrame):
        raise InputError(f"metadata must be a DataFrame or a dict of columns, not a {type(given).__name__}.")
    columns = {}
    for name, values in given.items():
        if not pd.api.types.is_list_like(values):
            raise InputError(f"metadata needs a value for each document, and {name!r} has one for all.")
        if name in columns:
            raise InputError(f"The metadata has two columns called {name!r}.")
        columns[name] = pd.Series(values, copy=True).reset_index(drop=True)
        if len(columns[name]) != n_docs:
            raise InputError(f"There are {n_docs:,} documents, but metadata has {len(columns[name]):,} rows.")
    return columns


class Metadata:
    """The columns as they were given, and the typed DataFrame that the user sees and may change."""

    def __init__(self, columns: Mapping[Any, Column], n_docs: int, hints: Hints = NO_HINTS) -> None:
        self._columns, self._n_docs, self.hints = dict(columns), n_docs, hints
        self._frame: DataFrame | None = None

    @classmethod
    def of_cells(cls, cells: Mapping[Any, Any], n_docs: int, hints: Hints = NO_HINTS) -> "Metadata":
        """A column whose type is stated is read at once, so that a mistake is found before any training."""
        known = {*map(name_key, cells), LABEL}
        if unknown := [name for name in hints.column_types if name_key(name) not in known]:
            raise InputError(
                f"column_types names {unknown[0]!r}, but the metadata's columns are: "
                f"{', '.join(map(str, cells)) or 'none':.2000}. The label column goes by the name {LABEL}."
            )
        sources = {name: _Source(str(name), each, hints) for name, each in cells.items()}
        for source in sources.values():
            if hints.stated(source.name):
                source.values  # noqa: B018
        return cls({name: Column(source) for name, source in sources.items()}, n_docs, hints)

    @classmethod
    def of_file(cls, cells: Mapping[str, pa.ChunkedArray], n_docs: int, hints: Hints) -> "Metadata":
        """A separator at the end of each line leaves a column with no name and no values."""
        kept = {
            name: each
            for name, each in cells.items()
            if not (name.startswith("_") and all(is_blank(chunk).all() for chunk in each.chunks))
        }
        return cls.of_cells(kept, n_docs, hints)

    @classmethod
    def of(cls, given: GivenMetadata, n_docs: int, hints: Hints = NO_HINTS) -> "Metadata":
        return cls.of_cells(_series_of(given, n_docs), n_docs, hints)

    @property
    def frame(self) -> "DataFrame":
        import pandas as pd

        if self._frame is None:
            columns = {name: column.values for name, column in self._columns.items()}
            self._frame = pd.DataFrame(columns, index=pd.RangeIndex(self._n_docs), copy=True)
        return self._frame

    def as_in_file(self, keeps_types: bool) -> "DataFrame":
        """A file's columns as texts, or with their own types. Unlike ``frame``, any rows give the same."""
        import pandas as pd

        columns = {name: as_written(each.source.cells, keeps_types) for name, each in self._columns.items()}
        return pd.DataFrame(columns, index=pd.RangeIndex(self._n_docs))

    def __bool__(self) -> bool:
        return bool(self._columns if self._frame is None else len(self._frame.columns))

    def _after_changes(self, given: GivenMetadata) -> dict[Any, Column]:
        """A column that is as it was keeps its source. Any other is typed afresh."""
        columns = {}
        for name, values in _series_of(given, self._n_docs).items():
            known = self._columns.get(name)
            is_same = known is not None and known.values.equals(values)
            columns[name] = known if known and is_same else Column(_Source(str(name), values, self.hints))
        return columns

    def columns(self) -> dict[Any, Column]:
        """With what the user has changed in the frame."""
        if self._frame is not None:
            self._columns = self._after_changes(self._frame)
        return self._columns

    def replaced(self, given: GivenMetadata) -> "Metadata":
        return Metadata(self._after_changes(given), self._n_docs, self.hints)

    def take(self, rows: np.ndarray) -> "Metadata":
        return Metadata(
            {name: each.take(rows) for name, each in self.columns().items()}, len(rows), self.hints
        )


def as_labels(values: Sequence[Any]) -> np.ndarray:
    """Among texts, a missing label is empty."""
    if any(isinstance(each, str) for each in values):
        values = [
            "" if is_missing(each) else composed(each) if isinstance(each, str) else each for each in values
        ]
    return np.asarray(values)


def without_missing(labels: np.ndarray, hints: Hints) -> np.ndarray:
    """A table's labels, with R's NA and the like emptied."""
    if labels.dtype.kind not in "UO" or hints.stated(LABEL) == TEXT:
        return labels
    missing = missing_groups(LABEL, (each for each in set(labels.tolist()) if isinstance(each, str)))
    return np.where(np.isin(labels, list(missing)), "", labels) if missing else labels
