"""What the first release offered keeps working. A test here may gain lines, but never lose one."""

import inspect
import json
from functools import reduce
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.support import TEXTS
from torchtopics import LDA, PLSA, SAM, Checkpoint, Corpus, InputError, MovMF, load, read_corpus
from torchtopics.datasets import DATASETS, Dataset, load_dataset
from torchtopics.tasks import (
    Classification,
    Clustering,
    Retrieval,
    TopicQuality,
    score_intrusion_sheet,
    search,
    write_intrusion_sheet,
)

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"
RELEASED = json.loads((FIXTURES / "interface.json").read_text())
LABELS = ["space", "space", "hockey", "hockey"] * 10
D, K = len(TEXTS), 2
# Each has its entry in CHANGELOG.md.
NEW_DEFAULTS = dict.fromkeys(
    [("LDA", "alpha"), ("LDA", "beta"), ("read_corpus", "min_df"), ("Corpus.from_texts", "min_df")], "auto"
) | {
    ("LDA", "max_iter"): None,
    ("Retrieval", "mu"): None,
    ("Retrieval", "lambdas"): None,
    ("TopicQuality", "cluster"): "auto",
    ("read_corpus", "language"): "auto",
    ("Corpus.from_texts", "language"): "auto",
}


def test_every_released_name_takes_its_released_arguments():
    for name, signature in RELEASED["python"].items():
        module, _, attributes = name.partition(":")
        found = reduce(getattr, attributes.split("."), import_module(module))
        if signature is None:
            continue
        then = inspect.signature(eval(f"lambda {signature[1:-1]}: None")).parameters
        now = inspect.signature(found).parameters
        for place, old in enumerate(then.values()):
            new = now[old.name]
            changed = NEW_DEFAULTS.get((name.partition(":")[2], old.name), old.default)
            assert new.default == changed, f"{name}: {old.name}"
            if old.kind is old.POSITIONAL_OR_KEYWORD:
                assert (list(now)[place], new.kind) == (old.name, old.kind), f"{name}: {old.name}"
        added = [each for each in now.values() if each.name not in then]
        assert all(each.default is not each.empty for each in added), name


def test_every_released_config_key_exists():
    from hydra import compose, initialize_config_dir
    from omegaconf import OmegaConf

    from torchtopics.experiment.config.arguments import CONF

    with initialize_config_dir(str(CONF), version_base="1.3"):
        for choice, keys in RELEASED["keys"].items():
            config = OmegaConf.to_container(compose("config", choice.split()))
            for key in keys.split():
                *sections, name = key.split(".")
                assert name in reduce(dict.get, sections, config), f"{choice}: {key}"


def test_a_corpus():
    corpus = Corpus.from_texts(TEXTS, ids=range(D), labels=LABELS, language="en", stem=True, min_df=2)
    assert corpus.shape == corpus.counts.shape == (len(corpus), len(corpus.vocabulary))
    assert (
        corpus.counts.format == "csr" and corpus.counts.dtype == np.int32 and "satellit" in corpus.vocabulary
    )
    assert list(corpus[1:3].ids) == ["1", "2"] and corpus[1:3].labels.tolist() == ["space", "hockey"]
    assert Corpus(np.eye(2), {"b": 1, "a": 0}).vocabulary == ["a", "b"]
    assert Corpus.from_tokens([["The", "a"]]).vocabulary == ["The", "a"]
    assert Corpus.from_gensim([[(0, 2)]], {0: "cat"}).counts.toarray().tolist() == [[2]]
    assert issubclass(InputError, ValueError)


OWN_ATTRIBUTES = {
    LDA: {"alpha_": "K", "beta_": "", "topic_word_counts_": "KV", "doc_topic_counts_": "DK"},
    PLSA: {"background_": "V"},
    SAM: {"alpha_": "K", "kappa_": "", "topic_certainty_": "", "mean_cosine_": "", "word_weights_": "V"},
    MovMF: {"kappa_": "K", "weights_": "K", "word_weights_": "V"},
}


