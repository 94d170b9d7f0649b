"""Ranking without judgments, run files, and the evaluator that is built on them."""

from urllib.parse import unquote

import numpy as np
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wilcoxon, zscore
from sklearn.preprocessing import normalize

from tests.support import CUDA, TEXTS
from tests.tasks.test_tasks import CORPUS, QRELS, QUERIES
from torchtopics import LDA, SAM, Corpus, InputError, Ranker
from torchtopics.datasets import load_dataset
from torchtopics.fitted.applied import Applied
from torchtopics.io.collections.runs import read_run, write_run
from torchtopics.report.verdicts import verdict
from torchtopics.tasks import Retrieval
from torchtopics.tasks.ranker import parts, scoring
from torchtopics.tasks.ranker.hits import as_run, measure
from torchtopics.tasks.ranker.topic_view import chain_proportions
from torchtopics.tasks.ranker.tuning import cross_validated
from torchtopics.tasks.retrieval import BASELINES

COUNTS, LENGTHS = CORPUS.counts.toarray(), CORPUS.lengths[:, None]
N_WITH = (COUNTS > 0).sum(axis=0)
IDF = np.log(1 + (len(COUNTS) - N_WITH + 0.5) / (N_WITH + 0.5))
WORDS = np.argsort(-N_WITH)[[3, 9]]
QUERY = f"w{WORDS[0]} w{WORDS[0]} w{WORDS[1]} zebra"
ASKED = np.bincount(WORDS[[0, 0, 1]], minlength=CORPUS.shape[1]).astype(float)
VECTORS = normalize(np.random.default_rng(0).normal(size=(len(CORPUS), 8)))


@pytest.fixture(scope="module")
def model():
    return LDA(4, n_chains=2, max_iter=30, random_state=0).fit(CORPUS)


def without_prior(chain):
    return (chain.doc_topic_ * (LENGTHS + chain.alpha_.sum()) - chain.alpha_) / LENGTHS


def plain_scores(model, weights, mu=300, lam=0.4, bm25=0.4, textbook=False):
    shares = [chain.doc_topic_ if textbook else without_prior(chain) for chain in model.chains_]
    topical = np.mean(
        [own @ chain.components_ for own, chain in zip(shares, model.chains_, strict=True)], axis=0
    )
    lexical = (COUNTS + mu * COUNTS.sum(0) / COUNTS.sum()) / (LENGTHS + mu)
    likelihood = np.log(((1 - lam) * lexical + lam * topical).clip(1e-300)) @ weights
    okapi = COUNTS / (COUNTS + 1.2 * (0.25 + 0.75 * LENGTHS / LENGTHS.mean())) @ (IDF * weights)
    return [likelihood, okapi][bm25] if textbook else (1 - bm25) * zscore(likelihood) + bm25 * zscore(okapi)


def by_the_recipe(model, counts, feedback=0.5, vector=None, **setting):
    def score(weights, vector):
        words = plain_scores(model, weights, **setting)
        return words if vector is None else (words + zscore(VECTORS @ vector)) / 2

    first = score(np.sqrt(counts), vector)
    top, merits = np.argsort(-first.round(9), kind="stable")[:10], 1 / np.arange(1, 11)
    rows = np.where(COUNTS > 0, 1 + np.log(COUNTS.clip(1)), 0) * IDF
    added = merits @ (rows / np.linalg.norm(rows, axis=1, keepdims=True))[top] * (N_WITH > 1)
    added[np.argsort(-added, kind="stable")[50:]] = 0
    return (1 - feedback) * first + feedback * score(added, None if vector is None else merits @ VECTORS[top])


def assert_ranked_by(hits, expected):
    assert hits["score"].tolist() == pytest.approx(np.sort(expected)[:-8:-1], abs=1e-3)
    assert expected[hits["id"].astype(int)] == pytest.approx(hits["score"], abs=1e-3)
    assert hits["rank"].tolist() == list(range(1, 8))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=CUDA)])
