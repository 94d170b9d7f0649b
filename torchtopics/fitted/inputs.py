"""Whatever a user passes as documents, as a corpus over the right vocabulary."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import repeat
from typing import Any, cast

import numpy as np
import scipy.sparse as sp
import torch

from torchtopics.core.matrices import has_negatives
from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import Encoder, Origin, encode, over_words, recounted, unchecked, with_columns
from torchtopics.corpus.documents import (
    Documents,
    first_field,
    in_usual_form,
    is_anndata,
    is_frame_of_texts,
    is_loader,
    texts_of_batches,
)
from torchtopics.corpus.given_matrix import is_on_disk, to_csr
from torchtopics.corpus.strings import Strings
from torchtopics.corpus.text.settings import NOT_STORED, TextSettings, is_missing
from torchtopics.corpus.text.tokenizer import split_words
from torchtopics.corpus.token_ids import USE_IDS, has_pieces, look_like_ids
from torchtopics.corpus.vocabulary import EVERY_WORD, NoWords, move_columns
from torchtopics.errors import InputError
from torchtopics.fitted.model import FittedModel
from torchtopics.fitted.sources import by_source

logger = logging.getLogger(__name__)

_LOOKED_AT = 100  # texts
_ROW_NAMES = re.compile(r"(?i)|unnamed: 0|index|row|(?:.*[_ ]|doc|document)?id")


def _from_loader(loader: Iterable[Any]) -> Any:
    """All its batches as one matrix, or as a list of texts."""
    batches = [first_field(batch) for batch in loader]
    if batches and all(isinstance(batch, torch.Tensor) and batch.ndim == 2 for batch in batches):
        return sp.vstack([to_csr(batch) for batch in batches], format="csr")
    return texts_of_batches(batches)


def _are_wrapped_texts(documents: list[Any]) -> bool:
    """As ``frame[["text"]].values.tolist()`` gives them. Each whole text would pass for one word."""
    if not all(isinstance(each, list | tuple | np.ndarray) and len(each) == 1 for each in documents):
        return False
    return any(isinstance(text, str) and len(split_words(text)) > 2 for (text,) in documents[:_LOOKED_AT])


def _as_documents(data: Any) -> tuple[Any, str]:
    """The data, safe to read again, and whether it is "texts", "tokens" or a "matrix"."""
    if isinstance(data, Documents):
        return data, "texts"
    if is_loader(data):
        data = _from_loader(data)
    data = in_usual_form(list(data) if isinstance(data, Iterator) else data)
    is_dict = isinstance(data, Mapping) and not sp.issparse(data)  # a DOK matrix is a dict too
    if isinstance(data, str | bytes | Strings) or is_dict or is_frame_of_texts(data):
        return data, "texts"  # read or refused there
    if (
        sp.issparse(data)
        or isinstance(data, torch.Tensor)
        or getattr(data, "ndim", 1) != 1
        or not isinstance(data, Iterable)
    ):
        return data, "matrix"
    documents = list(data)
    if _are_wrapped_texts(documents):
        return [document[0] for document in documents], "texts"
    for document in documents:
        if isinstance(document, str | Mapping):
            return documents, "texts"
        if isinstance(document, Sequence | np.ndarray) and len(document):
            if isinstance(document[0], Sequence) and not isinstance(document[0], str):
                raise InputError(
                    "These look like bags of (word, count). Use Corpus.from_gensim(bags, dictionary)."
                )
            return documents, "tokens" if isinstance(document[0], str) else "matrix"
    blank = all(
        is_missing(document) or (isinstance(document, Sequence) and not document) for document in documents
    )
    return documents, "texts" if blank else "matrix"


def _from_matrix(data: Any) -> Corpus:
    """A data frame's column names are its words, but for a first column that numbers the rows."""
    if sp.issparse(data):  # which lasts only as long as the call
        return unchecked(to_csr(data, may_share=True), None, Origin())
    columns, ids = list(getattr(data, "columns", ())), None
    if (
        len(columns) > 1
        and _ROW_NAMES.fullmatch(str(columns[0]))
        and data.iloc[:, 0].is_unique
        and len(data) > 2
    ):
        logger.warning(f"The column {columns[0]!r} is taken for the ids, and not for a word.")
        data, ids, columns = data.iloc[:, 1:], data.iloc[:, 0], columns[1:]
    return Corpus(
        data, columns if columns and all(isinstance(name, str) for name in columns) else None, ids=ids
    )


