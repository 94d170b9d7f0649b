"""The estimators."""

from torchtopics.models.lda import LDA
from torchtopics.models.loading import load
from torchtopics.models.movmf import MovMF
from torchtopics.models.plsa import PLSA
from torchtopics.models.sam import SAM

__all__ = ["LDA", "PLSA", "SAM", "MovMF", "load"]
