"""Running sums over documents that stream by, with which a sample's findings are brought to all of them.

A group's share is the sample's estimate, plus the amount by which the mean proportion in all the group's
documents exceeds that in its sampled ones. This is the difference estimator of survey sampling (Särndal,
Swensson and Wretman, 1992, section 6.3). It keeps the sample's intervals, which are then on the wide side.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torchtopics.analysis.clusters import SHARE_OF
from torchtopics.analysis.groups import MOST_GROUPS, period_of, period_starts
from torchtopics.analysis.questions.asking import long_table
from torchtopics.analysis.questions.survey import Findings
from torchtopics.core.matrices import membership
from torchtopics.corpus import Corpus
from torchtopics.corpus.metadata.arrow import cell_texts
from torchtopics.corpus.metadata.kinds import LABEL, Hints, typed
from torchtopics.corpus.metadata.variables import as_groups, kind_of
from torchtopics.corpus.strings import string_array
from torchtopics.fitted.applied import Applied
from torchtopics.io.files import quietly

if TYPE_CHECKING:
    from pandas import DataFrame

logger = logging.getLogger(__name__)

_MOST_SUMS = 2**22  # a column's distinct cells times the topics, from which it has no sums
_TIME_OF_DAY = r"^(\d{4}-\d\d-\d\d)[T ].*"


def _cells(corpus: Corpus, name: str) -> pa.DictionaryArray:
    """As texts, since only all of them together settle their type. A time counts by its day."""
    if (column := corpus.table.columns().get(name)) is None:
        return string_array(
            [""] * len(corpus) if corpus.labels is None else corpus.labels.tolist()
        ).dictionary_encode()
    cells = column.source.cells.combine_chunks()
    if pa.types.is_timestamp(cells.type):
        cells = (pc.local_timestamp(cells) if cells.type.tz else cells).cast(pa.date32()).cast(pa.string())
    texts = cell_texts(cells)
    is_iso = not corpus.table.hints.stated(name)
    return (pc.replace_substring_regex(texts, _TIME_OF_DAY, r"\1") if is_iso else texts).dictionary_encode()


def sizes_of(corpus: Corpus) -> np.ndarray:
    """Its documents, its empty documents, its known tokens, and all its tokens."""
    return np.array(
        [len(corpus), (~corpus.has_words).sum(), corpus.lengths.sum(), corpus.whole_lengths.sum()]
    )


class _ByCell:
    """For each distinct cell of a column, the sums of its documents' proportions."""

    def __init__(self, n_topics: int) -> None:
        self.places, self.sums = dict[str, int](), np.zeros((0, n_topics))

    def add(self, cells: Sequence[str], sums: np.ndarray) -> None:
        places = [self.places.setdefault(cell, len(self.places)) for cell in cells]
        self.sums = np.pad(self.sums, [(0, len(self.places) - len(self.sums)), (0, 0)])
        self.sums[places] += sums


