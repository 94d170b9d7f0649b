"""A paragraph for a paper's methods section, written from what was really done."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from torchtopics.analysis.clusters import SHARE_OF, clusters_in_words
from torchtopics.corpus.copies import copies_in_words
from torchtopics.corpus.text.settings import TOKENIZERS, TextSettings
from torchtopics.errors import InputError
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.draws import N_DRAWS
from torchtopics.fitted.model import FittedModel
from torchtopics.version import __version__

if TYPE_CHECKING:
    from pandas import DataFrame

# For each kind of table, a column that only it and those before it have.
_ANALYSES = {
    "term": "Effects are least-squares regressions of each topic's share on {formula}{weighted}.",
    "n_documents": "Shares by {by} are means over documents{weighted}.",
    "log_ratio": "Wording by {by} compares each word's rate within a topic by an overdispersed Poisson "
    "likelihood ratio, calibrated by permuting the clusters.",
    "correlation": "Topic correlations are of the covariance beyond a Dirichlet distribution's.",
    "share": "Predictions by {by} come from the regression on {formula}, averaged over its other "
    "covariates{weighted}.",
}
_MOST_OF_A_LIST = 0.9
_HALVES, _SHUFFLED = "in short fits on disjoint halves of the corpus", "of real and shuffled counts"
_CENSUS = {  # by whether it was a guess, and whether it needed no fits
    (False, False): f"is that which recurred {_HALVES}",
    (True, False): f"was a guess, since too few recurred {_HALVES}",
    (False, True): f"comes from comparing the singular values {_SHUFFLED} (Horn, 1965)",
    (True, True): f"was a guess, since comparing the singular values {_SHUFFLED} showed none",
}


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _pruning(applied: Applied) -> list[str]:
    """A model does not store how its vocabulary was pruned, so only the training corpus can say."""
    corpus, steps = applied.corpus, []
    if (pruning := corpus.origin.pruning) and applied.was_trained_on:
        fewest = math.ceil(pruning.fewest(len(corpus)))
        steps += [f"kept terms that occur in at least {fewest:,} documents"] * bool(fewest > 1)
        if pruning.max_df != 1.0 or isinstance(pruning.max_df, int):
            most = (
                f"{pruning.max_df:,}" if isinstance(pruning.max_df, int) else f"{pruning.max_df:.0%} of the"
            )
            steps.append(f"dropped terms that occur in more than {most} documents")
        steps += [f"kept the {pruning.max_features} commonest terms"] * bool(pruning.max_features)
    if steps or np.array_equal(corpus.lengths, corpus.whole_lengths):
        return steps
    rarest = corpus.document_frequencies.min() if applied.was_trained_on else 0
    each = f", each of which occurs in at least {rarest:,} documents" * bool(rarest > 1)
    return [f"kept only the terms of the model's vocabulary{each}"]


def _stop_list(text: TextSettings) -> str:
    """A model stores its stop words and not their source, so the list is known by them."""
    own, languages = (
        set(text.stop_words),
        _listed([each.title() for each in text.languages] or ["no language"]),
    )
    sources: dict[str, bool | str] = {f"torchtopics' list of function words for {languages}": True}
    if text.language:
        maker = "scikit-learn" if text.language == "english" else "the stop-words package"
        sources[f"the {text.language.title()} list of {maker}"] = text.language
    lists = {
        name: set(TextSettings.create(text.languages, choice, tokenizer=text.tokenizer).stop_words)
        for name, choice in (sources.items() if text.language and text.tokenizer in TOKENIZERS else ())
    }
    name = min(lists, key=lambda name: len(lists[name] ^ own), default=None)
    if name is None or len(lists[name] & own) < _MOST_OF_A_LIST * len(lists[name]) or not lists[name]:
        return f"stop words by a list of {len(own):,} that is stored with the model"
    n_more, n_fewer = len(own - lists[name]), len(lists[name] - own)
    changes = [f"{n_more:,} added"] * bool(n_more) + [f"{n_fewer:,} left out"] * bool(n_fewer)
    return f"stop words by a list of {len(own):,} ({name}{f', with {_listed(changes)}' if changes else ''})"


def _preparation(applied: Applied) -> str:
    text, steps = applied.model.text_settings_, []
    if text:
        steps += [f"cleaned the texts ({'; '.join(text.removed)})"] * bool(text.removed)
        steps += [f"removed {_stop_list(text)}"] if text.stop_words else []
        steps += [f"removed {len(text.stop_phrases):,} stop phrases"] * bool(text.stop_phrases)
        steps += [f"joined {len(text.known_phrases):,} phrases"] * bool(text.known_phrases)
        steps += ["reduced words to their Snowball stems"] * text.stem
    steps += _pruning(applied)
    return f"We {_listed(steps)}." if steps else ""


def _training(applied: Applied) -> list[str]:
    model, fit = applied.model.unmerged(), applied.model.fit_
    where = "" if applied.is_training_corpus else ", on a corpus other than this one"
    sentences = [
        f"With torchtopics {__version__} we fitted {model.n_topics_:,} topics by "
        f"{model.method_in_words}, for {model.n_iter_:,} iterations with the seed {fit.result.seed}{where}."
    ]
    sentences += ["That fit continued an earlier one."] * fit.trained.continued
    if seeds := model.get_params().get("seed_words"):
        sentences.append(f"Seed words guided {len(seeds)} of the topics.")
    if with_examples := sum(bool(each.n_examples) for each in model.seeding_):
        sentences.append(f"Example texts guided {with_examples} of the topics.")
    if census := model.census_:
        found = _CENSUS[census.firmness == "guess", census.recurrence is None]
        sentences.append(f"The number of topics {found}.")
    if model.n_starts_ > 1:
        sentences.append(
            f"To depend less on the seed, we first made {model.n_starts_} short fits from random starts, "
            "pooled their topics, and began training from those that represented the pool best."
        )
    if fit.n_chains > 1:
        sentences.append(
            f"Of {fit.n_chains} chains we report the best, and pool effects and predictions over all."
        )
    if fit.notes.extension and fit.notes.extension.topics:
        sentences.append(
            f"We appended {len(fit.notes.extension.topics)} topics for new subjects in later documents."
        )
    if fit.merge and fit.merge.n_dropped:
        sentences.append(
            f"We dropped {fit.merge.n_dropped:,} of the topics, and rescaled the others' shares."
        )
    if fit.merge and max(map(len, fit.merge.groups)) > 1:
        sentences.append(f"We then merged the topics into {len(fit.topics):,}.")
    if (stability := fit.stability) is not None:
        sentences.append(
            "From the agreement of separate fits, the estimated chance that another seed finds a topic, with "
            f"seven of its ten top words, is {np.nanmean(stability):.2f} on average."
        )
    return sentences


def _analysis(table: "DataFrame") -> str:
    kind = next((column for column in _ANALYSES if column in getattr(table, "columns", ())), None)
    if kind is None:
        raise InputError(
            "methods takes tables of effects, predictions, prevalence, wording and correlations."
        )
    first, end = (3, 4) if kind == "log_ratio" else (2, list(table.columns).index(kind))
    by = " and ".join(table.columns[first:end]) + (
        f" ({table['period'].iloc[0]}s)" if "period" in table else ""
    )
    weighted = f", weighted by {weights}" if (weights := table.attrs.get("weights")) else ""
    sentence = _ANALYSES[kind].format(
        formula=table.attrs.get("formula", "the covariates"), by=by, weighted=weighted
    )
    if SHARE_OF in table:
        sentence = f"{sentence[:-1]}, where each document has one topic."
    clusters = clusters_in_words(table) if table["low"].notna().any() else ""
    return f"{sentence[:-1]}; the {clusters[0].lower()}{clusters[1:]}" if clusters else sentence


def _intervals(applied: Applied) -> str:
    if not applied.can_draw:
        return "The model gives no intervals."
    if applied.model.has_posterior and applied.corpus.counts.dtype.kind == "i":
        draws = f"{N_DRAWS} posterior draws, under a prior that was fitted to each analysis's groups or terms"
    else:
        draws = f"{N_DRAWS} bootstrap refits of the topics" if applied.was_trained_on else "the fixed topics"
    return (
        f"Estimates and 95% intervals rest on {draws}. Those of shares, effects and predictions use "
        "cluster-robust standard errors (CR2) with Bell and McCaffrey's degrees of freedom, and Rubin's "
        "rules. False discovery rates are Benjamini and Hochberg's."
    )


def paragraph(applied: Applied, tables: "list[DataFrame]", sampled_from: int | None = None) -> str:
    """The documents may be a sample, of so many."""
    corpus = applied.corpus
    tokens = f"{corpus.lengths.sum():,.0f} tokens of {corpus.shape[1]:,} terms"
    size = f"The corpus has {len(corpus):,} documents, with {tokens}."
    if sampled_from:
        size = (
            f"We applied the model to {sampled_from:,} documents. Topics' shares, overall and in unweighted "
            f"groups, use all of them. Intervals and all else rest on a uniform sample of {len(corpus):,}, "
            f"with {tokens}."
        )
    analyses = [*map(_analysis, tables), _intervals(applied)] if tables else []
    copies = copies_in_words(corpus.is_original)
    return " ".join(filter(None, [_preparation(applied), size, copies, *_training(applied), *analyses]))


def methods(model: FittedModel, corpus: Any, *tables: "DataFrame") -> str:
    """A paragraph on how the texts were prepared, the model was fitted, and these tables were made."""
    return paragraph(Applied(model, corpus), list(tables))
