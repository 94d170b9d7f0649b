"""Files of counts: UCI bag of words, LDA-C, Matrix Market, MATLAB and NumPy."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy.io
import scipy.sparse as sp

from torchtopics.core.memory import require_memory
from torchtopics.corpus.metadata.columns import Column, Sample
from torchtopics.corpus.single_cells import cells_from, cells_of
from torchtopics.errors import InputError
from torchtopics.io.files import File, import_extra, parsing

if TYPE_CHECKING:
    from pandas import DataFrame

_MATRIX_NAMES = ("counts", "fea", "X", "x", "data")
_LABEL_NAMES = ("labels", "gnd", "y", "Y")
_LDAC_LINE = re.compile(r"\s*\d{1,9}(\s+\d{1,15}:\d{1,15}(\.\d*)?([eE][-+]?\d\d?)?)*\s*")


class Counts(NamedTuple):
    matrix: Any
    labels: np.ndarray | None = None
    vocabulary: list[str] | None = None
    annotations: "DataFrame | None" = None  # with the ids as its index


def _check_size(name: str, n_docs: int, n_words: int, n_entries: int) -> None:
    claim = f"{name} claims {n_docs:,} documents, {n_words:,} words and {n_entries:,} entries, which"
    require_memory(100.0 * (n_docs + n_words) + 32.0 * n_entries, claim, "Check its header.")


def _filled(lines: Iterable[str]) -> Iterator[str]:
    return (line for line in lines if line.strip())


def read_uci(lines: Iterable[str], name: str) -> Counts:
    """The numbers of documents, words and entries, then ``document word count``, counted from 1."""
    lines = _filled(lines)
    try:
        n_docs, n_words, n_entries = map(int, islice(lines, 3))
        _check_size(name, n_docs, n_words, n_entries)
        with warnings.catch_warnings(action="ignore"):  # of an empty body, which is reported below
            docs, words, values = np.loadtxt(lines, np.int64, ndmin=2).reshape(-1, 3).T
        if len(docs) != n_entries:
            raise InputError(
                f"{name} has {len(docs):,} entries, but its header says {n_entries:,}. Is it truncated?"
            )
        return Counts(sp.csr_matrix((values, (docs - 1, words - 1)), (n_docs, n_words)))
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        raise InputError(f"{name} is not a UCI bag-of-words file: {error}.") from error


def read_ldac(lines: Iterable[str], name: str) -> Counts:
    """A document a line: the number of distinct words, then ``word:count``, counted from 0."""
    rows = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        cells = line.replace(":", " ").split()
        if not _LDAC_LINE.fullmatch(line) or len(cells) != 2 * int(cells[0]) + 1:
            raise InputError(
                f"Line {number} of {name} is not LDA-C, such as '2 0:1 5:3': {line.strip()!r:.60}."
            )
        rows.append(np.array(cells[1:], np.float64).reshape(-1, 2))
    words, values = np.concatenate([np.zeros((0, 2)), *rows]).T
    words, values = words.astype(np.int64), values if (values % 1).any() else values.astype(np.int64)
    shape = len(rows), int(words.max(initial=0)) + 1
    _check_size(name, *shape, len(words))
    return Counts(sp.csr_matrix((values, words, np.cumsum([0, *map(len, rows)])), shape))


def read_matrix_market(lines: Iterable[str], name: str) -> Counts:
    """Documents are rows."""
    data = "".join(line.lstrip() for line in _filled(lines)).encode()
    try:
        _check_size(name, *scipy.io.mminfo(io.BytesIO(data))[:3])
        return Counts(scipy.io.mmread(io.BytesIO(data + b"\n"), spmatrix=True))
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        raise InputError(f"{name} is not a valid Matrix Market file: {error}") from error


def _from_variables(variables: dict[str, Any], name: str) -> Counts:
    matrices = [
        key
        for key, value in variables.items()
        if np.ndim(value) == 2 and min(value.shape) > 1 and value.dtype.kind in "biuf"
    ]
    chosen = [key for key in _MATRIX_NAMES if key in matrices][:1] or matrices
    if len(chosen) != 1:
        listed = ", ".join(key for key in variables if not key.startswith("__"))
        raise InputError(
            f"{name} should hold one matrix of numbers, or one called counts, fea or X. It holds: {listed}."
        )
    labels = next((np.ravel(variables[key]) for key in _LABEL_NAMES if key in variables), None)
    if labels is not None and "label_names" in variables and labels.dtype.kind in "iu":
        labels = np.ravel(variables["label_names"])[labels]
    words = variables.get("vocabulary")
    return Counts(
        variables[chosen[0]],
        labels,
        None if words is None else [str(np.squeeze(word)).strip() for word in np.ravel(words)],
    )


def read_matlab(file: File) -> Counts:
    data = file.read()
    try:
        variables = scipy.io.loadmat(io.BytesIO(data), spmatrix=True)
    except Exception as error:  # SciPy raises many kinds on a damaged file
        raise InputError(f"{file.name} is not a MATLAB file of version 7 or earlier: {error}") from error
    return _from_variables(variables, file.name)


def read_numpy(file: File) -> Counts:
    """An .npy matrix, an .npz of named arrays, or a sparse matrix from ``scipy.sparse.save_npz``."""
    is_mapped = file.path and file.name.lower().endswith(".npy") and not file.is_small
    data = b"" if is_mapped else file.read()
    try:
        loaded = np.load(str(file.path), "r") if is_mapped else np.load(io.BytesIO(data))
        if isinstance(loaded, np.ndarray):
            return Counts(loaded)
        if "format" not in loaded:
            return _from_variables(dict(loaded), file.name)
        _check_size(file.name, *map(int, loaded["shape"]), 0)  # type: ignore[call-arg]
        return Counts(sp.load_npz(io.BytesIO(data)))
    except InputError:
        raise
    except (ValueError, OSError, EOFError, KeyError, IndexError, MemoryError, zipfile.BadZipFile) as error:
        raise InputError(f"{file.name} is not a NumPy file of plain arrays: {error}") from error


def read_h5ad(file: File, label_column: Column | None) -> Counts:
    """The matrix stays in the file."""
    elements, h5py = import_extra("anndata.io", "anndata"), import_extra("h5py", "anndata")
    with parsing(file.name, "an AnnData file"):
        source = file.path if file.path and file.unpacked_name == file.name else io.BytesIO(file.read())
        root = h5py.File(source)

        def element(path: str) -> Any:
            if (found := root.get(path)) is None or found.attrs.get("encoding-type") == "null":
                return None
            if path.endswith(("obs", "var")):
                return elements.read_elem(found)
            return elements.sparse_dataset(found) if isinstance(found, h5py.Group) else found

        is_early = isinstance(root.get("obs"), h5py.Dataset)  # as AnnData wrote before 0.7; it is read whole
        counts, genes, annotations = cells_of(elements.read_h5ad(source)) if is_early else cells_from(element)
    labels = None
    if label_column is not None:
        place = Sample(list(annotations.columns), [], file.name).find(label_column, "label_column")
        labels = annotations.pop(annotations.columns[place]).to_numpy()
    return Counts(counts, labels, genes, annotations)


def read_words(lines: Iterable[str], name: str) -> list[str]:
    """A word a line, or gensim's ``id word [documents]`` with tabs, under its count of documents."""
    words = [line.strip() for line in _filled(lines)]
    if not any("\t" in word for word in words):
        return words
    rows = [line.split("\t") for line in (words[1:] if words[0].isdecimal() else words)]
    by_id = {int(row[0]): row[1] for row in rows if len(row) in (2, 3) and row[0].isdecimal()}
    if sorted(by_id) != list(range(len(rows))):
        raise InputError(
            f"The vocabulary {name} must have a word a line, or gensim's id, tab and word with ids from 0."
        )
    return [by_id[number] for number in range(len(rows))]
