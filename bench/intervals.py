"""The first half of ``make bench-covariates``: whether each kind of interval and test is honest."""

import logging
import warnings

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment

from bench.jobs import job, machine, table, write_page
from torchtopics import LDA, PLSA, SAM, Corpus, EmbeddingTopics, MovMF, analysis, read_corpus
from torchtopics.datasets.download import data_folder

N_SETS, N_DEALS, N_DOCS, N_WORDS, SHORT = 60, 100, 1000, 500, 15
PRIORS = np.array([[0.2, 0.6, 0.4, 0.4, 0.4], [0.6, 0.2, 0.4, 0.4, 0.4]])
SHARES = PRIORS / PRIORS.sum(axis=1, keepdims=True)
TRUTH, N_TOPICS, FORMULA = SHARES[1] - SHARES[0], PRIORS.shape[1], "party + bs(date, df=5)"
MODELS = {
    "LDA": lambda: LDA(N_TOPICS),
    "LDA with the covariate": lambda: LDA(N_TOPICS, covariates="group"),
    "CVB0": lambda: LDA(N_TOPICS, method="cvb0"),
    "PLSA": lambda: PLSA(N_TOPICS),
    "SAM": lambda: SAM(N_TOPICS),
    "movMF": lambda: MovMF(N_TOPICS),
    "EmbeddingTopics": lambda: EmbeddingTopics(N_TOPICS),
}
warnings.simplefilter("ignore")
logging.disable(logging.WARNING)


class World:
    """Five random topics, and texts that are made of them."""

    def __init__(self, seed):
        self.seed, self.rng = seed, np.random.default_rng([seed, 23])
        self.topics = self.rng.dirichlet(np.full(N_WORDS, 0.05), N_TOPICS)
        self.directions = self.rng.normal(size=(N_TOPICS, 16))

    def texts(self, priors, length=SHORT, **metadata):
        gammas = self.rng.standard_gamma(priors) + 1e-300
        return self.mixed(gammas / gammas.sum(axis=1, keepdims=True), length, **metadata)

    def mixed(self, proportions, length=SHORT, **metadata):
        self.proportions = proportions
        return Corpus(
            sp.csr_matrix(self.rng.multinomial(length, proportions @ self.topics)), metadata=metadata
        )

    def in_groups(self, n_docs, length=SHORT, embedded=False):
        group = self.rng.integers(2, size=n_docs)
        corpus = self.texts(PRIORS[group], length, group=group)
        vectors = self.proportions @ self.directions + 0.5 * self.rng.normal(size=(n_docs, 16))
        return corpus.with_embeddings(vectors if embedded else None)

    def fitted(self, corpus, model="LDA"):
        fitted = MODELS[model]().set_params(random_state=self.seed).fit(corpus)
        similarity = np.sqrt(self.topics) @ np.sqrt(fitted.components_.clip(min=0)).T
        return fitted, linear_sum_assignment(similarity, maximize=True)[1]


def _bounds(rows, order, columns=("estimate", "low", "high")):
    """(3, K, rows of a topic), in the planted topics' order."""
    return rows[list(columns)].to_numpy().reshape(len(order), -1, 3)[order].transpose(2, 0, 1)


def _score(found, truths):
    """The estimates' slope on the truth, and how often the intervals hold it where it is and is not 0."""
    estimate, low, high = np.concatenate([each.reshape(3, -1) for each in found], axis=1)
    truth = np.concatenate(
        [np.broadcast_to(truth, each.shape[1:]).ravel() for each, truth in zip(found, truths, strict=True)]
    )
    known = ~np.isnan(estimate)
    holds, real = (low <= truth) & (truth <= high), known & (abs(truth) > 1e-9)
    return {
        "found": estimate[real] @ truth[real] / (truth[real] @ truth[real]) if real.any() else np.nan,
        "coverage": holds[real].mean() if real.any() else np.nan,
        "false": 1 - holds[known & ~real].mean() if (known & ~real).any() else np.nan,
        "power": ((low > 0) | (high < 0))[real].mean() if real.any() else np.nan,
    }


