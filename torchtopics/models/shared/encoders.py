"""From texts to embeddings, by a sentence-transformers model or by the user's function."""

import hashlib
import logging
import math
import os
import threading
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from functools import lru_cache
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from torchtopics.core.training.runtime import Runtime
from torchtopics.corpus import Corpus
from torchtopics.corpus.embeddings import as_vectors
from torchtopics.corpus.metadata.cells import as_text
from torchtopics.corpus.text.detection import words_by_language
from torchtopics.errors import InputError
from torchtopics.io.embedding_cache import EmbeddingCache, cache_folder
from torchtopics.io.model_file import replacing

logger = logging.getLogger(__name__)

# A model's name on the Hugging Face Hub, its folder, or a function from a list of texts to their vectors.
Encoder = str | os.PathLike[str] | Callable[[list[str]], Any]

USUAL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
USUAL_ENCODERS = {USUAL_ENCODER: 90, MULTILINGUAL_ENCODER: 470}  # with their megabytes
_LOOKED_AT, _BEGINNING = 300, 400  # texts, and the characters of each, that show the language
_OTHER_LETTERS = 0.03  # the share of letters beyond ASCII from which texts are not English
_BATCH = 64  # texts
_FILLED = 0.95  # a piece's share of the encoder's window
_LONGEST_WORD = 20  # characters that a cut may move, so that it falls between words
_RUN = 1024  # texts between writes to the cache, and between steps of the progress bar
# Threads take turns with the named encoders: one loads each, and a tokenizer cannot be shared.
_IN_USE = threading.Lock()