@pytest.mark.parametrize("is_cramped", [False, True])
@pytest.mark.parametrize(
    "setting",
    [
        {},
        {"mu": 20, "lam": 0.6, "bm25": 0, "feedback": 0},
        {"bm25": 1, "feedback": 0},
        {"feedback": 0},
        {"lam": 0, "feedback": 0.8},
    ],
)
def test_scores_follow_the_formulas_in_any_batches(model, setting, is_cramped, device, monkeypatch):
    if setting.get("bm25") in (0, 1):
        expected = plain_scores(
            model, ASKED, textbook=True, **{k: v for k, v in setting.items() if k != "feedback"}
        )
    else:
        expected = by_the_recipe(model, ASKED, **setting)
    if is_cramped:
        monkeypatch.setattr(scoring, "_MOST_SCORES", 200)
        monkeypatch.setattr(scoring, "_MOST_PARTS", 1700)
        monkeypatch.setitem(parts._BLOCK, device, 1)
    hits = Ranker(model.set_params(device=device), CORPUS, **setting).rank(
        ["w1 w2", "zebra", "w5", QUERY], k=7
    )
    assert list(hits) == ["query", "rank", "id", "score"] and "1" not in set(hits["query"])
    assert_ranked_by(hits[hits["query"] == "3"], expected)


def test_embeddings_are_blended_into_both_passes_and_answer_a_query_without_known_words(model):
    ranker = Ranker(
        model, CORPUS.with_embeddings(3 * VECTORS), encoder=lambda texts: VECTORS[[7] * len(texts)]
    )
    assert_ranked_by(ranker.rank(QUERY, k=7), by_the_recipe(model, ASKED, vector=VECTORS[7]))
    assert ranker.rank(["zebra", " "], k=1)[["query", "id"]].to_numpy().tolist() == [["0", "7"]]
    with pytest.raises(InputError, match="needs an encoder"):
        Ranker(model, CORPUS, dense=0.5)
    with pytest.raises(InputError, match="same encoder"):
        Ranker(model, CORPUS.with_embeddings(VECTORS), encoder=lambda texts: np.ones((len(texts), 3))).rank(
            "w1"
        )


def test_topics_add_nothing_to_embeddings_that_know_the_answers(model):
    def by_class(texts):
        return np.eye(4)[[int(text[-1]) for text in texts]]

    corpus = CORPUS.with_embeddings(np.eye(4)[CORPUS.labels])
    queries = {query: f"{text} class{query[1]}" for query, text in QUERIES.items()}
    metrics = Retrieval(corpus, queries, QRELS, encoder=by_class).evaluate(model)
    assert metrics["no_topics_map"] > metrics["bm25_feedback_map"] + 0.1 and metrics["best_dense"] > 0
    assert "no clear difference" in verdict(metrics)


@pytest.mark.parametrize("covariates", [None, "group"])
def test_the_training_documents_lose_their_prior_too(covariates):
    corpus = Corpus(CORPUS.counts, CORPUS.vocabulary, metadata={"group": CORPUS.labels % 2})
    model = LDA(4, alpha=5, covariates=covariates, n_samples=1, max_iter=30, random_state=0).fit(corpus)
    found = Applied(model, corpus).proportions(prior=False)
    assert found.sum(axis=1) == pytest.approx(1, abs=1e-4) and found.min() < 1e-3 < model.doc_topic_.min()
    if not covariates:  # they are the sampler's whole counts
        assert found * LENGTHS == pytest.approx(np.rint(found * LENGTHS), abs=1e-3)


def test_a_grid_gives_what_its_settings_give_one_by_one(model, monkeypatch):
    monkeypatch.setattr(scoring, "_MOST_SCORES", 5000)
    tried = Retrieval(CORPUS, QUERIES, QRELS)._with_topics(model).tuned.family[0]
    for place in range(0, len(tried.grid.settings), 7):
        hits = tried.rank(tried.queries, tried.grid.settings[place])
        run = as_run(dict(zip(QUERIES, hits, strict=True)), list(CORPUS.ids))
        assert tried.precision[:, place] == pytest.approx(measure(run, QRELS)["map"], abs=1e-4)


def shuffled(model):
    """Each document has another's topics."""
    order = np.random.default_rng(0).permutation(model.doc_topic_.shape[0])
    return lambda applied, prior=False: chain_proportions(applied, prior)[order]


