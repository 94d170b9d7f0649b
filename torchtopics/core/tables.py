"""A fit's results. They stay tensors, where they were made, until an array is asked for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.ops.transfers import HOST, new_table, on_host
from torchtopics.core.word_counts import Deferred, WordCounts

_BLOCK = 2**20  # elements that are made dense at a time on the host
POWERS = 1, 2, 4


@dataclass(frozen=True)
class SparseTable:
    """A table (C, D, K) of counts, by the non-zero ones of each document.

    With ``priors`` it stands for proportions: each row plus its document's prior, scaled to sum to 1.
    """

    shape: tuple[int, ...]
    lengths: Tensor  # (D,) how many entries each document has
    columns: Tensor  # int32: the chain times K, plus the topic
    values: Tensor
    priors: Tensor | None = None  # (C, R, K)
    prior_rows: Tensor | None = None  # (D,)

    @classmethod
    def of(cls, dense: Tensor, priors: Tensor | None = None, prior_rows: Tensor | None = None) -> Self:
        by_document = dense.transpose(0, 1).flatten(1)
        docs, columns = by_document.nonzero(as_tuple=True)
        lengths = torch.bincount(docs, minlength=len(by_document))
        return cls(tuple(dense.shape), lengths, columns.int(), by_document[docs, columns], priors, prior_rows)

    def tensors(self) -> dict[str, Tensor]:
        return {name: each for name, each in vars(self).items() if isinstance(each, Tensor)}

    def to(self, device: torch.device) -> Self:
        moved: dict[str, Any] = {name: each.to(device) for name, each in self.tensors().items()}
        return replace(self, **moved)

    def rows(self, docs: Tensor) -> Tensor:
        """Those of these documents, dense."""
        docs, (n_chains, _, n_topics) = docs.to(self.lengths.device), self.shape
        lengths = self.lengths[docs]
        owners = torch.repeat_interleave(lengths)
        skipped = self.lengths.cumsum(0)[docs] - lengths.cumsum(0)
        entries = torch.arange(len(owners), device=docs.device) + skipped[owners]
        flat = self.values.new_zeros((len(docs), n_chains * n_topics))
        flat[owners, self.columns[entries]] = self.values[entries]
        counts = flat.view(len(docs), n_chains, n_topics).transpose(0, 1)
        if self.priors is None or self.prior_rows is None:
            return counts
        smoothed = self.priors[:, self.prior_rows[docs]].add_(counts)
        return smoothed.div_(smoothed.sum(2, keepdim=True))


Table = Tensor | SparseTable | np.ndarray


def _as_tensor(table: Tensor | np.ndarray) -> Tensor:
    return (
        table if isinstance(table, Tensor) else torch.from_numpy(np.require(table, requirements=["C", "W"]))
    )


def _blocks(table: Table) -> Iterator[tuple[slice, Tensor]]:
    n_chains, n_docs, n_topics = table.shape
    step = max(_BLOCK // (n_chains * n_topics), 1)
    for first in range(0, n_docs, step):
        docs = slice(first, min(first + step, n_docs))
        if isinstance(table, SparseTable):
            yield docs, table.rows(torch.arange(docs.start, docs.stop, device=HOST))
        else:
            yield docs, _as_tensor(table[:, docs])


def _dense(table: SparseTable) -> Tensor:
    out = new_table(
        table.shape, (table.values if table.priors is None else table.priors).dtype, table.values.device
    )
    for docs, block in _blocks(table):
        out[:, docs] = block
    return out


class Tables(Mapping[str, np.ndarray]):
    """By attribute, each with a leading axis of chains. One that is read becomes a NumPy array for good."""

    def __init__(self, tables: Mapping[str, Table | Deferred]) -> None:
        self.stored: dict[str, Table | Deferred] = dict(
            tables.stored if isinstance(tables, Tables) else tables
        )
        self._derived: dict[str, np.ndarray] = {}  # kept apart, so that reading one changes no later batch
        self._power_sums: dict[str, np.ndarray] = {}

    def _made(self, name: str) -> Table:
        if isinstance(table := self.stored[name], Deferred):
            if name not in self._derived:
                self._derived[name] = table.make(table.counts.of_words())
            return self._derived[name]
        return table

    def counts_behind(self, name: str) -> WordCounts | None:
        return table.counts if isinstance(table := self.stored[name], Deferred) else None

    def __getitem__(self, name: str) -> np.ndarray:
        table = self._made(name)
        if not isinstance(table, np.ndarray):
            table = self.stored[name] = on_host(
                _dense(table.to(HOST)) if isinstance(table, SparseTable) else table
            )
        return table

    def __contains__(self, name: object) -> bool:
        return name in self.stored

    def __iter__(self) -> Iterator[str]:
        return iter(self.stored)

    def __len__(self) -> int:
        return len(self.stored)

    def __or__(self, other: Mapping[str, Table | Deferred]) -> "Tables":
        return Tables(self.stored | Tables(other).stored)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tables, (self.on_host(),)

    def on_host(self) -> dict[str, SparseTable | np.ndarray]:
        """The sparse ones stay so."""
        return {
            name: table.to(HOST) if isinstance(table, SparseTable) else self[name]
            for name, table in list(self.stored.items())
        }

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(self.stored[name].shape)

    def tensor(self, name: str) -> Tensor:
        """Dense, wherever it is now."""
        table = self._made(name)
        return _dense(table) if isinstance(table, SparseTable) else _as_tensor(table)

    def rows(self, name: str, docs: np.ndarray) -> np.ndarray:
        """Some documents' rows of a table (C, D, K)."""
        table = self._made(name)
        if isinstance(table, np.ndarray):
            return table[:, docs]
        places = torch.from_numpy(docs)
        return on_host(
            table.rows(places) if isinstance(table, SparseTable) else table[:, places.to(table.device)]
        )

    def power_sums(self, name: str) -> np.ndarray:
        """The sums over the documents of each of a table's ``POWERS``, (3, C, K)."""
        if name not in self._power_sums:
            n_chains, _, n_topics = self.shape(name)
            sums = np.zeros((len(POWERS), n_chains, n_topics))
            for _, block in _blocks(self._made(name)):
                squares = block.square()
                sums += on_host(torch.stack([each.sum(1) for each in (block, squares, squares.square())]))
            self._power_sums[name] = sums
        return self._power_sums[name]


class Chain(Mapping[str, np.ndarray]):
    """One chain's part of each table."""

    def __init__(self, tables: Tables, chain: int) -> None:
        self._tables, self._chain = tables, chain

    def __getitem__(self, name: str) -> Any:
        return self._tables[name][self._chain]

    def __contains__(self, name: object) -> bool:
        return name in self._tables

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    def tensor(self, name: str) -> Tensor:
        return self._tables.tensor(name)[self._chain]
