"""From texts to embeddings, by a sentence-transformers model or by the user's function."""

import logging
import os
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.corpus.embeddings import to_embeddings
from torchtopics.corpus.text.markup import cleaned
from torchtopics.corpus.text.settings import is_missing
from torchtopics.errors import InputError
from torchtopics.io.embedding_cache import EmbeddingCache
from torchtopics.training.runtime import Runtime

logger = logging.getLogger(__name__)

# A model's name on the Hugging Face Hub, its folder, or a function from a list of texts to their vectors.
Encoder = str | os.PathLike[str] | Callable[[list[str]], Any]

_RUN = 1024  # texts between writes to the cache, and between steps of the progress bar


def check_encoder(encoder: Any) -> None:
    if not (
        encoder is None or callable(encoder) or (isinstance(encoder, str | os.PathLike) and str(encoder))
    ):
        raise InputError(
            f"encoder must be a model's name, a folder or a function, not {encoder!r:.60}. "
            "Vectors that you have go to fit, as embeddings=."
        )


def stored_encoder(encoder: Encoder | None) -> str | None:
    """What a model file keeps: a name, or a folder's whole path. It holds no function."""
    if encoder is None or callable(encoder):
        return None
    folder = Path(encoder).expanduser()
    return str(folder.resolve() if folder.is_dir() else encoder)


def _identity(name: str) -> str:
    """A folder's changes when its files do."""
    files = sorted(Path(name).rglob("*")) if Path(name).is_dir() else []
    return repr(
        [
            name,
            *((str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()),
        ]
    )


@lru_cache(maxsize=1)
def _load(name: str, identity: str, device: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise InputError(
            f"encoder={name} needs sentence-transformers: pip install 'torchtopics[embeddings]'."
        ) from error
    logger.info(f"Loading the encoder {name}.")
    try:
        return SentenceTransformer(name, device=device, trust_remote_code=False)
    except Exception as error:  # the hub's client, the network and the file formats each have their own
        raise InputError(
            f"Could not load the encoder {name}. Check its name. If this machine is offline, download the "
            "model elsewhere and give its folder as the encoder, or give embeddings that you have made. "
            f"({type(error).__name__}: {str(error).partition(chr(10))[0]:.200})"
        ) from error


def _texts(corpus: Corpus) -> list[str]:
    origin = corpus.origin
    if origin.texts is None or origin.folder:
        kept = "their beginnings, on disk" if origin.folder else "counts"
        raise InputError(f"The encoder needs whole texts, and this corpus has only {kept}. Give embeddings.")
    texts = [
        each if isinstance(each, str) else "" if is_missing(each) else " ".join(each) for each in origin.texts
    ]
    return list(map(cleaned, texts)) if origin.settings and origin.settings.clean else texts


def _with_bar(starts: range) -> Iterable[int]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(starts, "Encoding", console=console, transient=True, disable=len(starts) < 2)


def encode_texts(encoder: Encoder, corpus: Corpus, runtime: Runtime) -> np.ndarray:
    """(D, F). A named encoder is loaded only if the cache lacks a text."""
    texts, name = _texts(corpus), stored_encoder(encoder)
    identity = _identity(name) if name else ""
    cache = EmbeddingCache(identity) if name else None

    def encode(wanted: list[str]) -> np.ndarray:
        model: Any = _load(name, identity, str(runtime.device)) if name else encoder
        with runtime.computing():
            if name:
                return to_embeddings(
                    model.encode(wanted, batch_size=64, show_progress_bar=False), len(wanted)
                )
            return to_embeddings(getattr(model, "encode", model)(wanted), len(wanted))

    order, out = np.argsort(list(map(len, texts)), kind="stable"), np.zeros((0, 0), np.float32)
    for start in _with_bar(range(0, len(texts), _RUN)):  # texts of like lengths need little padding
        rows = order[start : start + _RUN]
        run = [texts[row] for row in rows]
        known = cache.get(run) if cache else {}
        if wanted := [text for text in dict.fromkeys(run) if text not in known]:
            fresh = dict(zip(wanted, encode(wanted), strict=True))
            known |= fresh
            if cache:
                cache.put(fresh)
        vectors = to_embeddings([known[text] for text in run], len(run))
        if not start:
            out = np.empty((len(texts), vectors.shape[1]), np.float32)
        out[rows] = vectors
    return out
