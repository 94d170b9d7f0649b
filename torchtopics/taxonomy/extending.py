"""A model with topics appended for the new subjects of new documents."""

import logging
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from torchtopics.core.inference.embedded.vectors import centred
from torchtopics.core.matrices import membership
from torchtopics.core.training.result import VOTE_CHANCES
from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import with_columns
from torchtopics.errors import InputError
from torchtopics.fitted.annotations import Extension
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.fit import ByAttribute, Fit
from torchtopics.fitted.landmarks import Landmarks, groups_of, landmarks_of
from torchtopics.fitted.model import FittedModel, Model
from torchtopics.fitted.names import SETTINGS_BY_TOPIC, merged_settings
from torchtopics.fitted.trained import Trained
from torchtopics.methods.base import MixesWords
from torchtopics.methods.embedded import EmbeddedEM, prior_weights
from torchtopics.taxonomy.arranging import name_topics, set_themes
from torchtopics.taxonomy.novelty.candidates import MOST_DOCUMENTS
from torchtopics.taxonomy.novelty.directions import new_directions
from torchtopics.taxonomy.novelty.words import N_CANDIDATES, WordSearch
from torchtopics.taxonomy.topics import taxonomy_of

logger = logging.getLogger(__name__)

_FEWEST_DOCUMENTS = 3  # of a new word that joins the vocabulary
_LEAST_COUNT = 1.5  # that it must have in the new topics


class NewTopics(NamedTuple):
    counts: np.ndarray  # (C, V), over the new corpus's words
    beta: float  # which smooths them
    arrays: ByAttribute  # their part of the model's other arrays with topics and no words, for one chain
    landmarks: Landmarks | None = None


def _sampled_rows(usable: np.ndarray, seed: int | None) -> np.ndarray:
    """Shuffled, and no more than the search looks at."""
    return np.random.default_rng(seed or 0).permutation(usable)[:MOST_DOCUMENTS]


def _new_word_topics(model: FittedModel, method: MixesWords, corpus: Corpus) -> NewTopics:
    """Of copies, one is looked at."""
    counts, alpha, beta = method.as_lda(model.fit_.chain)
    counts = model.fit_.chain.get("topic_word_counts_", counts)
    old = np.pad(counts, [(0, 0), (0, corpus.shape[1] - counts.shape[1])]).astype(np.float32)
    firsts = np.flatnonzero(corpus.is_original)
    rows = _sampled_rows(firsts[corpus.has_words[firsts]], model.fit_.result.seed)
    with (runtime := model.runtime()).computing():
        search = WordSearch(old, alpha, beta, runtime.ops(len(old) + 2 * N_CANDIDATES))
        new = search.new_topics(corpus.counts[rows]) * max(len(firsts) / MOST_DOCUMENTS, 1)
    return NewTopics(new, beta, method.of_new_topics(model.fit_.chain, new))


def _new_embedded_topics(model: FittedModel, method: EmbeddedEM, corpus: Corpus) -> NewTopics:
    """A new topic is as likely beforehand as the median one, however few documents it has had so far."""
    fit, known = model.fit_, model.fit_.notes.reference and model.fit_.notes.reference.landmarks
    if not known:
        raise InputError(
            "extend needs a summary of the training embeddings, which earlier releases did not keep. "
            "Fit this model once more on its own texts; with warm_start=True it keeps its topics."
        )
    rows = _sampled_rows(np.flatnonzero(corpus.has_content & corpus.is_original), fit.result.seed)
    points, old = (
        centred(np.asarray(corpus.embeddings)[rows], fit.chain["embedding_mean_"]),
        fit.chain["directions_"],
    )
    found = new_directions(points, old, known)
    owners = (points @ np.vstack([old, found]).T).argmax(axis=1) - len(old)
    members, own = membership(owners, len(found)), points[owners >= 0]
    arrays = {
        "directions_": found,
        "weights_": np.diff(members.indptr)
        * len(corpus)
        / len(rows)
        / (fit.n_documents or known.sizes.sum()),
        "prior_weights_": np.full(len(found), np.median(prior_weights(fit.chain))),
    }
    marks = landmarks_of(own, groups_of(own)) if len(own) else None
    return NewTopics((members @ corpus.counts[rows]).toarray(), method.beta, arrays, marks)


