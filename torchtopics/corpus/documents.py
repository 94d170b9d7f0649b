"""Documents that are held in memory in other forms than a list: a table, a dict or a DataLoader."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from torchtopics.corpus.metadata.arrow import as_vectors, cell_texts
from torchtopics.corpus.metadata.cells import as_text
from torchtopics.corpus.metadata.columns import (
    SAMPLE_ROWS,
    Columns,
    Sample,
    choose_roles,
    joined_columns,
    warn_of_ids,
)
from torchtopics.corpus.strings import STRING, Strings, string_array
from torchtopics.corpus.text.settings import is_missing
from torchtopics.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame, Series


class Documents(NamedTuple):
    texts: Sequence[Any]
    about: dict[str, Any]  # ids, labels, metadata and columns of vectors, where they came with the texts
    text_columns: Sequence[str] = ()  # of a table, that each text was joined from


def _is_instance(data: Any, module: str, name: str) -> bool:
    """Without importing the module: if it is not loaded, nothing can be of its class."""
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], name))


def is_loader(data: Any) -> bool:
    return _is_instance(data, "torch.utils.data", "DataLoader")


def is_dataset(data: Any) -> bool:
    """One of Hugging Face's."""
    return _is_instance(data, "datasets", "Dataset") or _is_instance(data, "datasets", "IterableDataset")


def is_anndata(data: Any) -> bool:
    return _is_instance(data, "anndata", "AnnData")


def _from_arrow(table: pa.Table) -> "DataFrame":
    """The fields of a struct are columns such as "user.name"."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    plain = [STRING if kind == pa.string_view() else kind for kind in table.schema.types]
    return table.cast(
        pa.schema(zip(table.column_names, plain, strict=True), table.schema.metadata)
    ).to_pandas()


def in_usual_form(data: Any) -> Any:
    """Any table as a pandas DataFrame, and an Arrow or Polars column as its values. All else stays."""
    if _is_instance(data, "pandas", "DataFrame") or _is_instance(data, "pandas", "Series"):
        return data
    if is_anndata(data):
        raise InputError("An AnnData object holds counts, and not texts. Pass it to Corpus, or to the model.")
    if any(_is_instance(data, "datasets", name) for name in ("DatasetDict", "IterableDatasetDict")):
        raise InputError(f"Choose one of this data set's splits: {', '.join(data)}.")
    if _is_instance(data, "datasets", "Dataset"):
        frame = _from_arrow(data.with_format("arrow")[:])
        for name in frame:  # the numbers of a ClassLabel stand for its names
            if names := getattr(data.features.get(name), "names", None):
                frame[name] = frame[name].map(dict(enumerate(names)))
        return frame
    data = data.collect() if _is_instance(data, "polars", "LazyFrame") else data
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        whole = pa.chunked_array(data if hasattr(data, "__arrow_c_stream__") else [pa.array(data)])
        if pa.types.is_struct(whole.type):
            return _from_arrow(data if isinstance(data, pa.Table) else pa.Table.from_struct_array(whole))
        is_text = whole.type in (STRING, pa.string(), pa.string_view())
        return Strings(map(cell_texts, whole.chunks)) if is_text else whole.to_pylist()
    if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        import pandas as pd

        if not all(isinstance(row, Mapping) for row in data):
            raise InputError("Some of these documents are dicts, and some are not.")
        return pd.json_normalize(list(map(dict, data)))
    return data


def is_frame_of_texts(data: Any) -> bool:
    """One of numbers alone is a matrix."""
    if not _is_instance(data, "pandas", "DataFrame"):
        return False
    first_rows = data.head(SAMPLE_ROWS).select_dtypes(exclude="number").to_numpy().ravel()
    return any(isinstance(cell, str | list | np.ndarray) for cell in first_rows)


def _vectors(column: "Series") -> np.ndarray | None:
    first = column.iloc[0]
    if not (
        isinstance(first, list | np.ndarray) and len(first) and isinstance(first[0], float | np.floating)
    ):
        return None
    return as_vectors(pa.chunked_array([pa.array(column)]))


def _texts(column: "Series") -> pa.Array:
    try:
        return cell_texts(
            pa.chunked_array(
                [pa.array(column, STRING)] if column.dtype == object else column
            ).combine_chunks()
        )
    except (pa.ArrowException, UnicodeError, TypeError):
        return string_array(list(map(as_text, column)))


def from_frame(frame: Any, wanted: Columns) -> Documents:
    """A named index counts as a column, and an unnamed one of strings gives the ids."""
    import pandas as pd

    if not isinstance(frame := in_usual_form(frame), pd.DataFrame):
        raise InputError(
            "Expected a pandas DataFrame, a table of Arrow, Polars or Hugging Face, or a list of dicts; "
            f"not a {type(frame).__name__}."
        )
    if not len(frame):
        raise InputError("There are no documents.")
    if all(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    vectors = {name: found for name, column in frame.items() if (found := _vectors(column)) is not None}
    frame = frame.drop(columns=list(vectors))
    columns = [str(name) for name in frame.columns]
    first_rows = frame.head(SAMPLE_ROWS).itertuples(index=False)
    roles = choose_roles(
        Sample(columns, [list(map(as_text, row)) for row in first_rows], "the DataFrame"), wanted
    )

    def column(place: int) -> Any:
        return frame.iloc[:, place]

    first = column(roles.text[0])
    are_tokens = (
        len(roles.text) == 1
        and first.dtype == object
        and any(isinstance(each, list | np.ndarray) for each in first)
    )
    texts = (
        first.tolist() if are_tokens else Strings([joined_columns([_texts(column(at)) for at in roles.text])])
    )
    about: dict[str, Any] = {"metadata": {name: column(place) for name, place in roles.others.items()}}
    if roles.id is not None:
        ids = _texts(column(roles.id))
        warn_of_ids(pa.chunked_array([ids]), columns[roles.id], "the DataFrame")
        about["ids"] = Strings([ids])
    elif frame.index.inferred_type == "string":
        about["ids"] = frame.index
    if roles.label is not None:
        about["labels"] = column(roles.label).tolist()
    about["vectors"] = {str(name): each for name, each in vectors.items()}
    return Documents(texts, about, [columns[at] for at in roles.text])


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
    if _is_instance(data := in_usual_form(data), "pandas", "DataFrame"):
        return from_frame(data, Columns())
    if isinstance(data, Strings):
        return Documents(data, {})
    if isinstance(data, Mapping):
        return _from_mapping(data)
    documents = texts_of_batches(map(first_field, data)) if is_loader(data) else list(data)
    return (
        as_documents(documents)
        if documents and isinstance(documents[0], Mapping)
        else Documents(documents, {})
    )
