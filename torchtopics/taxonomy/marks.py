"""Topics that are no subject: general talk, and those that rest on a handful of documents."""

from collections.abc import Sequence

import numpy as np

GENERAL, FEW = "general talk", "few documents"
N_WORDS = 10

_HANDFUL = 20  # a topic with more documents never rests on few
_ROOT_OF_USUAL = 1.3  # nor one with this many times the square root of the documents for each topic
_COMMON_WORDS = 0.65  # the top words of general talk have less than this share of the median topic's lift
_THINLY_SPREAD = 0.7  # and the topic less than this share of the median concentration
_FEWEST_TO_COMPARE = 5  # topics
_MOSTLY = 0.6  # of the weight of a topic's top words
# English words that any subject is talked about in. Function words are left to the stop list.
SMALL_TALK = frozenset(
    """actually again also always anyone anything back believe better came can cant come could day days
    didn didnt does doesn doesnt doing don dont even ever every everyone fact feel find first get gets
    getting give go goes going good got great guess help im ive just kind knew know last let like little
    look looking lot made make makes many maybe mean much must need never new now old one people person
    please point pretty probably put quite rather real really right said say saying says see seem seems
    someone something still sure take talk tell thanks thing things think thought time times told try two
    use used want wanted way well went will would yeah year years yes""".split()  # noqa: SIM905
)


def _is_small_talk(words: Sequence[str], weights: np.ndarray) -> bool:
    """Its first two words are, and so are most of the others."""
    is_small = np.array([word in SMALL_TALK or len(word) == 1 for word in words])
    return bool(is_small[:2].all() and weights[is_small].sum() >= _MOSTLY * weights.sum())


def _is_background(weights: np.ndarray, overall: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """In any language: its top words are common everywhere, and it is a small part of many documents."""
    lift = np.log(weights.clip(min=1e-30) / overall.clip(min=1e-30)).mean(axis=1)
    concentration = moments[1] / (moments[0] + 1e-30)
    is_thin = concentration < _THINLY_SPREAD * np.median(concentration)
    return np.asarray(is_thin & (lift < _COMMON_WORDS * np.median(lift)))


def _rests_on_few(moments: np.ndarray, n_docs: int) -> np.ndarray:
    """The number of documents is that of equal ones which would give the same sums of squared shares."""
    few = min(_HANDFUL, _ROOT_OF_USUAL * np.sqrt(n_docs / moments.shape[1]))
    return np.asarray(moments[1] ** 2 < few * moments[2])


def marks_of(
    words: Sequence[Sequence[str]],
    weights: np.ndarray,
    overall: np.ndarray | None,
    moments: np.ndarray,
    n_docs: int,
) -> list[str]:
    """Each topic's mark, or "".

    The first three are of its top words. ``overall`` has their shares of the corpus, if topics are word
    probabilities. ``moments`` (3, K) are ``Fit.moments`` of so many training documents, perhaps none.
    """
    is_general = np.array([_is_small_talk(*each) for each in zip(words, weights, strict=True)])
    if not n_docs:
        return [GENERAL if each else "" for each in is_general]
    if overall is not None and len(words) >= _FEWEST_TO_COMPARE:
        is_general |= _is_background(weights, overall, moments)
    return list(map(str, np.select([_rests_on_few(moments, n_docs), is_general], [FEW, GENERAL], "")))