def _new_topics(model: FittedModel, corpus: Corpus) -> NewTopics:
    if isinstance(method := model.inference(), MixesWords):
        return _new_word_topics(model, method, corpus)
    if isinstance(method, EmbeddedEM):
        return _new_embedded_topics(model, method, corpus)
    raise InputError(f"extend is for LDA, PLSA and EmbeddingTopics, not for {type(model).__name__}.")


def _over_needed_words(corpus: Corpus, n_known: int, counts: np.ndarray) -> tuple[Corpus, np.ndarray]:
    """The corpus and the new topics' counts, over the model's words and those that the new topics use."""
    frequency = corpus.document_frequencies
    is_kept = (frequency >= _FEWEST_DOCUMENTS) & (counts.sum(axis=0) >= _LEAST_COUNT)
    is_kept[:n_known] = True
    words = corpus.vocabulary and [
        word for word, kept in zip(corpus.vocabulary, is_kept, strict=True) if kept
    ]
    source = corpus.origin.source
    source = source and source._replace(columns=source.columns[is_kept[: len(source.columns)]])
    return with_columns(corpus, corpus.counts[:, is_kept], words, source), counts[:, is_kept]


def _appended(fit: Fit, new: NewTopics) -> ByAttribute:
    """The one chain's arrays. An old topic gives a new word the probability of its rarest."""
    (n_new, n_words), arrays = new.counts.shape, {}
    own = {"components_": new.counts + new.beta, "topic_word_counts_": new.counts} | new.arrays
    own[VOTE_CHANCES] = np.full(n_new, np.nan)
    for name, array in fit.aligned(0).items():
        axes = fit.declared[name].axes
        if "V" in axes:
            widths = [
                (0, (n_words - size) * (axis == "V")) for axis, size in zip(axes, array.shape, strict=True)
            ]
            padded = np.pad(array, widths)
            if name == "components_":
                padded[:, array.shape[1] :] = array.min(axis=1, keepdims=True)
            array = padded
        if "K" in axes:
            shape = [n_new if axis == "K" else size for axis, size in zip(axes, array.shape, strict=True)]
            added = np.broadcast_to(own.get(name, 0), shape)
            added = np.rint(added) if array.dtype.kind == "i" else added
            array = np.concatenate([array, added.astype(array.dtype)], axis=axes.index("K"))
        is_shares = name in ("components_", "weights_", "prior_weights_")
        arrays[name] = array / array.sum(axis=-1, keepdims=True) if is_shares else array
    if "prior_weights_" in own and "prior_weights_" not in arrays:
        priors = np.append(fit.arrays["weights_"][0], own["prior_weights_"])
        arrays["prior_weights_"] = priors / priors.sum()
    return {name: array[None] for name, array in arrays.items()}


def _with_documents(model: Model, corpus: Corpus) -> Fit:
    """The new documents' rows follow the old ones', which have nothing of the new topics."""
    fit, applied = model.fit_, Applied(model, corpus)
    proportions, arrays = model.infer(corpus.counts, applied.features), dict(fit.arrays)
    rows = {"doc_topic_": proportions, "doc_topic_counts_": proportions * corpus.lengths[:, None]}
    if model.reads_embeddings:
        rows["doc_fit_"] = model.fit_of(np.asarray(applied.features), proportions)
    n_rows = fit.n_documents
    for name in rows.keys() & arrays.keys() if n_rows else ():
        added = np.rint(rows[name]) if arrays[name].dtype.kind == "i" else rows[name]
        arrays[name] = np.concatenate([arrays[name], added[None].astype(arrays[name].dtype)], axis=1)
    if "topic_totals_" in arrays:
        counted = rows["doc_topic_" if n_rows else "doc_topic_counts_"][applied.has_topics]
        arrays["topic_totals_"] = arrays["topic_totals_"] + counted.sum(axis=0)
    trained = Trained.on(corpus, None).after(fit.trained)
    empty_rows = np.concatenate([fit.trained.empty_rows, trained.empty_rows + n_rows])
    return fit.with_arrays(arrays, trained=replace(trained, fingerprint=None, empty_rows=empty_rows))


