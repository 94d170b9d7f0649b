"""Each shard's words in the cache, so that ranks share the reading and a changed shard is read alone."""

import json
import logging
import operator
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock, Timeout

from torchtopics.core.threads import ordered_map
from torchtopics.corpus.runs import Run
from torchtopics.corpus.strings import in_batches
from torchtopics.corpus.text.cleaning import learned_from
from torchtopics.corpus.text.counting import Words, words_of
from torchtopics.corpus.text.lexicon import Lexicon
from torchtopics.corpus.text.pieces import PieceReader
from torchtopics.corpus.text.settings import TextSettings
from torchtopics.io.cache.entries import Entry, Facts, learned_in, named, with_learned
from torchtopics.io.files import quietly
from torchtopics.io.model_file import replacing
from torchtopics.io.records import Block, write_block
from torchtopics.io.shards import TextShard
from torchtopics.progress import tracked

logger = logging.getLogger(__name__)

_EXCERPT = 600  # characters of each text that are kept, for the report
_LEARNED_FROM = 2**30  # bytes of shards, which are spread over the source


def _learn(shards: list[TextShard], settings: TextSettings, n_cells: int) -> TextSettings:
    step = 1 + sum(shard.size for shard in shards) // _LEARNED_FROM

    def texts() -> Iterator[pa.Array]:
        with quietly():
            yield from in_batches(block.texts for shard in shards[::step] for block in shard.blocks())

    return learned_from(settings, texts(), n_cells)


def learned_once(shards: list[TextShard], settings: TextSettings, n_cells: int, path: Path) -> TextSettings:
    """The language and the cleaning, which the file at ``path`` remembers.

    They stand while half of the source is unchanged, unless the rest shows another language or kind of junk.
    """
    sizes = {shard.stamp: shard.size for shard in shards}
    with FileLock(f"{path}.lock"):
        with suppress(OSError, ValueError):
            then = json.loads(path.read_bytes())
            earlier = with_learned(settings, then["settings"])
            changed = [shard for shard in shards if shard.stamp not in then["sizes"]]
            unchanged = sum(sizes.values()) - sum(shard.size for shard in changed)
            if 2 * unchanged >= max(sum(sizes.values()), sum(then["sizes"].values())):
                unchecked = [shard for shard in changed if shard.stamp not in then["checked"]]
                with quietly():
                    new = _learn(unchecked, settings, n_cells) if unchecked else earlier
                if {*new.languages, *(new.junk or ())} <= {*earlier.languages, *(earlier.junk or ())}:
                    _remember(path, then | {"checked": list(sizes)})
                    return earlier
        learned = _learn(shards, settings, n_cells)
        _remember(path, {"settings": learned_in(learned), "sizes": sizes, "checked": []})
    return learned


def _remember(path: Path, facts: Facts) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(facts))


def _noted(blocks: Iterable[Block], out: IO[bytes]) -> Iterator[pa.Array]:
    """Their texts. The rest is written, with the texts' beginnings."""

    def with_excerpts(block: Block) -> tuple[pa.Array, Block]:
        return block.texts, block._replace(texts=pc.utf8_slice_codeunits(block.texts, 0, _EXCERPT))

    for texts, block in ordered_map(with_excerpts, blocks):
        write_block(block, out)
        yield texts


def _write(shard: TextShard, settings: TextSettings, folder: Path) -> Facts:
    """Its words are numbered by a lexicon of its own."""
    lexicon, n_docs = Lexicon(settings), []
    with (
        (folder / "blocks").open("wb") as blocks,
        (folder / "numbers").open("wb") as numbers,
        (folder / "ends").open("wb") as ends,
    ):
        batches = tracked(in_batches(_noted(shard.blocks(), blocks)), "Counting words", len)
        for run in ordered_map(operator.call, words_of(PieceReader(lexicon), batches)):
            numbers.write(run.numbers.data)
            ends.write(run.ends.data)
            n_docs.append(len(run.ends) - 1)
    (folder / "words").write_text(json.dumps(lexicon.words))
    return {"n_docs": n_docs}


def tokenised(shards: list[TextShard], settings: TextSettings, cache: Path, identity: object) -> list[Entry]:
    """Each process first takes the shards that no other is at, and then waits for the rest."""
    entries = [Entry(cache, shard.name, (identity, named(settings), shard.stamp)) for shard in shards]
    if 0 < (n_new := sum(entry.facts() is None for entry in entries)) < len(shards):
        logger.info(f"The cache lacks {n_new:,} of the {len(shards):,} shards.")
    for waits in False, True:
        for entry, shard in zip(entries, shards, strict=True):
            with suppress(Timeout):
                entry.built(partial(_write, shard, settings), waits)
    return entries


def _runs(entry: Entry) -> Iterator[Run]:
    with (entry.folder / "numbers").open("rb") as numbers, (entry.folder / "ends").open("rb") as all_ends:
        for n_docs in (entry.facts() or {})["n_docs"]:
            ends = np.fromfile(all_ends, np.int64, n_docs + 1)
            yield Run(np.fromfile(numbers, np.int32, ends[-1]), ends)


def _renumbered(run: Run, numbers: np.ndarray) -> Run:
    return Run(numbers.take(run.numbers), run.ends)


def stored_words(entries: list[Entry], lexicon: Lexicon) -> Words:
    """Of all the shards, numbered by one lexicon."""
    for entry in entries:
        numbers = lexicon.numbers_of(json.loads((entry.folder / "words").read_bytes()))
        yield from (partial(_renumbered, run, numbers) for run in _runs(entry))


def copy_blocks(entries: list[Entry], path: Path) -> None:
    with path.open("wb") as out:
        for entry in entries:
            with (entry.folder / "blocks").open("rb") as own:
                shutil.copyfileobj(own, out)
