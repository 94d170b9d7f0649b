"""Documents that a tokenizer has already turned into numbers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from torchtopics.core.matrices import row_ranges
from torchtopics.core.threads import ordered_map
from torchtopics.corpus.runs import Run, counts_of, stacked
from torchtopics.errors import InputError

_COUNTED_TOGETHER = 2**20  # tokens
_MOST_IDS = 2**26  # a table has a place for each possible one
USE_IDS = "Corpus.from_token_ids(input_ids, attention_mask=...)"

# What it takes for a matrix to pass for token ids.
_LOOKED_AT = 256  # rows and columns
_FEWEST_COLUMNS = 16
_LEAST_TOP_ID = 100
_LEAST_SPREAD = 0.15  # of the values' logarithms
_MOST_STRUCTURE = 1.5  # its largest singular value, over that with each row shuffled

_OF_PIECE = re.compile(r"(##|Ġ|▁)\w")  # the marks of WordPiece, of byte-level BPE and of SentencePiece
_LEAST_MARKED = 0.05  # of a vocabulary of pieces


def _as_array(given: Any) -> np.ndarray:
    return given.detach().cpu().numpy() if isinstance(given, torch.Tensor) else np.asarray(given)


def _integers(name: str, given: Any) -> np.ndarray:
    array = _as_array(given)
    if array.size and array.dtype.kind not in "iub":
        raise InputError(f"{name} must be integers, not {array.dtype}.")
    return array if array.dtype.kind == "i" else array.astype(np.int64)


def _flat(name: str, given: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """The numbers in one row, and the offsets of the documents unless they were in one row already."""
    if not isinstance(given, torch.Tensor) and getattr(given, "dtype", object) == np.dtype(object):
        given = list(given)
        if given and all(isinstance(row, Iterable) for row in given):
            rows = [_integers(name, row) for row in given]
            if any(row.ndim != 1 for row in rows):
                raise InputError(f"Each document of {name} must be one row of integers.")
            return np.concatenate(rows), np.cumsum([0, *map(len, rows)])
    array = _integers(name, given)
    if array.ndim not in (1, 2):
        raise InputError(f"{name} must have one dimension or two, not the shape {array.shape}.")
    return array.ravel(), None if array.ndim == 1 else np.arange(len(array) + 1) * array.shape[1]


def _documents(ids: Any, offsets: Any, attention_mask: Any) -> tuple[np.ndarray, np.ndarray]:
    flat, ends = _flat("The token ids", ids)
    if (ends is None) == (offsets is None):
        raise InputError("Give one row of token ids with offsets, or else a row of ids for each document.")
    if ends is None:
        ends = _integers("offsets", offsets)
        if ends.ndim != 1 or not len(ends) or ends[0] or ends[-1] != len(flat) or (np.diff(ends) < 0).any():
            raise InputError(
                f"offsets must rise from 0 to {len(flat):,}, the number of ids, with one more than there are "
                "documents."
            )
    if attention_mask is None:
        return flat, ends
    mask, mask_ends = _flat("attention_mask", attention_mask)
    if len(mask) != len(flat) or not (mask_ends is None or np.array_equal(mask_ends, ends)):
        raise InputError("attention_mask must have the shape of the token ids.")
    return flat[mask != 0], np.append(0, np.cumsum(mask != 0))[ends]


def count_ids(ids: Any, offsets: Any, attention_mask: Any, n_ids: int | None) -> sp.csr_matrix:
    """A column for each possible id. Without ``n_ids`` the last column is the largest id's."""
    if isinstance(ids, Mapping):  # what a Hugging Face tokenizer returns
        if "input_ids" not in ids:
            raise InputError('A dict of token ids must have "input_ids".')
        attention_mask = ids.get("attention_mask") if attention_mask is None else attention_mask
        ids, offsets = ids["input_ids"], ids.get("offsets") if offsets is None else offsets
    flat, ends = _documents(ids, offsets, attention_mask)
    if len(ends) < 2:
        raise InputError("There are no documents.")
    least, most, limit = int(flat.min(initial=0)), int(flat.max(initial=0)), n_ids or _MOST_IDS
    if least < 0 or most >= limit:
        raise InputError(
            f"Token ids must be from 0 to {limit - 1:,}, and {least if least < 0 else most:,} is not. "
            "Leave padding out with attention_mask."
        )
    places, ends = np.arange(n_ids or most + 1, dtype=np.int32), ends.astype(np.int64)

    def block(rows: tuple[int, int]) -> sp.csr_matrix:
        own = ends[rows[0] : rows[1] + 1]
        return counts_of(Run(flat[own[0] : own[-1]].astype(np.int32), own - own[0]), places, len(places))

    return stacked(ordered_map(block, row_ranges(ends, max(_COUNTED_TOGETHER, len(places)))), len(flat))


def pieces_by_id(vocabulary: Any) -> list[str] | None:
    """From a list, a dict from pieces to ids, or a tokenizer that has such a dict."""
    vocabulary = vocabulary.get_vocab() if hasattr(vocabulary, "get_vocab") else vocabulary
    if not isinstance(vocabulary, Mapping):
        return None if vocabulary is None else list(map(str, vocabulary))
    are_keys_ids = all(isinstance(key, int | np.integer) for key in vocabulary)
    by_id = vocabulary if are_keys_ids else {number: piece for piece, number in vocabulary.items()}
    return [str(by_id.get(number, f"<{number}>")) for number in range(max(by_id, default=-1) + 1)]


def look_like_ids(matrix: Any) -> bool:
    """Whether a dense matrix of integers holds large, scattered values that its columns say nothing about.

    As counts, such a matrix would have no topics. Padding and fixed tokens, such as [CLS], are set aside.
    """
    if (
        sp.issparse(matrix)
        or getattr(matrix, "layout", torch.strided) != torch.strided
        or hasattr(matrix, "columns")
    ):
        return False
    values = _as_array(matrix[:_LOOKED_AT])
    if (
        values.dtype.kind not in "iu"
        or values.ndim != 2
        or values.shape[1] < _FEWEST_COLUMNS
        or not values.size
    ):
        return False
    values = values[:, :_LOOKED_AT]
    leading, trailing = (
        np.cumprod(each == each[:, :1], axis=1, dtype=bool) for each in (values, values[:, ::-1])
    )
    is_fixed = (values == np.median(values, axis=0)).mean(axis=0) > max(1 / 2, 1 / len(values))
    is_free = ~(leading | trailing[:, ::-1] | (is_fixed & (values > 1)))
    free = values[is_free]
    if free.max(initial=0) < _LEAST_TOP_ID or free.min() < 0 or np.median(free) <= 1:
        return False
    logs = np.log1p(values.clip(min=0), dtype=float) * is_free
    logs -= is_free * logs.sum(axis=1, keepdims=True) / is_free.sum(axis=1, keepdims=True).clip(min=1)
    shuffled, rng = np.zeros_like(logs), np.random.default_rng(0)
    shuffled[is_free] = np.concatenate(
        [rng.permutation(row[own]) for row, own in zip(logs, is_free, strict=True)]
    )
    has_structure = np.linalg.norm(logs, 2) > _MOST_STRUCTURE * np.linalg.norm(shuffled, 2)
    return bool(logs[is_free].std() > _LEAST_SPREAD and not has_structure)


def has_pieces(tokens: Sequence[str]) -> bool:
    """Whether these are a subword tokenizer's."""
    return sum(1 for token in tokens if _OF_PIECE.match(token)) > _LEAST_MARKED * len(tokens)
