"""The estimators."""

from torchtopics.models.base import TopicModel
from torchtopics.models.embedding_topics import EmbeddingTopics
from torchtopics.models.lda import LDA
from torchtopics.models.movmf import MovMF
from torchtopics.models.plsa import PLSA
from torchtopics.models.sam import SAM
from torchtopics.models.scikit import NMF, VariationalLDA
from torchtopics.models.storage.loading import load

__all__ = ["LDA", "NMF", "PLSA", "SAM", "EmbeddingTopics", "MovMF", "TopicModel", "VariationalLDA", "load"]