def usual_encoder(corpus: Corpus) -> str:
    """The English one, unless the corpus was read as another language, or its texts show one."""
    settings, texts = corpus.origin.settings, corpus.origin.texts or ()
    sample = [as_text(text)[:_BEGINNING] for text in texts[:: len(texts) // _LOOKED_AT + 1]]
    letters = [each for text in sample for each in text if each.isalpha()]
    is_english = {*(settings.languages if settings else ()), *words_by_language(sample)} == {"english"}
    has_other_letters = sum(not each.isascii() for each in letters) > _OTHER_LETTERS * len(letters)
    return USUAL_ENCODER if is_english and not has_other_letters else MULTILINGUAL_ENCODER


def check_encoder(encoder: Any, prompt: Any) -> None:
    if not isinstance(prompt, str):
        raise InputError(f'prompt must be a text, such as "query: ", not {prompt!r:.60}.')
    if not (
        encoder is None or callable(encoder) or (isinstance(encoder, str | os.PathLike) and str(encoder))
    ):
        raise InputError(
            f"encoder must be a model's name, a folder or a function, not {encoder!r:.60}. "
            "Vectors that you have go to fit, as embeddings=."
        )


def _files(folder: Path) -> list[Path]:
    """Without hidden ones, such as those of git."""
    found = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path for path in found if "/." not in f"/{path.relative_to(folder).as_posix()}")


def _identity(name: str) -> str:
    """A folder's changes when its files do."""
    files = _files(Path(name)) if Path(name).is_dir() else []
    return repr([name, *((str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files)])


@lru_cache
def _checksum(folder: Path, identity: str) -> str:
    whole = hashlib.sha256()
    for path in _files(folder):
        with path.open("rb") as content:
            hashlib.file_digest(content, lambda: whole)
    return whole.hexdigest()[:16]


def _whereabouts(checksum: str) -> Path | None:
    """The file in the user's cache that says where the encoder with this checksum is."""
    return (cache := cache_folder()) and cache / "encoders" / checksum


def stored_encoder(encoder: Encoder | None) -> str | None:
    """What a model file keeps: a name, or a folder's ``name#checksum``. It holds no path and no function."""
    if encoder is None or callable(encoder):
        return None
    folder = Path(encoder).expanduser()
    if not folder.is_dir():
        return f"{folder.name}#" if folder.is_absolute() else str(encoder)
    checksum = _checksum(folder := folder.resolve(), _identity(str(folder)))
    if note := _whereabouts(checksum):
        with suppress(OSError), replacing(note) as temporary:
            temporary.write_bytes(os.fsencode(folder))
    return f"{folder.name}#{checksum}"


def _located(encoder: str | os.PathLike[str]) -> str:
    """A name on the hub, or a whole path. A stored folder is where it last was, or in the working folder."""
    if (folder := Path(encoder).expanduser()).is_dir():
        return str(folder.resolve())
    name, is_stored, checksum = str(encoder).rpartition("#")
    if not is_stored:
        return str(encoder)
    note = _whereabouts(Path(checksum).name)
    last = [Path(os.fsdecode(note.read_bytes()))] if note and note.is_file() else []
    for folder in filter(Path.is_dir, [*last, Path(Path(name).name or "#").resolve()]):
        if _checksum(folder, _identity(str(folder))) == checksum:
            return str(folder)
    raise InputError(
        f"This model's encoder was the folder {name}, which is not here or has changed. Say where it is with "
        "set_params(encoder=...), or model.encoder=... on the command line."
    )


@lru_cache(maxsize=2)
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


def _pieces(text: str, tokenizer: Any, window: int) -> list[str]:
    """As few as fit the window, of equal numbers of tokens, and cut between words where possible."""
    if len(text.encode()) <= window:
        return [text]
    spans = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)[
        "offset_mapping"
    ]
    if len(spans) <= window:
        return [text]
    cuts = [0]
    for tokens in np.array_split(np.arange(len(spans)), math.ceil(len(spans) / (_FILLED * window)))[1:]:
        start = spans[tokens[0]][0]
        cuts.append(max(text.rfind(" ", max(start - _LONGEST_WORD, cuts[-1] + 1), start + 1), 0) or start)
    return [text[start:end] for start, end in pairwise([*cuts, len(text)])]


def _encode_whole(model: Any, texts: list[str], prompt: str) -> np.ndarray:
    """A sentence-transformers model drops what lies beyond its window. So a long text's pieces are pooled."""
    tokenizer: Any = getattr(model, "tokenizer", None)
    length = model.max_seq_length or math.inf
    options = {"prompt": prompt or None, "batch_size": _BATCH, "show_progress_bar": False}
    if length == math.inf or not getattr(tokenizer, "is_fast", False):
        return np.asarray(model.encode(texts, **options))
    window = int(length) - len(tokenizer(prompt, verbose=False)["input_ids"])
    if window < _LONGEST_WORD:
        raise InputError(f"The prompt leaves no room for a text among the encoder's {length:,} tokens.")
    pieces = [_pieces(text, tokenizer, window) for text in texts]
    vectors = model.encode(list(chain.from_iterable(pieces)), **options)
    pooled = []
    for own in np.split(vectors, np.cumsum(list(map(len, pieces)))[:-1]):
        mean = own.mean(axis=0)  # as long as a piece's vector, like a short text's
        pooled.append(
            mean * (np.linalg.norm(own, axis=1).mean() / np.linalg.norm(mean)) if len(own) > 1 else mean
        )
    return np.array(pooled)


def _texts(corpus: Corpus) -> list[str]:
    origin = corpus.origin
    if origin.texts is None or origin.folder:
        kept = "their beginnings, on disk" if origin.folder else "counts"
        raise InputError(f"The encoder needs whole texts, and this corpus has only {kept}. Give embeddings.")
    texts = list(map(as_text, origin.texts))
    return list(map(origin.settings.cleaned, texts)) if origin.settings else texts


def _with_bar(starts: range) -> Iterable[int]:
    """It leaves the streams alone, or in a notebook the encoder's own bar would recurse through it."""
    from rich.console import Console
    from rich.progress import Progress

    streams: dict[str, Any] = {"redirect_stdout": False, "redirect_stderr": False}
    with Progress(console=Console(stderr=True), transient=True, disable=len(starts) < 2, **streams) as bar:
        yield from bar.track(starts, description="Encoding")


def encode_texts(
    encoder: Encoder, prompt: str, corpus: Corpus, runtime: Runtime, *, remember: bool = False
) -> np.ndarray:
    """(D, F). A named encoder is loaded only if the cache lacks a text. Only ``remember`` adds to it.

    The rows are not checked, since a query may have none.
    """
    texts, name = _texts(corpus), None if callable(encoder) else _located(encoder)
    identity = _identity(name) if name else ""
    cache = EmbeddingCache(repr((identity, prompt))) if name else None

    def encode(wanted: list[str]) -> np.ndarray:
        with _IN_USE if name else nullcontext(), runtime.computing():
            model: Any = _load(name, identity, str(runtime.device)) if name else encoder
            if hasattr(model, "max_seq_length"):
                return as_vectors(_encode_whole(model, wanted, prompt), len(wanted))
            return as_vectors(
                getattr(model, "encode", model)([prompt + each for each in wanted]), len(wanted)
            )

    order, out = np.argsort(list(map(len, texts)), kind="stable"), np.zeros((0, 0), np.float32)
    for start in _with_bar(range(0, len(texts), _RUN)):  # texts of like lengths need little padding
        rows = order[start : start + _RUN]
        run = [texts[row] for row in rows]
        known = cache.get(run) if cache else {}
        if wanted := [text for text in dict.fromkeys(run) if text not in known]:
            fresh = dict(zip(wanted, encode(wanted), strict=True))
            known |= fresh
            if cache and remember and np.isfinite(list(fresh.values())).all():
                cache.put(fresh)
        vectors = as_vectors([known[text] for text in run], len(run))
        if not start:
            out = np.empty((len(texts), vectors.shape[1]), np.float32)
        out[rows] = vectors
    return out