def _over_sets(trial, n_sets=N_SETS):
    return _score(*zip(*(trial(World(seed)) for seed in range(n_sets)), strict=True))


def plain_effect(model, length=SHORT, unseen=False):
    def trial(world):
        corpus = world.in_groups(N_DOCS, length)
        fitted, order = world.fitted(world.in_groups(N_DOCS, length) if unseen else corpus, model)
        found = analysis.effects(fitted, corpus, "group", random_state=world.seed)
        return _bounds(found[found["term"] == "group"], order), TRUTH[:, None]

    return _over_sets(trial)


def resampled_effect(model):
    """The truth is what the same model finds in twenty times the documents."""

    def trial(world):
        corpus, large = (
            world.in_groups(size, embedded=model == "EmbeddingTopics") for size in (N_DOCS, 20 * N_DOCS)
        )
        (fitted, order), (whole, whole_order) = world.fitted(corpus, model), world.fitted(large, model)
        means = (
            pd.DataFrame(whole.doc_topic_[:, whole_order]).groupby(large.metadata["group"]).mean().to_numpy()
        )
        found = analysis.effects(fitted, corpus, "group", random_state=world.seed)
        return _bounds(found[found["term"] == "group"], order), (means[1] - means[0])[:, None]

    return _over_sets(trial, N_SETS // 2)


def clustered_effect(cluster):
    """Twenty authors, whose own shares scatter about their group's."""

    def trial(world):
        author = np.arange(N_DOCS) % 20
        own = np.array([world.rng.dirichlet(20 * SHARES[each % 2]) for each in range(20)])
        corpus = world.texts(2 * own[author], group=author % 2, author=author)
        fitted, order = world.fitted(corpus)
        found = analysis.effects(fitted, corpus, "group", cluster, random_state=world.seed)
        return _bounds(found[found["term"] == "group"], order), TRUTH[:, None]

    return _over_sets(trial)


def weighted_effect():
    """The effect is only in a stratum that is a half of the sample and a fifth of the population."""

    def trial(world):
        group, stratum = world.rng.integers(2, size=(2, N_DOCS))
        corpus = world.texts(PRIORS[group * stratum], group=group, weight=np.where(stratum, 1, 4))
        fitted, order = world.fitted(corpus)
        found = analysis.effects(fitted, corpus, "group", weights="weight", random_state=world.seed)
        return _bounds(found[found["term"] == "group"], order), TRUTH[:, None] / 5

    return _over_sets(trial)


def _drifted(progress):
    return PRIORS[0] + np.asarray(progress)[:, None] * (PRIORS[1] - PRIORS[0])


def predicted(gap):
    """One group drifts along a number, and the other stays."""

    def trial(world):
        group, along = world.rng.integers(2, size=N_DOCS), world.rng.random(N_DOCS)
        corpus = world.texts(_drifted(group * along), group=group, along=along)
        fitted, order = world.fitted(corpus)
        found = analysis.predictions(
            fitted, corpus, "group * bs(along, df=4)", "along", "group", random_state=world.seed
        )
        first = found[found["topic"] == 0]
        shares = _drifted(first["group"] * first["along"]).T / PRIORS[0].sum()
        if gap:
            return _bounds(found, order, ("gap", "gap_low", "gap_high")), shares - SHARES[0][:, None]
        return _bounds(found, order, ("share", "low", "high")), shares

    return _over_sets(trial)


def trend():
    """Forty years have one speech each, whose own shares scatter about a drift."""

    def trial(world):
        year, means = np.arange(N_DOCS) % 40, _drifted(np.linspace(0, 1, 40)) / PRIORS[0].sum()
        own = np.array([world.rng.dirichlet(40 * each) for each in means])
        dates = [f"{1980 + each}-01-20" for each in year]
        corpus = world.texts(2 * own[year], date=dates, speech=[f"speech {each}" for each in year])
        fitted, order = world.fitted(corpus)
        found = analysis.prevalence(fitted, corpus, "date", random_state=world.seed)
        return _bounds(found, order, ("share", "low", "high")), means.T

    return _over_sets(trial, N_SETS // 2)


def correlated(tied, length):
    """Shares are independent gammas over their sum. Two topics may have a common factor."""

    def shares(rng, n_docs):
        gammas = rng.standard_gamma(0.4, (n_docs, N_TOPICS))
        gammas[:, :2] *= rng.lognormal(0, 1.5 * tied, (n_docs, 1))
        return gammas / gammas.sum(axis=1, keepdims=True)

    many = shares(np.random.default_rng(0), 10**6)
    means, covariance = many.mean(axis=0), np.cov(many.T)
    excess = covariance + covariance.trace() / (means @ (1 - means)) * np.outer(means, means)
    truth = tied * excess / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))

    def trial(world):
        corpus = world.mixed(shares(world.rng, N_DOCS), length)
        fitted, order = world.fitted(corpus)
        found, planted = analysis.correlations(fitted, corpus, random_state=world.seed), order.argsort()
        return found[["correlation", "low", "high"]].to_numpy().T, truth[
            planted[found["topic"]], planted[found["other"]]
        ]

    return _over_sets(trial)


