"""Finding the documents that are not independent of each other, such as the passages of a speech."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from torchtopics.analysis.outcomes import describes_texts, is_blank_by_group
from torchtopics.corpus import Corpus
from torchtopics.corpus.metadata.cells import as_text
from torchtopics.corpus.metadata.variables import as_numbers, columns_of, kind_of, variable
from torchtopics.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame, Series

AUTO, DOCUMENTS, SHARE_OF = "auto", "documents", "share_of"
_FEWEST = 8  # values; a column with fewer is a trait, such as a region, more often than a unit
_FEWEST_TO_HOLD_OUT = 30
_NEARLY_ALL = 0.95  # values for each document, from which a column only tells them apart
# A term is nearly constant within clusters if so few documents differ, with so little of its variance.
_MOST_ODD, _MOST_WITHIN = 0.1, 0.25
_SAME_SCALE, _ROUNDED = 1 - 1e-9, 0.99  # correlations


class Clusters(NamedTuple):
    column: str | None  # None if each document is its own, with any copies of it
    numbers: np.ndarray  # from 0, without gaps

    @property
    def size(self) -> int:
        return int(self.numbers.max()) + 1

    @property
    def described(self) -> dict[str, object]:
        """As columns of a table."""
        return {"cluster": self.column or DOCUMENTS, "n_clusters": self.size}

    def cells(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each document's cell, and each cell's group. A cell is the part of a cluster in one group."""
        keys = groups * len(groups) + self.numbers
        _, firsts, cells = np.unique(keys, return_index=True, return_inverse=True)
        return cells, groups[firsts]

    def hold_constant(self, values: np.ndarray) -> bool:
        firsts = np.unique(self.numbers, return_index=True)[1]
        return bool(np.allclose(values, values[firsts[self.numbers]], rtol=1e-12, atol=1e-12))

    def nearly_hold_constant(self, values: np.ndarray) -> bool:
        """A miscoded cell, or a member who changed party, does not make a cluster's documents independent."""
        import pandas as pd

        if self.hold_constant(values):
            return True
        frame = pd.DataFrame(values, dtype=float)
        by_cluster = frame.groupby(self.numbers)
        within = (frame - by_cluster.transform("mean")).var().sum()
        if within > _MOST_WITHIN * frame.var().sum():
            return False
        is_odd = ~np.isclose(frame, by_cluster.transform("median"), rtol=1e-12, atol=1e-12).all(axis=1)
        return bool(is_odd.mean() <= _MOST_ODD)


def _codes(values: "Series") -> np.ndarray:
    """Texts that differ in case or outer spaces are one value. A missing one is -1."""
    if kind_of(values) == "groups":
        texts = values.astype(object).map(as_text).astype(str).str.strip().str.casefold()
        values = texts.where(values.notna() & (texts != ""))
    return np.asarray(values.factorize()[0])


def _numbered(values: "Series") -> np.ndarray:
    return _without_missing(_codes(values))


def _without_missing(codes: np.ndarray) -> np.ndarray:
    """Each missing value stands alone."""
    numbers = codes.copy()
    numbers[numbers < 0] = numbers.max() + 1 + np.arange((numbers < 0).sum())
    return numbers


def caption_of(table: "DataFrame") -> str:
    """What a table's shares are of, where that could be mistaken, and what its intervals rest on."""
    of_documents = "Each text has one topic, so a share is one of documents, and not of their words. "
    return (of_documents * (SHARE_OF in table.columns) + clusters_in_words(table)).strip()


def clusters_in_words(table: "DataFrame") -> str:
    """Of a table's intervals; empty if it does not say."""
    if not {"cluster", "n_clusters"} <= set(table.columns):
        return ""
    kinds = table[["cluster", "n_clusters"]].drop_duplicates().to_numpy()
    if len(kinds) == 1 and kinds[0, 0] == DOCUMENTS:
        return f"Intervals treat the {kinds[0, 1]:,} different documents as independent."
    listed = " or ".join(f"{name} ({size:,} clusters)" for name, size in kinds)
    return f"Intervals are clustered by {listed}{', depending on the term' * (len(kinds) > 1)}."


