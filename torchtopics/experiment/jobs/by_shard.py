"""``doc_topics.by_shard``: a table for each file of the source, so that ranks share them and a run resumes.

A shard is finished once its receipt stands in the folder. That holds its stamp, its sums and its sample.
"""

import logging
import math
import re
import zipfile
import zlib
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from torchtopics.core.threads import ahead
from torchtopics.core.training.ranks import Ranks
from torchtopics.errors import InputError
from torchtopics.experiment.jobs.labelling import Labeller, Part, Tally
from torchtopics.experiment.output import doc_topics
from torchtopics.experiment.output.folder import RECEIPTS, SHARDS
from torchtopics.io.model_file import replacing
from torchtopics.io.records import with_ids
from torchtopics.io.request import Request
from torchtopics.io.selection import Where
from torchtopics.io.shards import TextShard

logger = logging.getLogger(__name__)

# A shard keeps so many times its share of the sample, by bytes, and so many documents more.
_SPARE_FACTOR, _SPARE_DOCUMENTS = 2, 100
_MOST_TRIED = 5  # shards, before the run begins


def _file_names(shards: list[TextShard]) -> list[str]:
    """Without folders or suffixes. They differ even on a disk that ignores case."""
    stems = [shard.files[0].stem if len(shard.files) == 1 else shard.name for shard in shards]
    stems = [re.sub(r"[/\\]", "_", stem).lstrip("._") for stem in stems]
    n_alike = Counter(map(str.casefold, stems))
    return [
        stem if n_alike[stem.casefold()] == 1 else f"{stem}-{zlib.crc32(ascii(shard.name).encode()):08x}"
        for stem, shard in zip(stems, shards, strict=True)
    ]


def _unless_failed(parts: Iterator[Part | InputError]) -> Iterator[Part]:
    for part in parts:
        if isinstance(part, InputError):
            raise part
        yield part


class ByShard:
    def __init__(self, labeller: Labeller, request: Request) -> None:
        self._labeller, self._settings, self._where = (
            labeller,
            labeller.settings,
            Where(request.selection.where),
        )
        shards = request.shards()
        self._shards = dict(zip(_file_names(shards), shards, strict=True))
        self._size = sum(shard.size for shard in shards)

    def _table(self, folder: Path, name: str) -> Path:
        return folder / SHARDS / f"{name}.{self._settings.doc_topics.format}"

    def _receipt(self, folder: Path, name: str) -> Path:
        return folder / RECEIPTS / f"{name}.npz"

    def _is_finished(self, folder: Path, name: str) -> bool:
        table = self._table(folder, name)
        with (
            suppress(OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile),
            np.load(self._receipt(folder, name)) as receipt,
        ):
            size = table.stat().st_size if table.exists() else 0
            return bool(receipt["stamp"] == self._shards[name].stamp and receipt["size"] == size)
        return False

    def _parts(self, name: str) -> Iterator[Part | InputError]:
        """An error waits its turn, since the next shard is read while this one is written."""
        shard = self._shards[name]
        try:
            yield from self._labeller.parts(self._where.kept(with_ids(shard.blocks(), f"{shard.name}:")))
        except InputError as error:
            yield error

    def check(self) -> None:
        """On the first documents that can be read. If none can, the settings are more likely at fault."""
        errors = []
        for name in list(self._shards)[:_MOST_TRIED]:
            if isinstance(first := next(self._parts(name), None), InputError):
                errors.append(first)
            elif first:
                return self._labeller.check(first[1])
        if len(errors) == min(len(self._shards), _MOST_TRIED):
            raise errors[0]

    def _label(self, folder: Path, name: str, parts: Iterator[Part | InputError]) -> None:
        shard, settings, table = self._shards[name], self._settings, self._table(folder, name)
        quota = math.ceil(_SPARE_FACTOR * settings.task["sample"] * shard.size / max(self._size, 1))
        tally = Tally(settings, self._labeller.model.n_topics_, quota + _SPARE_DOCUMENTS, shard.name)
        for outdated in self._receipt(folder, name), table:
            outdated.unlink(missing_ok=True)
        try:
            doc_topics.write(table, self._labeller.rows(_unless_failed(parts), tally))
            size = table.stat().st_size if table.exists() else 0
            facts: dict[str, Any] = tally.arrays() | {"stamp": shard.stamp, "size": size}
        except InputError as error:
            facts = {"error": str(error)}
        with replacing(self._receipt(folder, name)) as temporary:
            np.savez(temporary, **facts)
        logger.info(f"{shard.name}: {facts.get('error') or f'{tally.totals.n_documents:,} documents.'}")

    def label(self, folder: Path, ranks: Ranks) -> None:
        """This rank's share of the unfinished shards. It returns when all ranks are done."""
        unfinished = [name for name in self._shards if not self._is_finished(folder, name)]
        if n_done := len(self._shards) - len(unfinished):
            logger.info(f"{n_done:,} of the {len(self._shards):,} shards are finished already.")
        listed = zlib.crc32(ascii((unfinished, (folder / RECEIPTS).is_dir())).encode())
        if len(set(ranks.gather(listed))) > 1:
            raise InputError(
                "The ranks see different files. They must share the shards' disk and output_dir."
            )
        own = sorted(unfinished, key=lambda name: -self._shards[name].size)[ranks.rank :: ranks.size]
        parts = ahead(chain.from_iterable(chain(self._parts(name), [None]) for name in own))
        for name in own:
            of_shard = iter(parts.__next__, None)
            self._label(folder, name, of_shard)
            deque(of_shard, maxlen=0)  # what follows an error
        ranks.wait()

    def tally(self, folder: Path) -> tuple[Tally, dict[str, str]]:
        """Of the finished shards, and why each of the others failed."""
        tally, errors = (
            Tally(self._settings, self._labeller.model.n_topics_, self._settings.task["sample"]),
            {},
        )
        for name, shard in self._shards.items():
            with np.load(self._receipt(folder, name)) as receipt:
                if "error" in receipt:
                    errors[shard.name] = str(receipt["error"])
                else:
                    tally.add_arrays(receipt)
        return tally, errors
