"""Topics that are no subject: general talk, boilerplate, and those that rest on a handful of documents."""

from collections.abc import Collection, Sequence

import numpy as np

GENERAL, FEW, BOILERPLATE = "general talk", "few documents", "boilerplate"
N_WORDS = 10

_HANDFUL = 20  # a topic with more documents never rests on few
_ROOT_OF_USUAL = 1.3  # nor one with this many times the square root of the documents for each topic
_COMMON_WORDS = 0.65  # the top words of general talk have less than this share of the median topic's lift
_THINLY_SPREAD = 0.7  # and the topic less than this share of the median concentration
_FEWEST_TO_COMPARE = 5  # topics
_MOSTLY = 0.6  # of the weight of a topic's top words


def _is_small_talk(words: Sequence[str], weights: np.ndarray, talk: Collection[str]) -> bool:
    """Its first two words are, and so are most of the others."""
    is_small = np.array(
        [word in talk or (len(word) == 1 and word.isascii() and word not in "rc") for word in words]
    )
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
    talk: Collection[str],
    is_repeated: np.ndarray,
) -> list[str]:
    """Each topic's mark, or "".

    The first three are of its top words, as is ``is_repeated``, which says that one is mostly in repeated
    sentences. ``overall`` has their shares of the corpus, if topics are word probabilities.
    ``moments`` (3, K) are ``Fit.moments`` of so many training documents, perhaps none.
    """
    is_general = np.array([_is_small_talk(*each, talk) for each in zip(words, weights, strict=True)])
    is_boilerplate = (weights * is_repeated).sum(axis=1) > _MOSTLY * weights.sum(axis=1)
    is_few = _rests_on_few(moments, n_docs) if n_docs else np.zeros(len(words), bool)
    if n_docs and overall is not None and len(words) >= _FEWEST_TO_COMPARE:
        is_general |= _is_background(weights, overall, moments)
    return list(
        map(
            str,
            np.select(
                [is_boilerplate & is_repeated.any(axis=1), is_few, is_general],
                [BOILERPLATE, FEW, GENERAL],
                "",
            ),
        )
    )
