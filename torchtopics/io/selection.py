"""Keeping some rows of a source as it streams by: those with given values, and a uniform sample."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torchtopics import checks
from torchtopics.corpus.metadata.arrow import cell_texts
from torchtopics.corpus.metadata.cells import as_cell
from torchtopics.corpus.metadata.columns import name_key
from torchtopics.corpus.metadata.kinds import LABEL
from torchtopics.corpus.strings import string_array
from torchtopics.errors import InputError
from torchtopics.io.records import Block, joined, with_ids
from torchtopics.progress import tracked

logger = logging.getLogger(__name__)

_SHOWN = 5  # values, in a message
_SLACK = 1.25  # a sample grows to so many times its size before it is cut back


def _compared(texts: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.utf8_normalize(pc.utf8_trim_whitespace(texts), "NFC"))


def _cells(block: Block, name: str) -> pa.Array:
    own = {"id": block.ids, LABEL: block.labels}
    columns = {key: each for key, each in own.items() if each is not None} | dict(block.cells)
    found = [name] if name in columns else [key for key in columns if name_key(key) == name_key(name)]
    if not found:
        label = f" The label column goes by the name {LABEL}." * (block.labels is not None)
        raise InputError(f"where names {name!r}, but the columns are: {', '.join(columns):.2000}.{label}")
    return _compared(cell_texts(columns[found[0]]))


class Where:
    """Rows that have one of the given values in each of some columns, whatever the letter case."""

    def __init__(self, wanted: Mapping[str, Any]) -> None:
        if not isinstance(wanted, Mapping):
            raise InputError("where must map columns to values, such as {'language': ['en', 'de']}.")
        self._wanted = {}
        for name, given in wanted.items():
            values = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
            self._wanted[str(name)] = _compared(string_array(list(map(as_cell, values))))
        self._unmet = {name: set(values.to_pylist()) for name, values in self._wanted.items()}
        self._examples, self._n_kept = dict[str, list[str]](), 0

    def kept(self, blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            is_kept = np.ones(len(block.texts), bool)
            for name, values in self._wanted.items():
                cells = _cells(block, name)
                is_kept &= np.asarray(pc.is_in(cells, values))
                self._unmet[name] -= set(values.filter(pc.is_in(values, cells)).to_pylist())
                self._examples[name] = self._examples.get(name) or cells.unique()[:_SHOWN].to_pylist()
            self._n_kept += int(is_kept.sum())
            if is_kept.any():
                yield block if is_kept.all() else block.only(is_kept)

    def review(self) -> None:
        """Once the whole source is through. A value that no row has is most likely a slip."""
        problems = [
            f"No row has {name} = {min(values)!r}. Among that column's values are: "
            f"{', '.join(self._examples[name]):.200}."
            for name, values in self._unmet.items()
            if values and name in self._examples
        ]
        if self._examples and not self._n_kept:
            raise InputError(" ".join(["where leaves no documents.", *problems]))
        for problem in problems:
            logger.warning(problem)


def _cut(texts: pa.Array, longest: int | None) -> pa.Array:
    """Arrow's result keeps all the room that the whole texts had, so it is copied."""
    is_cut = longest and pc.greater(pc.binary_length(texts), longest).true_count
    return pa.concat_arrays([pc.utf8_slice_codeunits(texts, 0, longest)]) if is_cut else texts


class Reservoir:
    """Each row gets a random key, and the ``size`` rows with the smallest keys are kept, in their order.

    It holds just the rows whose keys are under its ``limit``. So samples of several parts join to a uniform
    sample of the whole, under the lowest of their limits.
    """

    def __init__(self, size: int, seed: int | Sequence[int] = 0, longest: int | None = None) -> None:
        """Texts are cut after the ``longest`` number of characters."""
        self._longest = longest
        self.size, self.limit, self._rng = size, 1.0, np.random.default_rng(seed)
        self._keys, self._blocks, self._n_held = list[np.ndarray](), list[Block](), 0

    def add(self, block: Block, keys: np.ndarray | None = None) -> None:
        """``keys`` are those of a block that is a sample itself."""
        keys = self._rng.random(len(block.texts)) if keys is None else keys
        if (is_kept := keys < self.limit).any():
            self._keys.append(keys[is_kept])
            kept = block.only(is_kept)
            self._blocks.append(kept._replace(texts=_cut(kept.texts, self._longest)))
            self._n_held += len(self._keys[-1])
        if self._n_held > _SLACK * self.size:
            self.rows()

    def rows(self) -> tuple[Block, np.ndarray] | None:
        """With their keys, unless there are none."""
        if not self._blocks:
            return None
        keys = np.concatenate(self._keys)
        if len(keys) > self.size:
            self.limit = min(self.limit, float(np.partition(keys, self.size)[self.size]))
        pairs = zip(self._blocks, self._keys, strict=True)
        self._blocks = [block.only(own < self.limit) for block, own in pairs]
        self._blocks, self._keys = [joined(self._blocks)], [keys[keys < self.limit]]
        self._n_held = len(self._keys[0])
        return (self._blocks[0], self._keys[0]) if self._n_held else None


@dataclass(frozen=True)
class Selection:
    """``read_corpus`` describes these."""

    where: Mapping[str, Any] = field(default_factory=dict)
    sample: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        Where(self.where)
        if self.sample is not None:
            checks.whole("sample", self.sample, 1)
            checks.whole("random_state", self.seed, 0, 2**63 - 1)

    def __bool__(self) -> bool:
        return bool(self.where or self.sample)

    def of(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Rows without ids keep the numbers that they have in the whole source."""
        if not self:
            yield from blocks
            return
        where = Where(self.where)
        kept = where.kept(with_ids(blocks))
        yield from self._sampled(kept, self.sample) if self.sample else kept
        where.review()

    def _sampled(self, blocks: Iterable[Block], size: int) -> Iterator[Block]:
        reservoir, n_rows = Reservoir(size, self.seed), 0
        for block in tracked(blocks, "Sampling", lambda block: len(block.texts)):
            reservoir.add(block)
            n_rows += len(block.texts)
        if rows := reservoir.rows():
            logger.info(f"The sample has {len(rows[1]):,} of the {n_rows:,} documents.")
            yield rows[0]
