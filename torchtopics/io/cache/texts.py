"""A corpus of texts in the cache, which is put together from its shards' words."""

from pathlib import Path

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import Origin
from torchtopics.corpus.metadata.kinds import Hints
from torchtopics.corpus.strings import Strings
from torchtopics.corpus.text.counting import Counted
from torchtopics.corpus.text.lexicon import Lexicon
from torchtopics.corpus.text.settings import TextSettings
from torchtopics.corpus.vocabulary import Pruning
from torchtopics.io.cache.counts import open_counts, write_counts
from torchtopics.io.cache.entries import Entry, Facts, learned_in, with_learned
from torchtopics.io.cache.shards import copy_blocks, stored_words
from torchtopics.io.gathered import described
from torchtopics.io.records import stored_blocks


def write_texts(shards: list[Entry], settings: TextSettings, pruning: Pruning, folder: Path) -> Facts:
    lexicon = Lexicon(settings)
    counted = Counted(lexicon, stored_words(shards, lexicon), pruning, folder)
    counted.lengths.astype(np.int32).tofile(folder / "whole_lengths")
    copy_blocks(shards, folder / "blocks")
    vocabulary = counted.vocabulary()
    facts = write_counts(counted.blocks(vocabulary), counted.frequency.sum(), folder)
    return facts | {"vocabulary": vocabulary, "settings": learned_in(counted.settings(vocabulary))}


def open_texts(entry: Entry, facts: Facts, settings: TextSettings, pruning: Pruning, hints: Hints) -> Corpus:
    blocks = list(stored_blocks(entry.mapped("blocks", np.uint8)))
    origin = Origin(
        with_learned(settings, facts["settings"]),
        pruning,
        texts=Strings(block.texts for block in blocks),
        whole_lengths=entry.mapped("whole_lengths", np.int32),
        folder=entry.folder,
    )
    return described(open_counts(entry, facts, origin), blocks, hints)