def worded():
    """The groups' shares differ, and the second group doubles the first topic's commonest word."""

    def trial(world):
        first, word = world.texts(PRIORS[[0] * 500], 100).counts, world.topics[0].argmax()
        usual = world.topics.copy()
        world.topics[0, word] *= 2
        world.topics[0] /= world.topics[0].sum()
        counts = sp.vstack([first, world.texts(PRIORS[[1] * 500], 100).counts], "csr")
        corpus = Corpus(counts, metadata={"group": np.arange(N_DOCS) // 500})
        fitted, order = world.fitted(corpus)
        found = analysis.wording(fitted, corpus, "group", random_state=world.seed).query("group == 1")
        topics, words = order.argsort()[found["topic"]], found["word"].astype(int)
        kept = ((topics != 0) | (words == word)).to_numpy()
        truth = np.log((world.topics[topics, words] + 1e-30) / (usual[topics, words] + 1e-30))
        return found[["log_ratio", "low", "high"]].to_numpy()[kept].T, truth[kept]

    return _over_sets(trial)


def _speeches(**options):
    return read_corpus(data_folder(None) / "sotu" / "passages.csv.gz", min_df=5, **options)


def _dealt(corpus, unit, seed, n_groups=2):
    """With groups in place of the parties, dealt evenly and at random."""
    units = np.arange(len(corpus)) if unit == "document" else corpus.metadata[unit].factorize()[0]
    groups = np.random.default_rng(seed).permutation(np.arange(units.max() + 1) % n_groups)
    corpus.metadata = corpus.metadata.assign(party=np.array(list("ABCD"))[groups[units]])
    return corpus


def null_effects(unit, cluster):
    corpus, of_two, joint = _speeches(), [], []
    model = LDA(20, random_state=0).fit(corpus)
    for seed in range(N_DEALS):
        found = analysis.effects(model, _dealt(corpus, unit, seed), "party", cluster, random_state=seed)
        of_two += found.query("term != 'Intercept'")["p"].tolist()
        if cluster:
            found = analysis.effects(model, _dealt(corpus, unit, seed, 3), FORMULA, random_state=seed)
            joint.append(found.query("term == 'party[T.B]'")[["p", "joint_p"]].to_numpy())
    adjusted = (np.vstack(joint) < 0.05).mean(axis=0).tolist() if joint else None
    return {
        "false": np.mean(np.array(of_two) < 0.05),
        "withheld": np.isnan(of_two).mean(),
        "adjusted": adjusted,
    }


def null_wording(unit):
    corpus = _speeches()
    model, strays, below = LDA(20, random_state=0).fit(corpus), [], []
    for seed in range(N_DEALS):
        found = analysis.wording(model, _dealt(corpus, unit, seed), "party", random_state=seed).query(
            "party == 'A'"
        )
        strays.append(int((found["q"] < 0.05).sum()))
        below.append((found["p"] < 0.05).mean())
    return {"strays": strays, "false": np.mean(below)}


def swapped_words():
    """Republicans say a new word in place of an old one."""
    frame, words = (
        pd.read_csv(data_folder(None) / "sotu" / "passages.csv.gz"),
        ["tax", "health", "children", "energy", "farmers"],
    )
    found = []
    for word in words:
        swapped = frame["text"].str.replace(rf"(?i)\b{word}\b", "swapword", regex=True)
        corpus = Corpus.from_frame(
            frame.assign(text=swapped.where(frame["party"] == "Republican", frame["text"])), min_df=5
        )
        rows = analysis.wording(LDA(20, random_state=0).fit(corpus), corpus, "party").query(
            "q < 0.05 and log_ratio > 0"
        )
        found.append(bool(((rows["word"] == "swapword") & (rows["party"] == "Republican")).any()))
    return {"words": words, "found": found}


def across_seeds(first_seed, n_chains=1):
    """A topic is followed from the first seed by one-to-one matching."""
    corpus, significant = _speeches(), []
    models = [
        LDA(20, covariates=FORMULA, n_chains=n_chains, random_state=first_seed + each).fit(corpus)
        for each in range(4)
    ]
    for model in models:
        similarity = np.sqrt(models[0].components_) @ np.sqrt(model.components_).T
        rows = analysis.effects(model, corpus, FORMULA, "speech").query("term == 'party[T.Republican]'")
        significant.append((rows["p"] < 0.05).to_numpy()[linear_sum_assignment(similarity, maximize=True)[1]])
    return {"ever": int(np.any(significant, axis=0).sum()), "always": int(np.all(significant, axis=0).sum())}


def gadarian():
    """The topic that the treatment raises most, for each of ten seeds."""
    corpus, rows = read_corpus(data_folder(None) / "gadarian" / "gadarian.csv", stem=True, min_df=2), []
    for seed in range(10):
        found = analysis.effects(LDA(3, random_state=seed).fit(corpus), corpus, "treatment + pid_rep")
        rows.append(
            found.query("term == 'treatment'")
            .nlargest(1, "estimate")[["estimate", "low", "high"]]
            .to_numpy()[0]
        )
    return {"median": np.median(rows, axis=0).tolist(), "found": int((np.array(rows)[:, 1] > 0).sum())}


GENERATED = {
    "An effect, from plain LDA": ("plain_effect", {"model": "LDA"}),
    "The same, with 100 words": ("plain_effect", {"model": "LDA", "length": 100}),
    "From LDA with the covariate": ("plain_effect", {"model": "LDA with the covariate"}),
    "From CVB0": ("plain_effect", {"model": "CVB0"}),
    "From PLSA": ("plain_effect", {"model": "PLSA"}),
    "From LDA that was fitted on other documents": ("plain_effect", {"model": "LDA", "unseen": True}),
    **{
        f"From {name}, resampled": ("resampled_effect", {"model": name})
        for name in ("SAM", "movMF", "EmbeddingTopics")
    },
    "Among 20 authors, with no options": ("clustered_effect", {"cluster": "auto"}),
    "The same, with the author named": ("clustered_effect", {"cluster": "author"}),
    "The same, with `cluster=None`": ("clustered_effect", {"cluster": None}),
    "With survey weights": ("weighted_effect", {}),
    "A predicted share": ("predicted", {"gap": False}),
    "A predicted gap": ("predicted", {"gap": True}),
    "A year's share, with one speech a year": ("trend", {}),
    "A correlation, where there is none": ("correlated", {"tied": False, "length": SHORT}),
    "A planted correlation": ("correlated", {"tied": True, "length": SHORT}),
    "That correlation, with 100 words": ("correlated", {"tied": True, "length": 100}),
    "A word's log ratio, with 100 words": ("worded", {}),
}
UNITS = ("document", "speech", "president")


def _percent(share):
    return "" if np.isnan(share) else f"{share:.1%}"


def generated_section():
    yield "## Generated texts"
    yield (
        f"Each row is over {N_SETS} generated data sets, or half as many for the resampled models and the "
        f"years. A data set has five topics, a vocabulary of {N_WORDS} words, and {N_DOCS:,} documents of "
        f"{SHORT} words. One group of documents has 0.2 more of one topic and 0.2 less of another, and does "
        "not differ in the other three. `bench/intervals.py` describes the other cases. Models have their "
        "default settings. For the resampled ones, the truth is what the same model finds in twenty times "
        "as many documents."
    )
    yield (
        "**Size found** is the estimate as a share of the true effect. Where there is an effect, "
        "**coverage** is how often the 95% interval holds it, and **significant** is how often the interval "
        "excludes zero. Where there is none, **false findings** is how often the interval excludes zero, "
        "which should be about 5%."
    )
    runs = {title: job(f"intervals.{name}", **arguments) for title, (name, arguments) in GENERATED.items()}
    rows = (
        [title, *(_percent(run[key]) for key in ("found", "coverage", "power", "false"))]
        for title, run in runs.items()
    )
    yield table(["Interval", "Size found", "Coverage", "Significant", "False findings"], rows)


def speeches_section():
    yield "## Random groups in the State of the Union messages"
    yield (
        f"Passages, whole speeches or presidents are assigned to groups at random, {N_DEALS} times, so there "
        "are no true effects. The model is LDA with 20 topics. The figures are the shares of tests with p "
        "under 0.05, which should be about 5%. **Withheld** is the share of effects that got no interval. "
        "**Stray words** are those with q under 0.05, among the thousands that `wording` tests."
    )
    rows = []
    for unit in UNITS:
        auto, alone = (job("intervals.null_effects", unit=unit, cluster=each) for each in ("auto", None))
        words = job("intervals.null_wording", unit=unit)
        shares = [auto["false"], auto["withheld"], alone["false"], *auto["adjusted"], words["false"]]
        strays = f"none in {words['strays'].count(0)} trials, at most {max(words['strays'])}"
        rows.append([unit, *map(_percent, shares), strays])
    header = [
        "Assigned by",
        "Effects",
        "Withheld",
        "With `cluster=None`",
        "Three groups and a trend",
        "Their joint test",
    ]
    yield table([*header, "Wording", "Stray words"], rows)
    swaps = job("intervals.swapped_words")
    missed = [word for word, found in zip(swaps["words"], swaps["found"], strict=True) if not found]
    yield (
        "In a further test, one word is replaced by a new one in the Republicans' speeches. Among the words "
        f"{', '.join(swaps['words'])}, `wording` finds the change "
        f"in {sum(swaps['found'])} of {len(swaps['found'])} cases"
        f"{', but not for ' * bool(missed)}{', '.join(missed)}."
    )
    yield "## The same conclusions from any seed"
    yield (
        f"The table counts the significant party effects of `{FORMULA}`, clustered by speech, for sets of "
        "four random seeds."
    )
    rows = []
    for n_chains, n_sets in (1, 4), (4, 1):
        runs = [
            job("intervals.across_seeds", first_seed=4 * each, n_chains=n_chains) for each in range(n_sets)
        ]
        always, ever = (sum(run[key] for run in runs) for key in ("always", "ever"))
        rows.append(
            [n_chains, ", ".join(f"{run['always']} of {run['ever']}" for run in runs), f"{always / ever:.0%}"]
        )
    yield table(["Chains", "Significant under all four, of those under any", "In all"], rows)
    run = job("intervals.gadarian")
    yield "## A survey experiment"
    yield (
        "In Gadarian and Albertson's experiment, with LDA and three topics, the treatment raises one topic's "
        "share by {:.2f}, with a 95% interval from {:.2f} to {:.2f}. These are medians of ten random seeds, "
        "of which {} find the effect."
    ).format(*run["median"], run["found"])


if __name__ == "__main__":
    heading = f"Written by `make bench-covariates`. {machine()}."
    write_page(
        "intervals.md", "# Are the intervals honest?", heading, *generated_section(), *speeches_section()
    )