class ClusterChoice:
    """For these ``rows`` of a corpus. ``cluster`` is a column, None for no clusters, or "auto"."""

    def __init__(
        self, corpus: Corpus, rows: np.ndarray, cluster: str | None, ignored: str | None = None
    ) -> None:
        self._columns = {name: each.iloc[rows] for name, each in columns_of(corpus).items()}
        self._columns.pop(ignored or "", None)
        self._corpus, self._rows = corpus, rows
        self._given: Clusters | None = None
        if cluster is None or (str(cluster).lower() == "none" and cluster not in self._columns):
            self._given = Clusters(None, np.arange(len(rows)))
        elif cluster != AUTO:
            self._given = Clusters(cluster, _numbered(variable(corpus, cluster).iloc[rows]))
            if self._given.size == 1:
                raise InputError(f"cluster={cluster} puts every document in one cluster.")

    @cached_property
    def _documents(self) -> Clusters:
        """Each with its copies."""
        return Clusters(None, np.unique(self._corpus.sources()[self._rows], return_inverse=True)[1])

    @cached_property
    def _usable(self) -> list[Clusters]:
        """The coarsest first, and among equals a column of texts."""
        codes = {name: _codes(values) for name, values in self._columns.items()}
        units = [name for name in codes if self._is_unit(name, codes)]
        found = [Clusters(name, _without_missing(codes[name])) for name in units]
        usable = [each for each in found if each.size <= _NEARLY_ALL * len(self._rows)]
        return sorted(usable, key=lambda each: (each.size, not self._holds_texts(each)))

    def _is_unit(self, name: str, codes: dict[str, np.ndarray]) -> bool:
        """Whether the column may say where documents come from, rather than what they are like."""
        own, others = codes[name], [each for other, each in codes.items() if other != name]
        return bool(
            own.max() + 1 >= _FEWEST
            and not any(is_blank_by_group(own, groups) for groups in others)
            and not describes_texts(name, self._columns[name], own, self._corpus.origin.texts, self._rows)
        )

    def _holds_texts(self, clusters: Clusters) -> bool:
        return kind_of(self._columns[str(clusters.column)]) == "groups"

    def _is_recoding(self, other: Clusters, own: list["Series"]) -> bool:
        """A state's code is one, and so is a date's year. A speech is not, though each has its own date."""
        codes = np.unique(np.column_stack([_numbered(each) for each in own]), axis=0, return_inverse=True)[1]
        cells = Clusters(None, codes.ravel())
        if not cells.hold_constant(other.numbers):
            return False
        measured = [each for each in own if kind_of(each) != "groups"]
        if not measured or self._holds_texts(other):
            return not measured
        values, least = (
            as_numbers(self._columns[str(other.column)]),
            _ROUNDED if other.size < cells.size else _SAME_SCALE,
        )
        return any(abs(np.corrcoef(values, as_numbers(each))[0, 1]) > least for each in measured)

    def for_term(self, values: np.ndarray, columns: Sequence[str]) -> Iterator[Clusters]:
        """Those within which a term is constant, coarsest first. The last are the documents or the user's.

        The term has these ``values``, and is made of these ``columns``.
        """
        if self._given is None:
            own = [variable(self._corpus, name).iloc[self._rows] for name in columns]
            for each in self._usable:
                if (
                    each.column not in columns
                    and each.nearly_hold_constant(values)
                    and not self._is_recoding(each, own)
                ):
                    yield each
        yield self._given or self._documents

    def for_column(self, name: str) -> Iterator[Clusters]:
        return self.for_term(_numbered(variable(self._corpus, name).iloc[self._rows]), [name])

    def for_no_term(self) -> Clusters:
        """The coarsest column of texts. Every column would do, but a number is seldom a unit."""
        return self._given or next(filter(self._holds_texts, self._usable), self._documents)

    def for_holding_out(self) -> Clusters:
        """The same among those with many values. A few may be sections, each with its own subjects."""
        if self._given:
            return self._given
        named = (each for each in self._usable if each.size >= _FEWEST_TO_HOLD_OUT)
        return next(filter(self._holds_texts, named), self._documents)
