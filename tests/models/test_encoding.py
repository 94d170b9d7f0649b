"""Encoders: the user's function, a stand-in for sentence-transformers, and the real one."""

import shutil
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support import TEXTS
from torchtopics import Corpus, EmbeddingTopics, InputError, load
from torchtopics.io.embedding_cache import EmbeddingCache, cache_folder
from torchtopics.models.shared import encoders

NAME = "sentence-transformers/all-MiniLM-L6-v2"


def letters(texts):
    return np.array([[text.count(letter) for letter in "ktlpg"] for text in texts], float)


@pytest.fixture
def calls(monkeypatch):
    """What a pretend sentence-transformers is asked to load and to encode."""
    calls = []

    def load_model(name, **options):
        calls.append(name)
        if name == "missing":
            raise OSError("no connection")
        return SimpleNamespace(encode=lambda texts, **options: calls.append(texts) or letters(texts))

    monkeypatch.setitem(sys.modules, "sentence_transformers", SimpleNamespace(SentenceTransformer=load_model))
    yield calls
    encoders._load.cache_clear()


def test_a_function_gives_what_its_vectors_give_and_is_not_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(encoders, "_RUN", 7)
    model = EmbeddingTopics(2, letters, random_state=0).fit(TEXTS)
    given = EmbeddingTopics(2, random_state=0).fit_transform(TEXTS, embeddings=letters(TEXTS))
    assert model.transform(TEXTS) == pytest.approx(given)
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match="set_params"):
        load(tmp_path / "model").transform(["puck"])
    assert (
        load(tmp_path / "model").set_params(encoder=letters).transform(["puck"]) == model.transform(["puck"])
    ).all()
    with pytest.raises(InputError, match="rows of embeddings"):
        EmbeddingTopics(2, lambda texts: np.ones((1, 3))).fit(TEXTS)


def test_a_text_is_encoded_once_and_opening_a_model_loads_nothing(calls, tmp_path):
    EmbeddingTopics(2, "mine").fit(TEXTS).save(tmp_path / "model")
    assert calls[0] == "mine" and sorted(calls[1]) == sorted(set(TEXTS))
    encoders._load.cache_clear()
    calls.clear()
    opened = load(tmp_path / "model")
    assert opened.transform(TEXTS[1::-1]) == pytest.approx(opened.doc_topic_[1::-1], abs=1e-5) and not calls
    opened.transform([TEXTS[0], "puck"])
    assert calls == ["mine", ["puck"]]


def test_a_changed_folder_or_a_broken_cache_encodes_again(calls, tmp_path, monkeypatch, caplog):
    (tmp_path / "encoder").mkdir()
    model = EmbeddingTopics(2, tmp_path / "encoder").fit(TEXTS)
    (tmp_path / "encoder" / "weights").write_text("new")
    model.fit(TEXTS)
    for file in tmp_path.rglob("cache.db"):
        file.write_text("not a database" * 100)
    model.fit(TEXTS).fit(TEXTS)
    assert sum(isinstance(call, list) for call in calls) == 4 and "without the cache" in caplog.text


def test_the_cache_keeps_to_its_limit_and_drops_the_oldest(monkeypatch):
    monkeypatch.setenv("TORCHTOPICS_CACHE_GB", "0.001")
    cache = EmbeddingCache("mine")
    for first in range(0, 3000, 500):
        cache.put({str(number): np.full(384, number, "f4") for number in range(first, first + 500)})
    assert sum(file.stat().st_size for file in cache_folder().rglob("*") if file.is_file()) < 1.05e6
    found = cache.get(["0", "2999"])
    assert list(found) == ["2999"] and (found["2999"] == 2999).all()
    assert not EmbeddingCache("another").get(["2999"])


@pytest.mark.parametrize(
    "change",
    ["value = substr(value, 1, 12)", "value = 'text'", "mode = 4, value = x'636f730a61626f72740a28522e'"],
)
def test_a_damaged_or_pickled_vector_counts_as_missing(change):
    EmbeddingCache("mine").put({"a": np.ones(4)})
    with closing(sqlite3.connect(cache_folder() / "embeddings" / "cache.db")) as database, database:
        database.execute(f"UPDATE Cache SET {change}")  # the pickle would call os.abort
    assert EmbeddingCache("mine").get(["a"]) == {}


