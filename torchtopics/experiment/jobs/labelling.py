"""Labelling documents as they stream by, and keeping of them only running sums and a sample."""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import BytesIO
from typing import Any

import numpy as np

from torchtopics.analysis.tables import document_rows
from torchtopics.analysis.totals import Totals
from torchtopics.corpus import Corpus
from torchtopics.corpus.metadata.formulas import Formula
from torchtopics.corpus.metadata.variables import variable
from torchtopics.experiment.config.settings import Settings
from torchtopics.experiment.output.doc_topics import Blocks
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.streaming import Reader
from torchtopics.io.files import quietly
from torchtopics.io.formats import keeps_types
from torchtopics.io.records import Block, stored_blocks, write_block
from torchtopics.io.request import Request
from torchtopics.io.selection import Reservoir
from torchtopics.models import TopicModel

_SAMPLED_LENGTH = 2**12  # characters of each sampled text

Part = tuple[Sequence[Block], Corpus]  # some documents as they were read, and as they were counted


class Tally:
    """What is kept of the documents that have gone by."""

    def __init__(self, settings: Settings, n_topics: int, n_sampled: int, shard: str = "") -> None:
        self.totals = Totals(n_topics, [] if settings.weights else settings.asked(None).by)
        self.sample = Reservoir(
            n_sampled, [settings.seed, zlib.crc32(ascii(shard).encode())], _SAMPLED_LENGTH
        )

    def arrays(self) -> dict[str, Any]:
        """For a file."""
        out, rows = BytesIO(), self.sample.rows()
        if rows:
            write_block(rows[0], out)
        sample: dict[str, Any] = {
            "sample": np.frombuffer(out.getbuffer(), np.uint8),
            "keys": rows[1] if rows else [],
        }
        return self.totals.arrays() | sample | {"limit": self.sample.limit}

    def add_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Those of other documents."""
        self.totals.add_arrays(arrays)
        self.sample.limit = min(self.sample.limit, float(arrays["limit"]))
        for block in stored_blocks(arrays["sample"]):
            self.sample.add(block, arrays["keys"])


class Labeller:
    def __init__(self, settings: Settings, model: TopicModel, request: Request) -> None:
        self.settings, self.model, self.reader = settings, model, Reader(model, request.hints)
        self._ready = model.for_a_stream()
        self._keeps_types = all(map(keeps_types, request.source.files()))

    def parts(self, blocks: Iterable[Block]) -> Iterator[Part]:
        return ((part, self.reader.corpus(part)) for part in self.reader.parts(blocks))

    def check(self, first: Corpus) -> None:
        """A slip in a column's name should not wait for the last document."""
        asked = self.settings.asked(self.settings.covariates)
        asked_of = [*asked.by, *(Formula(asked.formula).columns if asked.formula else ())]
        with quietly():
            for name in filter(None, [*asked_of, asked.weights]):
                variable(first, name)
        Applied(self.model, first).blocks()  # which checks their covariates or embeddings

    def rows(self, parts: Iterable[Part], tally: Tally) -> Blocks:
        """Of the table of documents."""
        form = self.settings.doc_topics
        for blocks, corpus in parts:
            applied, metadata = Applied(self._ready, corpus), corpus.table.as_in_file(self._keeps_types)
            if corpus.labels is None and any(block.labels is not None for block in blocks):
                corpus.labels = np.full(len(corpus), "")  # later documents may have some
            for block in blocks:
                tally.sample.add(block)
            yield from document_rows(
                applied, form.top, tally.totals.counting(applied), form.text, form.reject, metadata
            )
