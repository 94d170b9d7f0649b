"""Ranking without judgments, run files, and the evaluator that is built on them."""

from urllib.parse import unquote

import numpy as np
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wilcoxon, zscore

from tests.support import CUDA, TEXTS
from tests.tasks.test_tasks import CORPUS, QRELS, QUERIES
from torchtopics import LDA, SAM, Corpus, InputError, Ranker
from torchtopics.io.collections.runs import read_run, write_run
from torchtopics.tasks import Retrieval
from torchtopics.tasks.ranker import scoring
from torchtopics.tasks.ranker.tuning import cross_validated

COUNTS, LENGTHS = CORPUS.counts.toarray(), CORPUS.lengths[:, None]
N_WITH = (COUNTS > 0).sum(axis=0)
IDF = np.log(1 + (len(COUNTS) - N_WITH + 0.5) / (N_WITH + 0.5))
WORDS = np.argsort(-N_WITH)[[3, 9]]
QUERY = f"w{WORDS[0]} w{WORDS[0]} w{WORDS[1]} zebra"


@pytest.fixture(scope="module")
def model():
    return LDA(4, n_chains=2, max_iter=30, random_state=0).fit(CORPUS)


def plain_scores(model, weights, mu=300, lam=0.3, bm25=0.3):
    topical = np.mean([chain.doc_topic_ @ chain.components_ for chain in model.chains_], axis=0)
    lexical = (COUNTS + mu * COUNTS.sum(0) / COUNTS.sum()) / (LENGTHS + mu)
    likelihood = np.log((1 - lam) * lexical + lam * topical) @ weights
    okapi = COUNTS / (COUNTS + 1.2 * (0.25 + 0.75 * LENGTHS / LENGTHS.mean())) @ (IDF * weights)
    return {0: likelihood, 1: okapi}.get(bm25, (1 - bm25) * zscore(likelihood) + bm25 * zscore(okapi))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=CUDA)])
@pytest.mark.parametrize("setting", [{}, {"mu": 20, "lam": 0.6, "bm25": 0}, {"bm25": 1}, {"feedback": 0.4}])
def test_scores_follow_the_formulas_in_any_batches(model, setting, device, monkeypatch):
    weights = np.bincount(WORDS[[0, 0, 1]], minlength=CORPUS.shape[1]).astype(float)
    if "feedback" in setting:
        first = zscore(plain_scores(model, weights))
        top = np.argsort(-first)[:10]
        added = np.exp(first[top] / 2) @ (COUNTS / LENGTHS)[top] * IDF
        added[np.argsort(-added, kind="stable")[20:]] = 0
        expected = plain_scores(model, 0.6 * weights + 0.4 * 3 * added / added.sum())
    else:
        expected = plain_scores(model, weights, **setting)
    monkeypatch.setattr(scoring, "_MOST_SCORES", 450)
    ranker = Ranker(model.set_params(device=device), CORPUS, **setting)
    hits = ranker.rank(["w1 w2", "zebra", "w5", QUERY], k=7)
    assert list(hits) == ["query", "rank", "id", "score"] and "1" not in set(hits["query"])
    own = hits[hits["query"] == "3"]
    assert own["score"].tolist() == pytest.approx(np.sort(expected)[:-8:-1], abs=1e-3)
    assert expected[own["id"].astype(int)] == pytest.approx(own["score"], abs=1e-3)
    assert own["rank"].tolist() == list(range(1, 8))


def test_an_explanation_adds_up_to_the_score(model):
    ranker = Ranker(model, CORPUS, bm25=0)
    hit = ranker.rank(QUERY, k=1).iloc[0]
    table = ranker.explain(QUERY, hit["id"]).set_index("word").loc[[f"w{word}" for word in WORDS]]
    background = np.log(COUNTS.sum(0)[WORDS] / COUNTS.sum()) @ [2, 1]
    assert table["gain"].sum() + background == pytest.approx(hit["score"], abs=1e-4)
    assert table["bm25"].sum() == pytest.approx(
        plain_scores(model, np.bincount(WORDS[[0, 0, 1]], minlength=120), bm25=1)[int(hit["id"])]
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
    okapi = Ranker(model, CORPUS, bm25=1).rank([QUERY], k=200).set_index("id")["score"].to_dict()
    assert rescored(tmp_path / "bm25.trec")[0]["new%20one"] == pytest.approx(okapi, abs=1e-4)
    mine = Retrieval(CORPUS, QUERIES, QRELS, runs=[tmp_path / "bm25.trec"]).evaluate(model)
    assert mine["run_bm25_map"] == pytest.approx(metrics["bm25_map"])
    differences = precision["torchtopics"] - precision["bm25"]
    assert mine["run_bm25_p_value"] == pytest.approx(wilcoxon(differences[differences != 0]).pvalue)


def test_feedback_must_win_by_a_standard_error():
    precision = np.full((10, 2), 0.3)
    precision[:, 1] += [0.3, -0.25] * 5
    assert cross_validated(precision).all() and not cross_validated(precision, np.array([True, False])).any()
    assert cross_validated(precision + np.array([0, 0.2]), np.array([True, False])).all()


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
    write_run(path, run)
    assert [unquote(line.split()[0]) for line in path.read_text().splitlines()] == ids
    assert read_run(path, ids, ids) == run