@pytest.mark.parametrize("kind", OWN_ATTRIBUTES)
def test_a_model(kind, tmp_path):
    corpus, seen = Corpus.from_texts(TEXTS), []
    callbacks = [seen.append, Checkpoint(tmp_path / "checkpoint", every_seconds=0)]
    model = kind(K, max_iter=12, n_chains=2, random_state=0, n_jobs=1, callbacks=callbacks).fit(corpus)

    sizes = {"D": D, "K": K, "V": corpus.shape[1]}
    shared = {"components_": "KV", "doc_topic_": "DK", "topic_stability_": "K"}
    for name, axes in (shared | OWN_ATTRIBUTES[kind]).items():
        assert np.shape(getattr(model, name)) == tuple(sizes[axis] for axis in axes), name
    assert model.components_.dtype == model.doc_topic_.dtype == np.float32
    assert model.vocabulary_ == corpus.vocabulary and model.n_features_in_ == sizes["V"]
    assert model.history_.shape == model.history_iter_.shape and model.backend_ in (
        "torch",
        "numba",
        "triton",
    )
    assert [type(chain) for chain in model.chains_] == [kind] * 2

    last = seen[-1]
    assert (last.iteration, last.max_iter, last.last) == (model.n_iter_, 12, True)
    assert last.objective == model.history_[-1] and last.objective_name in ("log_likelihood", "elbo")
    assert last.tokens_per_second > 0 and (last.model().components_ == model.components_).all()

    assert model.transform(["a rocket"]).shape == (1, K) and isinstance(model.score(corpus), float)
    assert isinstance(model.transform(torch.ones(1, sizes["V"])), torch.Tensor)
    assert (
        [len(words) for words in model.top_words(3)] == [3] * K == [3] * len(model.top_words(negative=True))
    )
    if kind in (LDA, PLSA):
        assert model.perplexity(corpus) == pytest.approx(np.exp(-model.score(corpus)))
        assert model.to_pyldavis(corpus)["doc_topic_dists"].shape == (D, K)
    else:
        assert model.cosines(corpus).shape == (D, K) and not hasattr(model, "perplexity")

    model.set_params(callbacks=None).save(tmp_path / "model")
    for opened in load(tmp_path / "model"), model.fit(corpus, resume=tmp_path / "checkpoint"):
        assert (opened.components_ == model.components_).all()
    assert model.set_params(warm_start=True).fit(["rocket zebra"] * 3).vocabulary_[-1] == "zebra"


def test_the_tasks(tmp_path):
    files = FIXTURES / "stopped"
    data = load_dataset(
        "file", path=files / "docs.csv", queries=files / "queries.tsv", qrels=files / "qrels.txt"
    )
    assert isinstance(data, Dataset) and {"file", "scipy_docs", "cranfield"} <= set(DATASETS)
    assert data.corpus.vocabulary == read_corpus(files / "docs.csv", text_column="text").vocabulary
    model = LDA(3, max_iter=20, n_chains=2, random_state=0)

    retrieval = Retrieval(data.corpus, data.queries, data.qrels, mu=[10, 100], lambdas=0.5, sample=30, seed=1)
    names = "map ndcg_cut_10 P_10 map_oracle topics_only_map p_value best_mu best_lambda n_queries bm25_map"
    baselines = "baseline_map baseline_ndcg_cut_10 baseline_P_10 baseline_map_oracle"
    assert set(retrieval.run(model)) >= {*names.split(), *baselines.split()}
    assert (retrieval.mu, retrieval.lambdas, len(retrieval.train)) == ([10, 100], [0.5], 30)
    retrieval.write_run(tmp_path / "run.trec")
    assert (tmp_path / "run.trec").read_text().startswith("q0 Q0 d") and set(retrieval.qrels) == set(
        data.qrels
    )

    write_intrusion_sheet(model, tmp_path / "sheet.csv", tmp_path / "key.csv", seed=1)
    sheet = (tmp_path / "sheet.csv").read_text("utf-8-sig").replace(",\n", ",1\n")
    (tmp_path / "filled.csv").write_text(sheet)
    scores = score_intrusion_sheet(tmp_path / "filled.csv", tmp_path / "key.csv")
    assert (scores["n_answers"], scores["n_blank"], len(scores["by_topic"])) == (3, 0, 3)

    corpus = Corpus.from_texts(TEXTS, labels=LABELS)
    clustering = Clustering(corpus, consensus=True)
    names = "nmi accuracy purity nmi_mean nmi_std nmi_min nmi_max consensus_nmi kmeans_nmi"
    assert set(clustering.run(model)) >= set(names.split())
    assert clustering.n_classes == 2 and clustering.clusters(model).shape == (D,)
    errors = Classification(corpus, train_fraction=0.5, repeats=1).evaluate(model)
    assert set(errors) >= {"error", "error_std", "combined_error", "unigram_error"}
    quality = TopicQuality(corpus, held_out=0.2, n_top=3)
    assert set(quality.run(model)) >= {"perplexity", "unigram_perplexity", "npmi", "diversity"}
    assert all(isinstance(value, float) for value in quality.evaluate(model).values())

    result = search(model, quality, n_topics=[1, 2], metric="perplexity")
    assert (result.metric, result.best, result.model.n_topics) == ("perplexity", {"n_topics": 2}, 2)
    assert len(result.table) == 2 and "npmi" in result.test_metrics and result.plot().axes