def test_the_cache_is_private_and_can_be_read_while_another_process_writes():
    folder = cache_folder() / "embeddings"
    folder.mkdir(0o755, parents=True)
    EmbeddingCache("mine").put({"a": np.ones(4)})
    assert folder.stat().st_mode & 0o777 == 0o700
    with closing(sqlite3.connect(folder / "cache.db", isolation_level=None)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        assert EmbeddingCache("mine").get(["a"])["a"].tolist() == [1] * 4


def test_a_cache_that_cannot_be_written_is_done_without(calls, tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TORCHTOPICS_CACHE", str(tmp_path / "file"))
    assert EmbeddingTopics(2, "mine").fit(TEXTS).n_topics_ == 2 and "without the cache" in caplog.text


def test_an_encoder_that_cannot_be_had_says_what_to_do(calls, monkeypatch):
    with pytest.raises(InputError, match=r"offline, download .* give its folder"):
        EmbeddingTopics(2, "missing").fit(TEXTS)
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InputError, match=r"torchtopics\[embeddings\]"):
        EmbeddingTopics(2, "mine").fit(TEXTS)


def test_the_real_encoder_places_a_text_with_no_known_word():
    try:
        model = EmbeddingTopics(2, NAME, random_state=0).fit(TEXTS)
    except InputError as error:
        pytest.skip(str(error))
    found = model.transform(["Astronauts fly to Mars", "An ice rink with skaters"]).argmax(axis=1)
    assert found.tolist() == model.doc_topic_[[0, 2]].argmax(axis=1).tolist() and found[0] != found[1]


def test_a_file_names_no_path_and_finds_only_the_same_encoder_again(calls, tmp_path, monkeypatch):
    folder = tmp_path / "ada" / "encoder"
    folder.mkdir(parents=True)
    (folder / "weights").write_text("first")
    model, path = EmbeddingTopics(2, folder).fit(TEXTS), tmp_path / "model"
    model.save(path)
    assert (
        b"/ada" not in path.read_bytes()
        and (load(path).transform(["puck"]) == model.transform(["puck"])).all()
    )

    monkeypatch.setenv("TORCHTOPICS_CACHE", str(tmp_path / "another machine"))
    with pytest.raises(InputError, match="was the folder encoder, which is not here"):
        load(path).transform(["puck"])
    monkeypatch.chdir(folder.parent)
    assert load(path).transform(["puck"]).shape == (1, 2)
    (folder / "weights").write_text("second")
    with pytest.raises(InputError, match="or has changed"):
        load(path).transform(["puck"])


def test_the_default_encoder_serves_only_a_model_that_was_trained_with_it(calls, tmp_path):
    EmbeddingTopics(2).fit(TEXTS).save(tmp_path / "model")
    assert calls[0] == NAME and load(tmp_path / "model").transform(["puck"]).shape == (1, 2)
    with pytest.raises(InputError, match="needs the documents' embeddings"):
        load(tmp_path / "model").fit(TEXTS, embeddings=letters(TEXTS)).transform(["puck"])


def test_a_long_text_is_the_mean_of_its_pieces_and_half_an_emoji_does_no_harm():
    opening = "This note is private and meant for its reader alone. " * 30
    texts = [f"{opening}Owls hunt.", f"{opening}Ferries cross.", "owl " * 200 + "bank " * 200]
    texts += ["owl " * 200, "bank " * 200, "cut \ud83d", "cut \ufffd"]
    try:
        vectors = EmbeddingTopics().embedded(Corpus.from_texts(texts)).embeddings
    except InputError as error:
        pytest.skip(str(error))
    mean = vectors[3] + vectors[4]
    assert vectors[2] == pytest.approx(mean / np.linalg.norm(mean), abs=1e-4)
    assert abs(vectors[0] - vectors[1]).max() > 1e-3 and np.array_equal(vectors[5], vectors[6])


def test_serving_stores_nothing(calls, tmp_path):
    model = EmbeddingTopics(2, "mine").fit(TEXTS)
    model.transform(["puck"])
    model.predict(["goalie"], reject=True)
    model.extend(["a rocket", "the puck"])
    with closing(sqlite3.connect(cache_folder() / "embeddings" / "cache.db")) as database:
        assert database.execute("SELECT COUNT(*) FROM Cache").fetchone() == (len(set(TEXTS)),)
    shutil.rmtree(cache_folder())
    model.transform(["puck"])
    assert not cache_folder().exists()


def test_four_first_calls_at_once_load_the_encoder_once(calls, monkeypatch):
    model, library = (
        EmbeddingTopics(2, "mine", random_state=0).fit(TEXTS),
        sys.modules["sentence_transformers"],
    )
    texts, quick = [f"{text} puck" for text in TEXTS[:4]], library.SentenceTransformer
    expected = model.transform(texts)
    monkeypatch.setattr(library, "SentenceTransformer", lambda *a, **k: time.sleep(0.2) or quick(*a, **k))
    encoders._load.cache_clear()
    calls.clear()
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda text: model.transform([text])[0], texts))
    assert calls.count("mine") == 1 and np.array(found) == pytest.approx(expected, abs=1e-5)


def test_a_prompt_is_saved_and_has_its_own_vectors_in_the_cache(calls, tmp_path):
    EmbeddingTopics(2, "mine").fit(TEXTS)
    EmbeddingTopics(2, "mine", prompt="talk: ").fit(TEXTS).save(tmp_path / "model")
    assert sorted(calls[2]) == sorted({f"talk: {text}" for text in TEXTS})
    load(tmp_path / "model").transform(["puck"])
    assert calls[3] == ["talk: puck"]


def test_every_piece_of_a_long_text_gets_the_prompt():
    texts = ["owl " * 200 + "bank " * 200, "query: " + "owl " * 200, "query: " + "bank " * 200]
    try:
        long = EmbeddingTopics(prompt="query: ").embedded(Corpus.from_texts(texts)).embeddings[0]
    except InputError as error:
        pytest.skip(str(error))
    mean = EmbeddingTopics().embedded(Corpus.from_texts(texts)).embeddings[1:].sum(axis=0)
    assert long == pytest.approx(mean / np.linalg.norm(mean), abs=1e-4)
