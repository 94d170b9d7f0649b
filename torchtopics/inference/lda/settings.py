"""The model that both of LDA's methods fit."""

from dataclasses import dataclass

from torchtopics.inference.prior import DocumentPrior


@dataclass(frozen=True)
class Settings:
    prior: DocumentPrior
    beta: float
    learn_beta: bool = False
    seed_count: int = 0  # added to the prior of each seed word in its topic
    keep_documents: bool = True  # or else the sampler need not average their counts
