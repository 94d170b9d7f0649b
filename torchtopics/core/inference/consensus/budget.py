"""How large the members of a vote on words are, and how many a fit gets by default.

Both follow the corpus and the kind of device, and never the clock, so that a seed gives one result.
Work is counted in one topic of one entry in a member's pass.
"""

import math
from typing import NamedTuple

import numpy as np

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.inference.consensus import merging
from torchtopics.core.inference.consensus.vote import members_within

FIRST_PASSES = 12  # of a member, before its first merges
PASSES_A_ROUND = 3
LAST_PASSES = 2

_FEWEST_WORDS = 4000  # of a member
_WORDS_A_TOPIC = 40
_ENTRIES_A_WORD = 128  # a large corpus calls for more words
_MOST_WORDS = 16_000
_MOST_COUNTS = 2**24  # in a member's table of words, and in that of its documents
_FEWEST_ROWS_A_TOPIC = 10  # of either table, even if it then has more counts

# A member's costs, as measured on a CPU.
_ROW_WORK = 3  # of a word or a document, in entries
_ENTRY_WORK = 24  # of an entry itself, in topics
_UNCACHED_WORK = 1.7  # the factor for a table of words that does not stay in the cache
_CACHED_COUNTS = 2**21  # of the largest table that does


# A member's sample. Fewer members that see more agree better, unless they become too few.
_FEWEST_ENTRIES = 2**19
SMALL_SAMPLE, _LARGE_SAMPLE = 2**12, 2**14  # entries for each topic
_FEWEST_WITH_LARGE = 8  # members

_MOST_MEMBERS = {"cpu": 64, "cuda": 128}
# On a CPU a large corpus already makes its user wait, so past some seconds the work is limited by the token.
_BRIEF_WORK = 6e10  # that any corpus may take
_WORK_A_TOKEN = 40_000
_WORK_A_TOKEN_AND_TOPIC = 1200
_MOST_IF_UNSAMPLED = 28  # members on a CPU, if all see the same documents
_GPU_WORK = 1.5e12  # about two seconds of an H100
_GPU_FEWEST_WANTED = 64  # members; with more topics than that, one for each


class Budget(NamedTuple):
    n_members: int  # by default
    entries_a_topic: int  # of each one's sample, however many they are


class MemberSize(NamedTuple):
    n_docs: int
    n_words: int


def member_size(corpus: CountMatrix, n_topics: int, entries_a_topic: int) -> MemberSize:
    n_entries = corpus.counts.nnz
    most_rows = max(_MOST_COUNTS // merging.first_size(n_topics), _FEWEST_ROWS_A_TOPIC * n_topics)
    share = min(max(_FEWEST_ENTRIES, entries_a_topic * n_topics) / n_entries, 1)
    n_words = max(_FEWEST_WORDS, _WORDS_A_TOPIC * n_topics, min(n_entries // _ENTRIES_A_WORD, _MOST_WORDS))
    n_docs = math.ceil(share * np.count_nonzero(corpus.has_words))
    return MemberSize(min(n_docs, most_rows), min(n_words, most_rows, corpus.shape[1]))


def _member_work(corpus: CountMatrix, n_topics: int, member: MemberSize) -> float:
    size = merging.first_size(n_topics)
    entries = corpus.counts.nnz * member.n_docs / np.count_nonzero(corpus.has_words) + _ROW_WORK * sum(member)
    slowdown = _UNCACHED_WORK if member.n_words * size > _CACHED_COUNTS else 1
    topics = FIRST_PASSES * (size + _ENTRY_WORK) + LAST_PASSES * (n_topics + _ENTRY_WORK)
    while size > n_topics:
        size -= merging.pairs_a_round(size, n_topics)
        topics += PASSES_A_ROUND * (size + _ENTRY_WORK)
    return float(entries * topics * slowdown)


def _affordable(
    corpus: CountMatrix, n_topics: int, member: MemberSize, device_type: str, cpu_work: float
) -> int:
    if device_type == "cpu":
        a_token = max(_WORK_A_TOKEN, _WORK_A_TOKEN_AND_TOPIC * n_topics)
        work = min(cpu_work, max(_BRIEF_WORK, a_token * corpus.lengths.sum()))
        wanted = _MOST_IF_UNSAMPLED if member.n_docs == np.count_nonzero(corpus.has_words) else math.inf
    else:
        work, wanted = _GPU_WORK, max(n_topics, _GPU_FEWEST_WANTED)
    n_members = min(work / _member_work(corpus, n_topics, member), wanted, _MOST_MEMBERS[device_type])
    return members_within(n_members, n_topics * member.n_words, device_type)


def budget_for(corpus: CountMatrix, n_topics: int, device_type: str, cpu_work: float) -> Budget:
    """``cpu_work`` is what the model would spend on its members on a CPU."""
    large, small = (
        Budget(
            _affordable(corpus, n_topics, member_size(corpus, n_topics, size), device_type, cpu_work), size
        )
        for size in (_LARGE_SAMPLE, SMALL_SAMPLE)
    )
    return large if large.n_members >= min(_FEWEST_WITH_LARGE, small.n_members) else small