def _from_numbers(data: Any, model: FittedModel | None) -> Corpus:
    """Counts, or token ids for a model of those. Lists and dense integers could be either."""
    is_list, fit = isinstance(data, list), model.fit_ if model else None
    is_ragged = is_list and len({np.size(row) for row in data}) > 1
    takes_ids = fit is not None and fit.source is not None and fit.source.width is None
    if takes_ids and is_list and all(np.asarray(row).dtype.kind in "iu" or not len(row) for row in data):
        return Corpus.from_token_ids(data)
    if fit and takes_ids and _is_dense(data) and (np.shape(data)[-1] != fit.n_words or look_like_ids(data)):
        raise InputError(
            "This model reads token ids, and a dense array could be padded ids or counts. Pass "
            f"{USE_IDS}, or for counts Corpus(counts)."
        )
    if is_ragged or (_is_dense(data) and look_like_ids(data)):
        raise InputError(
            f"These numbers look like token ids, and not like counts of words. Pass {USE_IDS}; "
            "if they are counts, pass Corpus(counts)."
        )
    return _from_matrix(data)


def _is_dense(data: Any) -> bool:
    return isinstance(data, list | np.ndarray) or (
        isinstance(data, torch.Tensor) and data.layout == torch.strided
    )


def _given(data: Any, model: FittedModel | None) -> tuple[Any, str]:
    """A corpus and "corpus"; or else documents that are still to be counted, and "texts" or "tokens"."""
    if is_anndata(data) or is_on_disk(data):
        data = Corpus(data)
    if isinstance(data, Mapping) and not sp.issparse(data) and "input_ids" in data:
        return Corpus.from_token_ids(data), "corpus"
    documents, kind = (data, "corpus") if isinstance(data, Corpus) else _as_documents(data)
    if kind == "matrix":
        return _from_numbers(documents, model), "corpus"
    if model and kind == "texts":
        require_own_pieces(documents, model)
    elif model and kind == "corpus" and (settings := documents.origin.settings) and settings.splits_words:
        require_own_pieces([], model)
    return documents, kind


def require_own_pieces(texts: Any, model: FittedModel) -> None:
    """Texts whose pieces are already set apart by spaces will do for a model that was trained on such."""
    is_split = model.text_settings_ and isinstance(texts, list)
    if model.fit_.has_pieces and not (
        is_split and has_pieces(" ".join(map(str, texts[:_LOOKED_AT])).split())
    ):
        raise InputError(
            f"This {type(model).__name__} was fitted on a tokenizer's pieces or ids, and cannot split texts "
            f"as that does. Tokenize them first, and pass lists of pieces or {USE_IDS}."
        )


def to_corpus(data: Any, earlier: FittedModel | None = None, min_df: int | str = "auto") -> Corpus:
    """For training; texts are read with the settings of any ``earlier`` model."""
    (documents, kind), settings = _given(data, earlier), earlier.text_settings_ if earlier else None
    if kind == "corpus":
        return cast(Corpus, documents)
    if kind == "tokens" and settings is None:
        return Corpus.from_tokens(documents)
    return Corpus.from_texts(documents, text_settings=settings, min_df=min_df if kind == "texts" else 1)


def encoder_of(model: FittedModel) -> Encoder:
    if model.vocabulary_ is None:
        name = type(model).__name__
        raise InputError(f"This {name} was fitted on a matrix without words, so it cannot read texts.")
    return Encoder(model.vocabulary_, model.text_settings_)


def aligned_corpus(data: Any, model: FittedModel, encoder: Encoder | None = None) -> Corpus:
    """Over the model's words, with whatever came with the documents: ids, labels, metadata and texts."""
    (documents, kind), vocabulary, name = _given(data, model), model.vocabulary_, type(model).__name__
    if kind != "corpus":
        return (encoder or encoder_of(model))(documents)
    corpus = by_source(documents, model.fit_)
    if vocabulary is None or corpus.vocabulary is None:
        _require_width(corpus, model)
        if vocabulary is not None:
            corpus = with_columns(corpus, corpus.counts, vocabulary, model.fit_.source)
    elif corpus.vocabulary is not vocabulary and corpus.vocabulary != vocabulary:
        corpus = _over_models_words(corpus, vocabulary, model.text_settings_)
    if model.has_probabilities:
        require_counts(corpus.counts, name)
    return corpus


def _require_width(corpus: Corpus, model: FittedModel) -> None:
    if corpus.shape[1] != model.n_features_in_:
        raise InputError(
            f"X has {corpus.shape[1]} features, but {type(model).__name__} is expecting "
            f"{model.n_features_in_} features as input."
        )


