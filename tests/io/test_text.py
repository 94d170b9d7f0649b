import doctest
import unicodedata

import pytest
from sklearn.feature_extraction.text import CountVectorizer

from tests.support import TEXTS
from torchtopics import Corpus, InputError
from torchtopics.corpus import corpus as corpus_module
from torchtopics.models import lda, movmf, plsa, sam


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("हिन्दी भाषा और किताबें", {"language": "hi"}, ["किताबें", "भाषा", "हिन्दी"]),
        (f"Résumé {unicodedata.normalize('NFD', 'résumé')} ＲÉＳＵＭÉ", {}, ["résumé"]),
        ("机器学习 GPU加速", {"language": None}, ["gpu", "加速", "器学", "学习", "机器"]),
        ("Die Straße und die STRASSEN", {"language": "German", "stem": True}, ["strass"]),
        ("IŞIK ışık İzmir", {"language": "tr"}, ["izmir", "ışık"]),
        ("Don't take 42 p53 x-rays", {}, ["p53", "rays"]),
        ("The cat", {"stop_words": ["CAT"]}, ["the"]),
        ("New York|the|Paris", {"tokenizer": lambda text: text.split("|")}, ["New York", "Paris"]),
    ],
)
def test_words(text, options, words):
    assert Corpus.from_texts([text], **options).vocabulary == words


@pytest.mark.parametrize("pruning", [{}, {"min_df": 11}, {"max_df": 0.3}])
def test_counts_match_scikit_learn_across_chunks(pruning, monkeypatch):
    monkeypatch.setattr("torchtopics.corpus.counting._BATCH", 130)
    vectorizer, corpus = CountVectorizer(stop_words="english", **pruning), Corpus.from_texts(TEXTS, **pruning)
    assert (vectorizer.fit_transform(TEXTS) != corpus.counts).nnz == 0
    assert list(vectorizer.get_feature_names_out()) == corpus.vocabulary


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (TEXTS, {"min_df": 99}, "min_df=99 drops"),
        (["cat", "cat"], {"max_df": 0.4}, "max_df=0.4 drops"),
        (["the of"], {}, "stop_words"),
        (["1 2"], {}, "drops numbers"),
        ([], {}, "no documents"),
        (TEXTS, {"language": "klingon"}, "not known"),
        (TEXTS, {"language": "zh", "stem": True}, "no stemmer"),
        (TEXTS, {"ids": [1]}, "ids has 1"),
        (["cat", 3], {}, "must be a string"),
    ],
)
def test_the_error_names_the_cause(texts, options, message):
    with pytest.raises(InputError, match=message):
        Corpus.from_texts(texts, **options)


@pytest.mark.parametrize("module", [corpus_module, lda, plsa, sam, movmf])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed
