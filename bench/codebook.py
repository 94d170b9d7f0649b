"""``make bench-codebook``: steering by examples, new subjects, and texts that no topic suits."""

import logging
import warnings

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.preprocessing import normalize

from bench.jobs import THREADS, job, machine, table, write_page
from bench.peers import token_lists
from bench.taxonomy import real_corpus
from torchtopics import LDA, Corpus, EmbeddingTopics, analysis
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.suitability import scores_of

DRAWS, N_EXAMPLES, PEER_SWEEPS = range(10), 5, 200
# The model, its topics, the old and the new documents, and the labels that the old ones lack.
MONTHS = {"banking77": (EmbeddingTopics, 60, 6000, 2500, 3), "20newsgroups": (LDA, 20, 11000, 4000, 2)}
SLOW_DRAWS = 2  # for topica, where each takes minutes
FOUND = 0.5  # the F1 from which a subject counts as found


def _labelled(name):
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    corpus = real_corpus(name)
    return corpus, *np.unique(corpus.labels, return_inverse=True)


def _examples(labels, n_labels, draw):
    rng = np.random.default_rng(draw)
    chosen = rng.choice(np.flatnonzero(np.bincount(labels) >= 2 * N_EXAMPLES), n_labels, replace=False)
    return np.array([rng.choice(np.flatnonzero(labels == k), N_EXAMPLES, replace=False) for k in chosen])


def _macro_f1(labels, examples, found):
    """Over the labels that have examples, on all other documents."""
    others = np.setdiff1d(np.arange(len(labels)), examples)
    pairs = ((labels[others] == labels[rows[0]], found[others] == k) for k, rows in enumerate(examples))
    return np.mean([f1_score(*pair) for pair in pairs])


def _steered(kind, n_topics, corpus, examples, draw):
    texts = {f"Label {k}": [corpus.origin.texts[row] for row in rows] for k, rows in enumerate(examples)}
    return kind(n_topics, seed_texts=texts, random_state=draw).fit(corpus).predict(corpus)


def _nearest_centroid(corpus, examples, draw):
    """Each takes its documents from the topics of an unsteered model."""
    model = EmbeddingTopics(60, random_state=draw).fit(corpus)
    points = normalize(corpus.embeddings - model.embedding_mean_)
    own = normalize(points[examples].sum(axis=1))
    others = np.delete(model.directions_, (own @ model.directions_.T).argmax(axis=1), axis=0)
    return (points @ np.vstack([own, others]).T).argmax(axis=1)


def _logistic(corpus, examples, draw):
    rows = TfidfTransformer(sublinear_tf=True).fit_transform(corpus.counts)
    labels = np.repeat(np.arange(len(examples)), N_EXAMPLES)
    return LogisticRegression(C=10).fit(rows[examples.ravel()], labels).predict(rows)


def _known_labels(corpus, examples):
    known = {row: [f"{k:02}"] for k, rows in enumerate(examples) for row in rows}
    used = np.flatnonzero(corpus.has_words)
    return used, list(token_lists(corpus.counts[used])), [known.get(row, []) for row in used]


def _spread(corpus, used, proportions):
    found = np.full(len(corpus), -1)
    found[used] = np.argmax(proportions, axis=1)
    return found


def _tomotopy(corpus, examples, draw):
    import tomotopy

    used, documents, labels = _known_labels(corpus, examples)
    model = tomotopy.LLDAModel(k=len(examples), seed=draw + 1)
    for words, own in zip(documents, labels, strict=True):
        model.add_doc(words, own)
    model.train(PEER_SWEEPS, workers=THREADS)
    order = np.argsort(list(model.topic_label_dict))
    return _spread(corpus, used, [doc.get_topic_dist()[order] for doc in model.docs])


def _topica_labelled(corpus, examples, draw):
    import topica

    used, documents, labels = _known_labels(corpus, examples)
    model, names = (
        topica.LabeledLDA(seed=draw, num_threads=THREADS),
        [f"{k:02}" for k in range(len(examples))],
    )
    model.fit(documents, labels, label_names=names, iters=PEER_SWEEPS, num_samples=1, keep_theta_draws=False)
    return _spread(corpus, used, model.doc_topic)


def _topica_seeded(corpus, examples, draw):
    """Its seeds are the 20 words with the largest tf-idf weights in a label's examples."""
    import topica

    used, documents, _ = _known_labels(corpus, examples)
    rows = TfidfTransformer(sublinear_tf=True).fit_transform(corpus.counts)
    tops = (np.argsort(-np.asarray(rows[own].sum(axis=0)).ravel())[:20] for own in examples)
    seeds = {f"{k:02}": [f"w{word}" for word in top] for k, top in enumerate(tops)}
    model = topica.SeededLDA(seeds, seed=draw, num_threads=THREADS)
    model.fit(documents, iters=PEER_SWEEPS, keep_theta_draws=False, progress=False)
    return _spread(corpus, used, model.doc_topic)


METHODS = {
    "banking77, 3,000": {
        "`EmbeddingTopics(60, seed_texts=…)`": lambda *given: _steered(EmbeddingTopics, 60, *given),
        "The nearest centroid": _nearest_centroid,
    },
    "20newsgroups": {
        "`LDA(20, seed_texts=…)`": lambda *given: _steered(LDA, 20, *given),
        "Logistic regression on tf-idf": _logistic,
        "tomotopy's `LLDAModel`": _tomotopy,
        "topica's `LabeledLDA`": _topica_labelled,
        "topica's `SeededLDA`": _topica_seeded,
    },
}


def steering(name, method, n_draws):
    corpus, _, labels = _labelled(name)
    scores = []
    for draw in DRAWS[:n_draws]:
        examples = _examples(labels, 20 if name == "20newsgroups" else 10, draw)
        scores.append(_macro_f1(labels, examples, METHODS[name][method](corpus, examples, draw)))
    return {"f1": scores}


def _month(corpus, names, labels, setting, draw, is_surge):
    (kind, n_topics, n_old, n_new, n_held), rng = setting, np.random.default_rng(draw)
    held, order = rng.choice(len(names), n_held, replace=False), rng.permutation(len(corpus))
    old, new = order[:n_old][~np.isin(labels[order[:n_old]], held)], order[n_old : n_old + n_new]
    if is_surge:  # every document of those labels arrives
        new = rng.permutation(np.union1d(new, np.flatnonzero(np.isin(labels, held))))
    is_new, later = np.isin(labels[new], held), corpus[new]
    earlier = Corpus.from_texts(corpus[old].origin.texts, text_settings=corpus.origin.settings)
    model = kind(n_topics, random_state=draw).fit(earlier.with_embeddings(corpus[old].embeddings))
    extended = model.extend(later)
    found, added = extended.predict(later), range(n_topics, extended.n_topics_)
    best = {names[k]: max((f1_score(labels[new] == k, found == t) for t in added), default=0) for k in held}
    rejected, fit = model.predict(later, reject=True) < 0, analysis.document_table(model, later)["fit"]
    return {
        "f1": best,
        "added": len(added),
        "null": model.extend(later[~is_new]).n_topics_ - n_topics,
        "auc": roc_auc_score(~is_new, scores_of(Applied(model, later))),
        "auc_of_fit": roc_auc_score(~is_new, fit.fillna(fit.min())),
        "old_rejected": rejected[~is_new].mean(),
        "new_rejected": rejected[is_new].mean(),
    }


def months(name):
    corpus_name, _, surge = name.partition(", ")
    labelled = _labelled(corpus_name)
    return {"draws": [_month(*labelled, MONTHS[corpus_name], draw, bool(surge)) for draw in DRAWS]}


def features():
    corpus, _, labels = _labelled("banking77")
    topics = EmbeddingTopics(100, random_state=0).fit(corpus[:8000]).transform(corpus)
    return {
        name: LogisticRegression(C=10, max_iter=300)
        .fit(rows[:8000], labels[:8000])
        .score(rows[8000:], labels[8000:])
        for name, rows in {"topics": topics, "embeddings": corpus.embeddings}.items()
    }


def steering_rows():
    for name, methods in METHODS.items():
        for method in methods:
            n_draws = SLOW_DRAWS if method.startswith("topica") else len(DRAWS)
            scores = job("codebook.steering", name=name, method=method, n_draws=n_draws).get("f1")
            yield (
                name,
                method,
                *(f"{each(scores):.3f}" if scores else "not installed" for each in (np.mean, min, max)),
            )


def month_rows(name, draws):
    scores = np.array([each for draw in draws for each in draw["f1"].values()])
    found = scores[scores >= FOUND]
    return [
        name,
        f"{scores.mean():.2f}",
        f"{np.median(scores):.2f}",
        f"{len(found)} of {len(scores)}, with F1 {found.mean():.2f}",
        f"{sum(draw['added'] > len(draw['f1']) + 1 for draw in draws)} of {len(draws)}",
        f"{sum(draw['null'] > 0 for draw in draws)} of {len(draws)}",
    ]


def rejection_rows(name, draws):
    mean = {key: np.mean([draw[key] for draw in draws]) for key in draws[0] if key != "f1"}
    shares = (f"{mean[key]:.1%}" for key in ("old_rejected", "new_rejected"))
    return [name, f"{mean['auc']:.2f}", f"{mean['auc_of_fit']:.2f}", *shares]


if __name__ == "__main__":
    names = "banking77", "banking77, surge", "20newsgroups"
    trials, accuracy = (
        {name: job("codebook.months", name=name)["draws"] for name in names},
        job("codebook.features"),
    )
    missed = {k for draw in trials["20newsgroups"] for k, score in draw["f1"].items() if score < FOUND}
    of_months = [
        "Mean F1",
        "Median F1",
        "Labels found",
        "Trials that added two or more topics too many",
        "Trials that added a topic when nothing was new",
    ]
    of_rejection = [
        "AUC of `reject`",
        "AUC of the `fit` column",
        "Old subjects rejected",
        "New subjects rejected",
    ]
    write_page(
        "codebook.md",
        "# Codebooks and new subjects",
        f"Written by `make bench-codebook`. {machine()}.",
        "Each row summarises ten trials, with other examples or other held-out labels in each. The "
        "library's weights and thresholds were chosen on separate trials with the same corpora.",
        "## Steering with five examples for each label",
        "In Banking77, ten of the 77 labels are given examples. In 20 Newsgroups, all 20 are. The score is "
        "the macro-F1 of those labels on the documents that were not examples, from 0 to 1. The other "
        f"libraries run {PEER_SWEEPS} sweeps with their default priors. topica's rows cover only the first "
        f"{SLOW_DRAWS} trials, because each takes minutes.",
        table(["Corpus", "Method", "Mean macro-F1", "Lowest", "Highest"], steering_rows()),
        "## Finding new subjects with `extend`",
        "Some labels are held out of the training documents, and appear only in the new ones. "
        "`EmbeddingTopics(60)` is fitted on 6,000 Banking77 messages, without those of three random labels. "
        "It is then extended with 2,500 new messages, of which about 30 have each held-out label. In the "
        "row for a surge, about 130 have each. `LDA(20)` is fitted on 11,000 posts, without those of two "
        "random newsgroups, and extended with 4,000 new posts.",
        "A held-out label is scored by the F1 of the added topic that matches it best, and counts as found "
        f"if that is at least {FOUND}. The last column repeats each trial without the held-out labels, "
        "where no topic should be added.",
        table(["Corpus", *of_months], (month_rows(*each) for each in trials.items())),
        f"These newsgroups were missed at least once: {', '.join(sorted(missed))}.",
        "## Rejecting texts with `predict(reject=True)`",
        "These are the same models, before they are extended. The area under the ROC curve (AUC) says how "
        "well a score separates the documents with held-out labels from the others: 0.5 is chance, and 1 is "
        "perfect. It is given for the score that `reject` uses, and for the `fit` column of the document "
        "table.",
        table(["Corpus", *of_rejection], (rejection_rows(name, trials[name]) for name in MONTHS)),
        "## Topics as features",
        f"Logistic regression, trained on 8,000 Banking77 messages, labels {accuracy['embeddings']:.1%} of "
        f"the others correctly from their embeddings, and {accuracy['topics']:.1%} from the proportions of "
        "100 topics.",
    )
