"""Counting on threads, by distinct pieces."""

import threading
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from torchtopics import LDA, Corpus, InputError, read_corpus
from torchtopics.core.threads import ordered_map, threads
from torchtopics.corpus.runs import Run, counts_of
from torchtopics.corpus.strings import Strings, string_array
from torchtopics.corpus.text import junk, pieces, scanning
from torchtopics.corpus.text.boilerplate import Boilerplate, learn_boilerplate
from torchtopics.corpus.text.lexicon import Lexicon
from torchtopics.corpus.text.piece_table import PieceTable
from torchtopics.corpus.text.settings import TextSettings

RNG = np.random.default_rng(0)
TEXTS = [" ".join(f"Word{n}" for n in RNG.zipf(1.3, RNG.integers(30))) + " the" for _ in range(400)]
AWKWARD = [
    *"Ii7_'-.,(=ßİﬁ½Σl \n\xa0\t\x1c\r\xad\u2029\u2019\u0307\u0301\u0338\u200d\U0001f600\ufc5e\u3002",
    *["Ab", "qu", "dell", "洗衣机", "です", "ｶﾞ", "น้ำ", "हिन्दी", "أَحمد"],
]
JUNK = [
    *["owl", "a.b.edu", "me@x.org", "@you", "http://a.b/c", "www.x.de", "ftp://é", "<b>", "</b>", "&amp;"],
    *["From: a@b.edu", "Subject: Re: owls", "Lines: 3", "Ann a@b writes:", "In article <1>", "&lt;"],
    *["aB" * 31, "M" + "#!" * 30, "begin 644 a", "data:a/b;base64,AA", "Sent from my phone", "\n "],
    *"é.:  \n\n\n",
]


def texts_of(parts):
    return st.lists(st.lists(st.sampled_from(parts), max_size=14).map("".join), min_size=1, max_size=30)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("torchtopics.corpus.strings.BATCH", 500)
    monkeypatch.setattr("torchtopics.corpus.strings.LITTLE", 0)
    monkeypatch.setattr("torchtopics.corpus.text.counting.LITTLE", 0)
    monkeypatch.setattr(pieces, "_REMEMBERED", 60)
    with threads(3):
        yield


@pytest.mark.parametrize("language", ["english", "french", "italian", "turkish", "arabic"])
@pytest.mark.parametrize("more", [{}, {"phrases": True}, {"tokenizer": "ascii"}, {"tokenizer": "whitespace"}])
@given(batches=st.lists(texts_of(AWKWARD), min_size=1, max_size=3))
def test_pieces_give_the_words_of_the_whole_texts(language, more, batches):
    whole, by_piece = (Lexicon(TextSettings.create(language, False, **more)) for _ in range(2))
    reader = pieces.PieceReader(by_piece)
    cuts = [reader.cut(string_array(texts)) for texts in batches]  # as threads may, before any is learned
    for texts, cut in zip(batches * 2, [*cuts, *[None] * len(batches)], strict=True):
        expected, found = whole.read(texts), reader.words(cut or reader.cut(string_array(texts)))()
        assert [by_piece.words[n] for n in found.numbers] == [whole.words[n] for n in expected.numbers]
        assert found.ends.tolist() == expected.ends.tolist()


@pytest.mark.parametrize("kind", [*junk.KINDS, "boilerplate"])
@settings(max_examples=100)
@given(texts=texts_of(JUNK))
def test_cleaning_the_suspects_is_cleaning_everything(kind, texts):
    lines = Boilerplate(
        learn_boilerplate({f"the owl number {n} hunts\nSent from my phone": 1 for n in range(9)}, 1)
    )
    cleaner = junk.KINDS.get(kind) or junk.Kind("", lines.removed_from, lines.suspects)
    assert cleaner.removed_from(string_array(["", *texts])[1:]).to_pylist() == list(
        map(cleaner.remove, texts)
    )


@given(st.lists(st.text(max_size=40)))
def test_checksums_are_zlibs(texts):
    assert scanning.checksums(string_array(texts)).tolist() == [zlib.crc32(text.encode()) for text in texts]


@given(st.lists(st.lists(st.integers(0, 5)), min_size=1), st.permutations([-1, -1, 0, 1, 2, 3]))
def test_counts_are_a_tally_of_each_document(documents, places):
    numbers = np.array([number for each in documents for number in each], np.int32)
    counts = counts_of(Run(numbers, np.cumsum([0, *map(len, documents)])), np.array(places, np.int32), 4)
    expected = [[each.count(places.index(column)) for column in range(4)] for each in documents]
    assert counts.toarray().tolist() == expected and counts.has_canonical_format


@given(st.lists(st.lists(st.text(max_size=3), max_size=4), min_size=1), st.data())
def test_strings_in_chunks_act_as_a_list(chunks, data):
    strings, plain = (
        Strings(map(string_array, [*chunks, ["z"]])),
        [*(text for each in chunks for text in each), "z"],
    )
    rows = np.array(data.draw(st.lists(st.integers(0, len(plain) - 1), min_size=1)))
    assert list(strings) == plain and strings[::-2] == plain[::-2] and strings[-1] == "z"
    assert (
        list(strings.take(rows)) == [plain[row] for row in rows] and strings.take(rows)[0] == plain[rows[0]]
    )


def test_threads_count_as_scikit_learn_does(small_batches, tmp_path):
    vectorizer = CountVectorizer(stop_words=["the"], min_df=2)
    expected = vectorizer.fit_transform(TEXTS)
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    read = (
        read_corpus(tmp_path / "texts.txt", min_df=2, cache=cache, n_jobs=3)
        for cache in (None, tmp_path / "c")
    )
    for corpus in Corpus.from_texts(TEXTS, min_df=2), *read:
        assert corpus.vocabulary == vectorizer.get_feature_names_out().tolist()
        assert not (corpus.counts != expected).nnz


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_reading_keeps_to_n_jobs(n_jobs, small_batches, monkeypatch):
    cut, used = pieces.PieceReader.cut, set()
    monkeypatch.setattr(
        pieces.PieceReader, "cut", lambda *given: used.add(threading.get_ident()) or cut(*given)
    )
    LDA(2, max_iter=1, n_jobs=n_jobs).fit(TEXTS)
    assert 0 < len(used) <= n_jobs and (threading.get_ident() in used) == (n_jobs == 1)


def test_a_threads_error_reaches_the_caller(small_batches):
    with pytest.raises(ZeroDivisionError):
        list(ordered_map(lambda n: 1 / n, range(20, -1, -1)))
    with pytest.raises(InputError, match="one is 7"):
        Corpus.from_texts([*TEXTS, 7])
    with pytest.raises(InputError, match="all are stop words"):
        Corpus.from_texts(["the and of"] * 400)


def test_a_users_tokenizer_gets_each_text_in_order_on_the_callers_thread(small_batches):
    seen = []
    Corpus.from_texts(
        TEXTS, tokenizer=lambda text: seen.append((text, threading.get_ident())) or text.split()
    )
    assert seen == [(text, threading.get_ident()) for text in TEXTS]


@settings(deadline=None, derandomize=True, max_examples=100)
@given(st.lists(st.text("ab\0é", max_size=20), unique=True), st.lists(st.text("ab\0é", max_size=20)))
def test_the_table_of_pieces_finds_what_a_list_does(known, others):
    wanted = [*others, *known[::-1], *(each[:-1] for each in known), *(each + "\0" for each in known)]
    places = PieceTable(string_array(known)).places(string_array(wanted))
    assert places.tolist() == [known.index(each) if each in known else -1 for each in wanted]
