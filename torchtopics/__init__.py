"""Fast, exact topic models on PyTorch, and the tasks that say whether their topics help.

Each name is imported when it is first used, so that the command's help and its refusals need no torch.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from torchtopics.errors import InputError
from torchtopics.version import __version__ as __version__

if TYPE_CHECKING:
    from torchtopics import analysis, functional
    from torchtopics.corpus import Corpus
    from torchtopics.corpus.joining import join_corpora
    from torchtopics.io.reading import read_corpus
    from torchtopics.models import LDA, PLSA, SAM, EmbeddingTopics, MovMF, load
    from torchtopics.models.callbacks import Checkpoint
    from torchtopics.tasks.ranker.ranker import Ranker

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
    "functional",
    "join_corpora",
    "load",
    "read_corpus",
]

_MODULES = {
    **dict.fromkeys(("LDA", "PLSA", "SAM", "EmbeddingTopics", "MovMF", "load"), "models"),
    "Checkpoint": "models.callbacks",
    "Corpus": "corpus",
    "join_corpora": "corpus.joining",
    "Ranker": "tasks.ranker.ranker",
    "read_corpus": "io.reading",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    if name.isidentifier() and find_spec(f"{__name__}.{name}"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
