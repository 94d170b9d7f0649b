"""A way of ranking is a weighted sum of a few scores. These are its settings, and the grids of them."""

from collections.abc import Sequence
from itertools import product
from typing import Literal, NamedTuple

DENSE = 0.5  # the usual weight of embeddings, where there are any


class Part(NamedTuple):
    """One score of every document for a query."""

    kind: Literal["likelihood", "bm25", "signed_topics", "dense"]
    mu: float = 0.0
    lam: float = 0.0


class Feedback(NamedTuple):
    """How words are drawn from a query's best documents."""

    n_docs: int = 10
    n_words: int = 50
    decay: float = 1.0  # the document at rank r counts r to the power of minus this


class Setting(NamedTuple):
    mu: float = 300.0
    lam: float = 0.8
    bm25: float = 0.4
    dense: float = 0.0
    feedback: float = 0.5
    rule: Feedback = Feedback()

    @property
    def is_textbook(self) -> bool:
        """Query likelihood or BM25 alone. It counts a query's words as they are, and is not standardised."""
        return self.bm25 in (0, 1) and not self.dense and not self.feedback

    def weights(self, has_probabilities: bool) -> dict[Part, float]:
        """Of the parts that count. Signed topics give a cosine, where others enter the likelihood."""
        by_model, signed = (1 - self.dense) * (1 - self.bm25), 0 if has_probabilities else self.lam
        weights = {
            Part("likelihood", self.mu, self.lam - signed): by_model * (1 - signed),
            Part("signed_topics"): by_model * signed,
            Part("bm25"): (1 - self.dense) * self.bm25,
            Part("dense"): self.dense,
        }
        return {part: weight for part, weight in weights.items() if weight}


def usual_setting(n_chains: int) -> Setting:
    """The mean of several chains deserves more weight than the noisy topics of one."""
    return Setting(lam=min((2 + n_chains) / 10, Setting().lam))


class Grid(NamedTuple):
    """Settings that share one first pass, under ``usual``, from which their feedback comes."""

    settings: tuple[Setting, ...]
    usual: Setting
    is_textbook: bool = False  # as all of them are

    @classmethod
    def of(cls, one: Setting) -> "Grid":
        return cls((one,), one, one.is_textbook)

    @classmethod
    def around(cls, usual: Setting, **values: Sequence[float | Feedback]) -> "Grid":
        """Every combination of these fields' values, with the last field of ``Setting`` varying fastest."""
        combinations = product(*(values.get(name, [own]) for name, own in usual._asdict().items()))
        every = (Setting._make(each) for each in combinations)
        settings = tuple(
            dict.fromkeys(each if each.feedback else each._replace(rule=usual.rule) for each in every)
        )

        def distance(setting: Setting) -> tuple[float, bool]:
            numbers = zip(setting[:-1], usual[:-1], strict=True)
            return sum(abs(own - wanted) for own, wanted in numbers), setting.rule != usual.rule

        return cls(settings, min(settings, key=distance), all(each.is_textbook for each in settings))