@pytest.mark.parametrize("name", [None, "med", "cranfield"])
def test_with_shuffled_topics_the_task_is_level_with_its_best_baseline(name, request, monkeypatch):
    data = name and load_dataset(name, request.getfixturevalue("data_dir"))
    corpus, queries, qrels = (data.corpus, data.queries, data.qrels) if name else (CORPUS, QUERIES, QRELS)
    model = LDA(20 if name else 4, n_chains=8, max_iter=10, random_state=0).fit(corpus)
    monkeypatch.setattr("torchtopics.tasks.ranker.topic_view.chain_proportions", shuffled(model))
    metrics = Retrieval(corpus, queries, qrels).evaluate(model)
    assert metrics["map"] > max(metrics[f"{each}_map"] for each in BASELINES) - 0.02
    assert "no clear difference" in verdict(metrics)


def test_an_explanation_adds_up_to_the_score(model):
    ranker = Ranker(model, CORPUS, bm25=0, feedback=0)
    hit = ranker.rank(QUERY, k=1).iloc[0]
    table = ranker.explain(QUERY, hit["id"]).set_index("word").loc[[f"w{word}" for word in WORDS]]
    background = np.log(COUNTS.sum(0)[WORDS] / COUNTS.sum()) @ [2, 1]
    assert table["gain"].sum() + background == pytest.approx(hit["score"], abs=1e-4)
    assert table["bm25"].sum() == pytest.approx(
        plain_scores(model, ASKED, bm25=1, textbook=True)[int(hit["id"])]
    )
    assert (
        table["topic"].tolist()
        == (model.doc_topic_[int(hit["id"])] * model.components_.T[WORDS]).argmax(1).tolist()
    )


@pytest.mark.parametrize("kind", [LDA, SAM])
def test_another_collection_is_searched_by_all_its_words(kind):
    model = kind(2, n_chains=4, random_state=0).fit(Corpus.from_texts(TEXTS, stem=True))
    texts = {
        "a": "pucks and goalies",
        "b": "zebras play hockey",
        "c": "launching satellites",
        "d": "orbiting",
    }
    ranker = Ranker(model, Corpus.from_texts(texts))
    assert ranker.rank({"z": "Zebra", "o": "orbits"}, k=1)["id"].tolist() == ["b", "d"]
    assert ranker.rank("orbit", k=2)["id"].tolist() == ["d", "c"]  # by its topic alone
    near = ranker.similar(["c", "a goalie"], k=1)
    assert near[["query", "id"]].to_numpy().tolist() == [["c", "d"], ["a goalie", "a"]]
    with pytest.raises(InputError, match="'e' is no document's id"):
        ranker.similar("e")


def test_only_a_query_with_a_documents_id_and_text_leaves_it_out():
    texts = {"0": "cats purr", "1": "cats purr", "2": "rockets"}
    ranker = Ranker(LDA(1).fit(texts), texts)
    found = ranker.rank({"0": "cats purr", "1": "cats"}).groupby("query")["id"].agg("".join)
    assert found.tolist() == ["12", "012"] and ranker.rank(["cats purr"])["id"].tolist() == ["0", "1", "2"]


def rescored(path):
    run = pytrec_eval.parse_run(path.read_text().splitlines())
    results = pytrec_eval.RelevanceEvaluator(QRELS, {"map"}).evaluate(run)
    return run, np.array([results[query]["map"] if query in results else 0 for query in QRELS])


def test_run_files_give_the_reported_figures_and_hold_unjudged_queries(model, tmp_path):
    task = Retrieval(CORPUS, QUERIES | {"new one": QUERY}, QRELS)
    metrics, precision = task.evaluate(model), {}
    for system in "torchtopics", "baseline", "no_topics", "bm25", "bm25_feedback":
        task.write_run(tmp_path / f"{system}.trec", system)
        run, precision[system] = rescored(tmp_path / f"{system}.trec")
        assert precision[system].mean() == pytest.approx(
            metrics[f"{system}_map".removeprefix("torchtopics_")]
        )
        assert len(run["new%20one"]) == 200
    okapi = Ranker(model, CORPUS, bm25=1, feedback=0).rank([QUERY], k=200).set_index("id")["score"].to_dict()
    assert rescored(tmp_path / "bm25.trec")[0]["new%20one"] == pytest.approx(okapi, abs=1e-4)
    mine = Retrieval(CORPUS, QUERIES, QRELS, runs=[tmp_path / "bm25.trec"]).evaluate(model)
    assert mine["run_bm25_map"] == pytest.approx(metrics["bm25_map"])
    differences = precision["torchtopics"] - precision["bm25"]
    assert mine["run_bm25_p_value"] == pytest.approx(wilcoxon(differences[differences != 0]).pvalue)