def _over_models_words(corpus: Corpus, vocabulary: list[str], settings: TextSettings | None) -> Corpus:
    """Texts are read again if their own settings or pruning may have lost words that the model knows."""
    origin = corpus.origin
    is_whole = origin.settings == settings and np.array_equal(corpus.lengths, corpus.whole_lengths)
    if is_whole or origin.texts is None or settings is None or settings.tokenizer == NOT_STORED:
        if origin.texts is None and set(vocabulary).isdisjoint(corpus.vocabulary or ()):
            raise InputError("The corpus and the model have no word in common.")
        return over_words(corpus, vocabulary)
    if origin.folder:
        return over_words(recounted(corpus, settings, EVERY_WORD), vocabulary)
    again = encode(origin.texts, vocabulary, settings)
    aligned = with_columns(corpus, again.counts, vocabulary)
    aligned.origin = replace(origin, settings=settings, whole_lengths=again.whole_lengths)
    return aligned


def _read_as(corpus: Corpus, earlier: TextSettings | None) -> Corpus:
    """With a model's text settings, so that a batch's defaults do not replace them."""
    own, pruning = corpus.origin.settings, corpus.origin.pruning
    if own and earlier and own.stem != earlier.stem:
        raise InputError(f"A warm start needs a corpus read with the model's stem={earlier.stem}.")
    if own and earlier and own.language not in (earlier.language, "english"):
        logger.warning(
            f"The model keeps its language={earlier.language}, though these texts have {own.language}."
        )
    settings = own.after(earlier) if own and earlier else own or earlier
    if own and settings and earlier and pruning and settings != own:
        corpus = recounted(corpus, settings, pruning)
        settings = (corpus.origin.settings or own).after(earlier)
    corpus = copy(corpus)
    corpus.origin = replace(corpus.origin, settings=settings)
    return corpus


def extend_vocabulary(corpus: Corpus, model: FittedModel) -> Corpus:
    """For further training: the model's words keep their columns, and new words follow them."""
    corpus = by_source(_read_as(corpus, model.text_settings_), model.fit_, grows=True)
    if corpus.origin.source:
        return corpus
    corpus = _with_models_words_first(corpus, model)
    corpus.origin = replace(corpus.origin, source=model.fit_.source)
    return corpus


def _with_models_words_first(corpus: Corpus, model: FittedModel) -> Corpus:
    earlier = model.text_settings_
    if corpus.vocabulary is None or model.vocabulary_ is None:
        _require_width(corpus, model)
        return with_columns(corpus, corpus.counts, model.vocabulary_ or corpus.vocabulary)
    if corpus.vocabulary == model.vocabulary_:
        return corpus
    cut = set(earlier.too_common if earlier else ())
    places = np.fromiter(map(model.fit_.index.get, corpus.vocabulary, repeat(-1)), np.int32)
    new = [at for at in np.flatnonzero(places < 0).tolist() if corpus.vocabulary[at] not in cut]
    places[new] = len(model.vocabulary_) + np.arange(len(new))
    vocabulary = [*model.vocabulary_, *(corpus.vocabulary[at] for at in new)] if new else model.vocabulary_
    return with_columns(corpus, move_columns(corpus.counts, places, len(vocabulary)), vocabulary)


def with_new_words(data: Any, model: FittedModel) -> Corpus:
    """Documents that are read just as the model reads texts, over its words and then all their others."""
    settings = model.text_settings_
    if (
        isinstance(data, Corpus)
        and data.origin.settings == settings
        and (data.lengths == data.whole_lengths).all()
    ):
        return extend_vocabulary(data, model)
    corpus = aligned_corpus(data, model)
    if settings is None or settings.tokenizer == NOT_STORED or corpus.origin.texts is None:
        return extend_vocabulary(to_corpus(data, model), model) if corpus.origin.texts is None else corpus
    try:
        return extend_vocabulary(recounted(corpus, settings, EVERY_WORD), model)
    except NoWords:
        return corpus


def require_counts(counts: sp.csr_matrix, name: str) -> None:
    if has_negatives(counts):
        raise InputError(
            f"Negative values in data passed to {name}, which needs counts. SAM takes signed features."
        )


def like(data: Any, result: np.ndarray) -> Any:
    """A tensor in gives a tensor out."""
    return torch.from_numpy(result).to(data.device) if isinstance(data, torch.Tensor) else result
