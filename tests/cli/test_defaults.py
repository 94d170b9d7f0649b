"""Python and the command fit the same model to the same file."""

import inspect
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from hydra.utils import get_class

from tests.models.test_encoding import calls  # noqa: F401
from torchtopics import LDA, PLSA, SAM, Corpus, EmbeddingTopics, MovMF, Ranker, load, read_corpus
from torchtopics.experiment.config.arguments import CONF
from torchtopics.tasks import Retrieval, TopicQuality

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-5"  # 510 texts, some with a word of their own
DOCS = "dataset=file", "dataset.path=docs.csv", "n_topics=8", "seed=3", "output_dir=out"
JUDGED = "dataset.queries=queries.tsv", "dataset.qrels=qrels.txt"


@pytest.mark.parametrize(
    ("arguments", "model"),
    [
        ((), LDA()),
        (("task=clustering",), LDA()),
        (("task=classification", "model=lda_cvb0"), LDA(method="cvb0")),
        (("task=retrieval", *JUDGED), LDA(n_chains=8, max_iter=25)),
        (("model=plsa",), PLSA()),
        (("model=sam",), SAM()),
        (("model=movmf",), MovMF()),
        (("model=embedding",), EmbeddingTopics()),
    ],
    ids=str,
)
def test_the_command_gives_pythons_vocabulary_and_topics(command, calls, arguments, model):  # noqa: F811
    shutil.copytree(FIXTURES, ".", dirs_exist_ok=True)
    outcome = command(*DOCS, *arguments)
    assert outcome.code == 0, outcome.err
    found, expected = (
        load("out/model.safetensors"),
        model.set_params(n_topics=8, random_state=3).fit(read_corpus("docs.csv")),
    )
    assert found.vocabulary_ == expected.vocabulary_ and {"top", "bill", "interest", "system"} <= set(
        found.vocabulary_
    )
    assert np.array_equal(found.components_, expected.components_)
    assert np.array_equal(found.transform(["a bank loan"]), expected.transform(["a bank loan"]))


@pytest.mark.parametrize("task", ["topics", "clustering", "classification", "retrieval"])
def test_a_tasks_config_repeats_its_own_defaults(task):
    config = yaml.safe_load((CONF / "task" / f"{task}.yaml").read_text())
    own = inspect.signature(get_class(config["_target_"])).parameters
    for key in config.keys() & own.keys() - {"seed"}:
        assert np.array_equal(config[key], own[key].default), key
    assert config["model_defaults"]["all"].keys() == {"n_topics", *["n_starts"] * (task == "retrieval")}


@pytest.mark.parametrize("cached", [False, True], ids=["in memory", "on disk"])
def test_a_word_that_occurs_once_is_found_though_the_model_lacks_it(cached, tmp_path):
    corpus = read_corpus(FIXTURES / "docs.csv", cache=tmp_path if cached else None)
    model = LDA(3, max_iter=20, random_state=0).fit(corpus)
    assert "rarec" not in model.vocabulary_
    assert Ranker(model, corpus).rank(["rarec"], k=1)["id"].tolist() == ["d100"]
    assert Ranker(model, corpus[90:110]).rank(["rarec"], k=1)["id"].tolist() == ["d100"]
    metrics = Retrieval(corpus, {"q": "rarec"}, {"q": {"d100": 1}}).evaluate(model)
    assert metrics["map"] == metrics["bm25_map"] == 1


@pytest.mark.parametrize("cached", [False, True], ids=["in memory", "on disk"])
def test_a_known_word_counts_in_new_texts_where_it_is_rare(cached, tmp_path):
    texts = ["rarec rocket", "rarec orbit", "puck team", "goalie puck"]
    model = LDA(2, random_state=0).fit(texts)
    new = read_corpus(FIXTURES / "docs.csv", cache=tmp_path if cached else None)
    whole = read_corpus(FIXTURES / "docs.csv", min_df=1)
    assert np.array_equal(model.transform(new), model.transform(whole.origin.texts))


def test_the_longer_stop_list_goes_by_the_languages_name():
    texts = ["the top of the bill"]
    assert Corpus.from_texts(texts).vocabulary == ["bill", "top"]
    assert Corpus.from_texts([*texts, "owls"], stop_words="english").vocabulary == ["owls"]


def test_three_topics_predict_short_answers_better_than_none(data_dir):
    corpus = read_corpus(data_dir / "gadarian" / "gadarian.csv")
    assert (corpus.lengths == corpus.whole_lengths).all()
    metrics = TopicQuality(corpus).run(LDA(3, random_state=0))
    assert metrics["perplexity"] < metrics["unigram_perplexity"]