def test_another_setting_must_win_by_a_standard_error():
    precision = np.full((10, 2), 0.3)
    precision[:, 1] += [0.3, -0.25] * 5
    assert cross_validated(precision).all() and not cross_validated(precision, usual=0).any()
    assert cross_validated(precision + np.array([0, 0.2]), usual=0).all()


@pytest.mark.parametrize(
    "text",
    [
        "q1 Q0 007 1 2.5 mine\nq1 Q0 a%20b 2 -1e-1 mine\n",
        "\ufeffMy run\r\nquery\tQ0\tdoc\trank\tscore\r\n\r\nQ1\tQ0\t7\t1\t2.5\r\nQ1\tQ0\ta%20b\t2\t-0.1\r\n",
        "q1,Q0,7.0,1,2.5,mine\nq1,Q0,a%20b,2,-0.1,mine\n,,,,,\nq9,Q0,007,1,1,mine",
    ],
)
def test_a_run_as_people_save_it_reads_the_same(text, tmp_path):
    (tmp_path / "run").write_bytes(text.encode())
    assert read_run(tmp_path / "run", ["q1"], ["007", "a b"]) == {"q1": {"007": 2.5, "a b": -0.1}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("q1 0 d1 1\n", "Line 1 .* is not"),
        ("q1 Q0 d1 2.5 1 swapped\n", "Line 1 .* is not"),
        ("q1 Q0 d1 1 2 x\nq1 Q0 d1 2 1 x\n", "repeats document d1"),
        ("q2 Q0 d1 1 2 x\n", "no result for any judged query"),
        ("q1 Q0 other 1 2 x\n", "not in the collection"),
    ],
)
def test_a_wrong_run_is_refused(text, message, tmp_path):
    (tmp_path / "run").write_text(text)
    with pytest.raises(InputError, match=message):
        read_run(tmp_path / "run", ["q1"], ["d1"])


def test_documents_are_not_alike_for_having_only_the_prior():
    ranker = Ranker(LDA(2, random_state=0).fit(TEXTS), [TEXTS[0], "", "zebra", "okapi", "zebra okapi"])
    found = ranker.similar([1, 2, "okapi"])
    assert found[["query", "id"]].to_numpy().tolist() == [["2", "4"], ["okapi", "3"], ["okapi", "4"]]
    assert found["score"].tolist() == pytest.approx([0.5**1.5, 0.5, 0.5**1.5])


@given(st.lists(st.text("a %2059\t\n\xa0", min_size=1), min_size=1, unique=True))
def test_a_run_file_keeps_ids_apart(tmp_path_factory, ids):
    path = tmp_path_factory.getbasetemp() / "ids.trec"
    run = {name: {name: float(number)} for number, name in enumerate(ids)}
    write_run(path, {name: (np.array([at]), np.array([float(at)])) for at, name in enumerate(ids)}, ids)
    assert [unquote(line.split()[0]) for line in path.read_text().splitlines()] == ids
    assert read_run(path, ids, ids) == run


def test_a_text_without_an_embedding_is_searched_by_its_words():
    texts = {"a": "cats purr", "b": "kittens purr", "c": "rockets orbit", "d": ""}
    model = LDA(2, random_state=0).fit(texts)
    ranker = Ranker(
        model, texts, encoder=lambda some: [[each.count("purr"), each.count("orbit")] for each in some]
    )
    assert ranker.rank(["cats", "zebra", "rockets"], k=1)["id"].tolist() == ["a", "c"]


def test_no_topic_is_credited_with_a_word_that_the_model_lacks():
    table = Ranker(LDA(2, random_state=0).fit(TEXTS), ["dogs bark", TEXTS[0]], feedback=0).explain("bark", 0)
    assert table[["topic", "name"]].to_numpy().tolist() == [[-1, ""]]
