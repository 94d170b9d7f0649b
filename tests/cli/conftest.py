import logging
import runpy
import sys
import warnings
from typing import NamedTuple

import pytest

from tests.support import planted


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, in an empty folder that holds texts.csv and its judgments."""
    corpus = planted(120, length=20).corpus
    texts = (
        " ".join(word for word, n in zip(corpus.vocabulary, row, strict=True) for _ in range(n))
        for row in corpus.counts.toarray()
    )
    (tmp_path / "texts.csv").write_text(
        "id,text,label\n" + "".join(f"{i:03},{text},{corpus.labels[i]}\n" for i, text in enumerate(texts))
    )
    (tmp_path / "queries.tsv").write_text(
        "qid\tquery\n" + "".join(f"{i}\t{corpus.vocabulary[corpus.counts[i].argmax()]}\n" for i in range(8))
    )
    (tmp_path / "qrels").write_text(
        "".join(
            f"{i} 0 {doc:03} 1\n"
            for i in range(8)
            for doc in range(120)
            if corpus.labels[doc] == corpus.labels[i]
        )
    )
    monkeypatch.chdir(tmp_path)

    def run(*arguments, module="torchtopics.run"):
        monkeypatch.setattr(sys, "argv", [module, *arguments])
        code = 0
        with warnings.catch_warnings():
            try:
                runpy.run_module(module, run_name="__main__")
            except SystemExit as stop:
                code = stop.code
        return Outcome(code, *capsys.readouterr())

    yield run
    for name in "", ".models", ".tasks", ".corpus":
        logger = logging.getLogger(f"torchtopics{name}")
        logger.handlers, logger.propagate = [], True
        logger.setLevel(logging.NOTSET)
