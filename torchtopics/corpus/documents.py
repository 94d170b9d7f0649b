"""Documents that are held in memory in other forms than a list: a DataFrame, a dict or a DataLoader."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from torchtopics.corpus.metadata.cells import as_text
from torchtopics.corpus.metadata.columns import (
    SAMPLE_ROWS,
    Columns,
    Sample,
    choose_roles,
    joined,
    warn_of_ids,
)
from torchtopics.corpus.text.settings import is_missing
from torchtopics.errors import InputError


class Documents(NamedTuple):
    texts: list[Any]
    about: dict[str, Any]  # ids, labels and metadata, where they came with the texts
    n_cells: int = 1  # of a table, that each text was joined from


def _is_instance(data: Any, module: str, name: str) -> bool:
    """Without importing the module: if it is not loaded, nothing can be of its class."""
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], name))


def is_loader(data: Any) -> bool:
    return _is_instance(data, "torch.utils.data", "DataLoader")


def is_frame_of_texts(data: Any) -> bool:
    """One of numbers alone is a matrix."""
    if not _is_instance(data, "pandas", "DataFrame"):
        return False
    first_rows = data.head(SAMPLE_ROWS).select_dtypes(exclude="number").to_numpy().ravel()
    return any(isinstance(cell, str | list) for cell in first_rows)


def from_frame(frame: Any, wanted: Columns) -> Documents:
    """A named index counts as a column, and an unnamed one of strings gives the ids."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Expected a pandas DataFrame, not a {type(frame).__name__}.")
    if not len(frame):
        raise InputError("There are no documents.")
    if all(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    columns = [str(name) for name in frame.columns]
    first_rows = frame.head(SAMPLE_ROWS).itertuples(index=False)
    roles = choose_roles(
        Sample(columns, [list(map(as_text, row)) for row in first_rows], "the DataFrame"), wanted
    )

    def column(place: int) -> Any:
        return frame.iloc[:, place]

    texts = column(roles.text[0]).tolist()
    if len(roles.text) > 1 or not all(isinstance(text, str | list | np.ndarray) for text in texts):
        texts = list(map(joined, zip(*(map(as_text, column(place)) for place in roles.text), strict=True)))
    about: dict[str, Any] = {"metadata": {name: column(place) for name, place in roles.others.items()}}
    if roles.id is not None:
        about["ids"] = list(map(as_text, column(roles.id)))
        warn_of_ids(list(map(hash, about["ids"])), columns[roles.id], "the DataFrame")
    elif frame.index.inferred_type == "string":
        about["ids"] = frame.index
    if roles.label is not None:
        about["labels"] = column(roles.label).tolist()
    return Documents(texts, about, len(roles.text))


def _from_mapping(data: Mapping[Any, Any]) -> Documents:
    """Texts by id, or columns by name."""
    import pandas as pd

    if all(isinstance(value, str) or is_missing(value) for value in data.values()):
        return Documents(list(data.values()), {"ids": list(data)})
    if not all(
        pd.api.types.is_list_like(value) and not isinstance(value, Mapping) for value in data.values()
    ):
        raise InputError("A dict of documents must map ids to texts, or names to columns.")
    columns = {
        name: value.tolist() if hasattr(value, "tolist") else list(value) for name, value in data.items()
    }
    has_prose = any(isinstance(cell, str) and " " in cell for column in columns.values() for cell in column)
    if len({len(column) for column in columns.values()}) > 1 or not (has_prose or "text" in columns):
        raise InputError(
            "This dict could hold columns, or lists of tokens by id. For columns of one length use "
            "Corpus.from_frame(DataFrame(data)), and for tokens Corpus.from_tokens(data.values(), ids=data)."
        )
    return from_frame(pd.DataFrame(columns), Columns())


def first_field(batch: Any) -> Any:
    """A DataLoader gives a list with an element for each field, of which the documents are the first."""
    if not isinstance(batch, list | tuple) or not len(batch) or isinstance(batch[0], str):
        return batch
    has_tensors = any(_is_instance(field, "torch", "Tensor") for field in batch[1:])
    is_field = isinstance(batch[0], Sequence) and (has_tensors or any(" " in str(each) for each in batch[0]))
    return batch[0] if is_field or getattr(batch[0], "ndim", 1) == 2 else batch


def texts_of_batches(batches: Iterable[Any]) -> list[str]:
    texts: list[Any] = []
    for batch in batches:
        texts += [batch] if isinstance(batch, str) else as_documents(batch).texts
    if not all(isinstance(text, str) for text in texts):
        raise InputError("A DataLoader must give batches of texts, or of rows of counts.")
    return texts


def as_documents(data: Any) -> Documents:
    if isinstance(data, Documents):
        return data
    if isinstance(data, str | bytes):
        raise InputError("Expected a list of documents, not one string. To read a file, use read_corpus.")
    if _is_instance(data, "pandas", "DataFrame"):
        return from_frame(data, Columns())
    if isinstance(data, Mapping):
        return _from_mapping(data)
    return Documents(texts_of_batches(map(first_field, data)) if is_loader(data) else list(data), {})