class Totals:
    """Of the documents that have topics. Since their proportions sum to 1, the sums also count them."""

    def __init__(self, n_topics: int, by: Sequence[str]) -> None:
        self.sizes = np.zeros(4, np.int64)  # as from `sizes_of`
        self.shares, self.counts = np.zeros(n_topics), np.zeros(n_topics, np.int64)
        self.by = {name: _ByCell(n_topics) for name in by}

    @property
    def n_documents(self) -> int:
        return int(self.sizes[0])

    def _add_cells(self, name: str, cells: Sequence[str], sums: np.ndarray) -> None:
        self.by[name].add(cells, sums)
        if self.by[name].sums.size > _MOST_SUMS:
            del self.by[name]

    def counting(self, applied: Applied) -> Callable[..., None]:
        """A function that takes a run of these documents and their proportions."""
        corpus, cells = applied.corpus, {name: _cells(applied.corpus, name) for name in self.by}
        self.sizes += sizes_of(corpus)

        def add(docs: slice, proportions: np.ndarray, *_: object) -> None:
            counted = applied.has_topics[docs]
            self.shares += proportions.sum(axis=0, dtype=np.float64, where=counted[:, None])
            self.counts += np.bincount(proportions.argmax(axis=1)[counted], minlength=len(self.counts))
            for name in list(self.by):
                used, owners = np.unique(cells[name].indices[docs], return_inverse=True)
                sums = membership(np.where(counted, owners, -1), len(used)) @ proportions.astype(np.float64)
                self._add_cells(name, cells[name].dictionary.take(used).to_pylist(), sums)

        return add

    def arrays(self) -> dict[str, np.ndarray]:
        """For a file."""
        arrays = {"sizes": self.sizes, "shares": self.shares, "counts": self.counts}
        for name, each in self.by.items():
            arrays |= {f"cells of {name}": np.array([*each.places], str), f"sums by {name}": each.sums}
        return arrays

    def add_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Those of other documents."""
        self.sizes += arrays["sizes"]
        self.shares += arrays["shares"]
        self.counts += arrays["counts"]
        for name in list(self.by):
            if f"sums by {name}" in arrays:
                self._add_cells(name, arrays[f"cells of {name}"].tolist(), arrays[f"sums by {name}"])
            else:
                del self.by[name]

    @classmethod
    def of(cls, applied: Applied, by: Sequence[str]) -> Self:
        totals = cls(applied.model.n_topics_, by)
        add = totals.counting(applied)
        for docs, proportions in applied.blocks():
            add(docs, proportions)
        return totals

    def _by_group(self, name: str, others: _ByCell, hints: Hints, period: str | None) -> "list[DataFrame]":
        """These sums and the others, by the groups that ``prevalence`` makes of a column's cells."""
        import pandas as pd

        own = self.by[name]
        with quietly():  # what there is to say of the column's type was said of the sample
            values = typed(name, pd.Series([*own.places, *others.places], dtype=object), hints, name != LABEL)
        if kind_of(values) != "numbers":
            values = (
                period_starts(values, period) if period and kind_of(values) == "dates" else as_groups(values)
            )
        groups = values.iloc[: len(own.sums)], values.iloc[len(own.sums) :]
        sums = (
            pd.DataFrame(each.sums).groupby(labels.reset_index(drop=True), observed=True).sum()
            for each, labels in zip((own, others), groups, strict=True)
        )
        return [each[each.sum(axis=1) > 0] for each in sums]

    def _shares(self, table: "DataFrame", name: str, sampled: "Totals", hints: Hints) -> "DataFrame | None":
        """A table of ``prevalence`` for all documents, unless its groups are ranges of numbers."""
        import pandas as pd

        if name not in self.by or name not in sampled.by:
            return None
        column, names = table.columns[2], list(table.groupby("topic")["name"].first())
        whole, part = self._by_group(name, sampled.by[name], hints, period_of(table))
        places = pd.Index(whole.index, object).get_indexer(table[column].astype(object))
        if (places < 0).any() or len(whole) > MOST_GROUPS:
            return None
        means = (each.div(each.sum(axis=1), axis=0).reindex(whole.index).to_numpy() for each in (whole, part))
        mean, sample_mean = means
        groups = pd.DataFrame(
            {column: whole.index, "n_documents": whole.sum(axis=1).round().astype(int).array}
        )
        rows = table["topic"].to_numpy() * len(whole) + places
        shift = (mean - sample_mean).T.ravel()[rows]
        moved = table.assign(**{each: (table[each] + shift).clip(0, 1) for each in ("share", "low", "high")})
        of_all = long_table(names, groups, {"share": mean})  # a group that the sample lacks has no interval
        result = moved.set_axis(rows).reindex(of_all.index)
        same = {
            each: table[each].iloc[0]
            for each in ("period", SHARE_OF, "cluster", "n_clusters")
            if each in table
        }
        result = result.assign(
            **same | dict(of_all.items()) | {"share": result["share"].fillna(of_all["share"])}
        )
        result.attrs = table.attrs
        return result

    def brought_to_all(self, findings: Findings, sample: Applied) -> Findings:
        sampled, shares = Totals.of(sample, list(self.by)), dict(findings.shares)
        for name, table in findings.shares.items():
            if (of_all := self._shares(table, name, sampled, sample.corpus.table.hints)) is None:
                logger.warning(
                    f"The shares by {name}, and their numbers of documents, are the sample's alone."
                )
            shares[name] = table if of_all is None else of_all
        return replace(findings, shares=shares)
