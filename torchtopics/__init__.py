"""Fast, exact topic models on PyTorch, and the tasks that say whether their topics help."""

from torchtopics import analysis
from torchtopics.corpus import Corpus
from torchtopics.errors import InputError
from torchtopics.io.reading import read_corpus
from torchtopics.models import LDA, PLSA, SAM, EmbeddingTopics, MovMF, load
from torchtopics.models.callbacks import Checkpoint
from torchtopics.tasks.ranker.ranker import Ranker
from torchtopics.version import __version__ as __version__

__all__ = [
    "LDA",
    "PLSA",
    "SAM",
    "Checkpoint",
    "Corpus",
    "EmbeddingTopics",
    "InputError",
    "MovMF",
    "Ranker",
    "analysis",
    "load",
    "read_corpus",
]