def _resized(model: Model, fit: Fit) -> Model:
    """A copy with this fit, and the settings that depend on its number of topics."""
    groups = [[topic] for topic in range(fit.n_topics)]
    settings = merged_settings(model.get_params(False), groups, fit.arrays.get("alpha_"))
    return copy(model).set_params(**settings).adopt(fit)


def _grown(model: Model, corpus: Corpus, new: NewTopics) -> Model:
    """Of a model with one chain and no merge."""
    fit, text, reference = model.fit_, model.text_settings_, model.fit_.notes.reference
    if text and (read := corpus.origin.settings):
        new_words = (corpus.vocabulary or [])[model.n_features_in_ :]
        added = {stem: read.spellings[stem] for stem in new_words if stem in read.spellings}
        text = replace(text, spellings={**text.spellings, **added})
    if reference and reference.landmarks and new.landmarks:
        reference = reference._replace(landmarks=reference.landmarks.joined(new.landmarks))
    changes = {"vocabulary": corpus.vocabulary, "text": text, "census": None, "source": corpus.origin.source}
    fit = fit.with_arrays(_appended(fit, new), **changes).annotated(names=(), tree=None, reference=reference)
    grown = _resized(model, replace(fit, trained=replace(fit.trained, fingerprint=None)))
    return grown.adopt(_with_documents(grown, corpus))


def _named_as_before(model: Model, earlier: Model, corpus: Corpus) -> Model:
    """The old topics and themes keep even the names that their words gave. A new topic is its own theme."""
    then, n_new = earlier.fit_, model.n_topics_ - earlier.n_topics_
    tree = taxonomy_of(earlier).tree.with_themes_of_one(n_new) if taxonomy_of(model).has_tree else None
    model.adopt(model.fit_.annotated(names=then.given_names + [""] * n_new, tree=tree))
    found = taxonomy_of(model).phrases_in(corpus.origin.texts)
    model.adopt(
        model.fit_.annotated(
            phrases=[*then.notes.phrases, *(each for each in found if each not in then.notes.phrases)]
        )
    )
    name_topics(model, _differing(taxonomy_of(earlier).names, taxonomy_of(model).names))
    if tree:
        set_themes(
            model, None, _differing(taxonomy_of(earlier).theme_names(), taxonomy_of(model).theme_names())
        )
    return model


def _differing(then: list[str], now: list[str]) -> dict[int, str]:
    return {number: name for number, name in enumerate(then) if name != now[number]}


def extended(model: Model, corpus: Corpus) -> Model:
    """New topics are sought beside the reported chain's, as they were before any merge."""
    chain, merge = model.chains_[model.fit_.best], model.fit_.merge
    new = _new_topics(chain.unmerged(), corpus)
    out, topics, sizes = copy(model), list[int](), np.zeros(0, int)
    if len(new.counts):
        corpus, counts = _over_needed_words(corpus, model.n_features_in_, new.counts)
        out = _grown(chain.unmerged(), corpus, new._replace(counts=counts))
        if merge:
            groups = [*merge.groups, *([topic] for topic in range(merge.n_unmerged, out.n_topics_))]
            settings = {
                name: each for name, each in out.get_params(False).items() if name in SETTINGS_BY_TOPIC
            }
            out = _resized(chain, out.fit_.merged(groups, settings))
        out = _named_as_before(out, model, corpus)
        topics, applied = list(range(model.n_topics_, out.n_topics_)), Applied(out, corpus)
        sizes = np.bincount(applied.proportions().argmax(axis=1)[applied.has_topics], minlength=out.n_topics_)
    names = taxonomy_of(out).names[model.n_topics_ :]
    extension = Extension(len(corpus), topics, names, sizes[model.n_topics_ :].tolist())
    logger.info(extension)
    return out.adopt(out.fit_.annotated(extension=extension, moved=()))
