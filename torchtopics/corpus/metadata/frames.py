"""What is known of each document besides its words. pandas is imported only when it is asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

from torchtopics.corpus.metadata.cells import typed
from torchtopics.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

Metadata: TypeAlias = "DataFrame | Mapping[str, Any]"


@dataclass(frozen=True)
class FileColumns:
    """A table's other columns as a reader found them. They may stay on disk."""

    cells: Mapping[str, Sequence[str]]
    day_first: bool | None = None

    @cached_property
    def frame(self) -> "DataFrame":
        """A column's type is settled by all its cells, so that every slice of a corpus has the same."""
        import pandas as pd

        # A separator at the end of each line leaves a column with no name and no values.
        kept = {name: cells for name, cells in self.cells.items() if not name.startswith("_") or any(cells)}
        columns = {name: typed(name, cells, self.day_first) for name, cells in kept.items()}
        return pd.DataFrame(columns, index=pd.RangeIndex(len(next(iter(self.cells.values())))))


def to_frame(metadata: Metadata, n_docs: int) -> "DataFrame":
    """A copy whose rows are numbered from 0: they belong to the documents by position."""
    import pandas as pd

    if isinstance(metadata, Mapping):
        single = [name for name, values in metadata.items() if not pd.api.types.is_list_like(values)]
        if single:
            raise InputError(f"metadata needs a value for each document, and {single[0]!r} has one for all.")
        columns = {name: pd.Series(values).reset_index(drop=True) for name, values in metadata.items()}
        lengths = [len(column) for column in columns.values()]
    elif isinstance(metadata, pd.DataFrame):
        columns, lengths = metadata.reset_index(drop=True), [len(metadata)]
    else:
        raise InputError(
            f"metadata must be a DataFrame or a dict of columns, not a {type(metadata).__name__}."
        )
    for length in lengths:
        if length != n_docs:
            raise InputError(f"There are {n_docs:,} documents, but metadata has {length:,} rows.")
    return pd.DataFrame(columns, index=pd.RangeIndex(n_docs), copy=True)
