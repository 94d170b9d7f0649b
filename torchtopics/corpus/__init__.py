"""Documents as a sparse matrix, and the way there from text."""

from torchtopics.corpus.corpus import Corpus

__all__ = ["Corpus"]
