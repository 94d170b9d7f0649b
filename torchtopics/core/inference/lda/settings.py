"""The model that both of LDA's methods fit."""

from dataclasses import dataclass

from torchtopics.core.inference.prior import DocumentPrior


@dataclass(frozen=True)
class Settings:
    prior: DocumentPrior
    beta: float
    learn_beta: bool = False
    keep_documents: bool = True  # or else the sampler need not average their counts
    shakes: bool = False  # whether CVB0 starts from random topics, which it should shake
    follows: bool = False  # whether its topics are another fit's, which its own counts must not change
