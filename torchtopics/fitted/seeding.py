"""What became of each topic that a codebook seeded."""

from typing import NamedTuple

_FEWEST_HOLDING, _FEWEST_LED = 0.2, 0.5  # as shares of the documents that were looked at


class Seeding(NamedTuple):
    """Printed, it is a sentence."""

    topic: int
    name: str  # the codebook's, or ""
    frequencies: dict[str, int]  # how often each seed word occurs in the corpus
    n_examples: int
    n_typical: int  # documents that were looked at
    n_holding: int  # of the topic's most typical documents, those that hold a seed word
    n_led: int  # of the documents most like the examples, those whose largest topic it is

    @property
    def found(self) -> bool:
        """Whether the texts bear the seeds out. Only then does the topic get the codebook's name."""
        n = max(self.n_typical, 1)
        return self.n_holding >= _FEWEST_HOLDING * n or self.n_led >= _FEWEST_LED * n

    def __str__(self) -> str:
        sentences, n = [], self.n_typical
        if self.frequencies:
            seeds = ", ".join(f"{word} ({times:,})" for word, times in self.frequencies.items())
            sentences.append(
                f"Topic {self.topic} has these seed words, with their counts in the corpus: {seeds}. "
                f"{self.n_holding} of its {n} most typical documents hold one."
            )
        if self.n_examples:
            sentences.append(
                f"Topic {self.topic} has {self.n_led} of the {n} documents most like its examples."
            )
        if self.found:
            return " ".join([f"{self.name}:"] * bool(self.name) + sentences)
        subject = self.name or ", ".join(self.frequencies)
        return " ".join(
            [f'The training corpus has no topic "{subject}".', *sentences, "It is about something else."]
        )
