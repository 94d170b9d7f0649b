"""Data sets by name."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.corpus.metadata.columns import Columns
from torchtopics.corpus.text.settings import TextSettings
from torchtopics.corpus.vocabulary import Pruning
from torchtopics.datasets import matrices, news, retrieval
from torchtopics.datasets.dataset import Dataset, Texts
from torchtopics.datasets.download import data_folder
from torchtopics.datasets.principe import principe
from torchtopics.datasets.scipy_docs import scipy_docs
from torchtopics.errors import InputError
from torchtopics.io.collections.qrels import read_qrels
from torchtopics.io.options import ReadOptions
from torchtopics.io.paths import Source, files_in
from torchtopics.io.reading import corpus_from_blocks, read_corpus, read_queries
from torchtopics.io.records import blocks_of

_LOADERS: dict[str, Callable[[Path], Texts | Corpus]] = {
    "scipy_docs": scipy_docs,
    "cranfield": retrieval.cranfield,
    "med": retrieval.med,
    "cacm": retrieval.cacm,
    "vaswani": retrieval.vaswani,
    "scifact": retrieval.scifact,
    "reuters": news.reuters,
    "tdt2": matrices.tdt2,
    "20newsgroups": news.newsgroups,
    **{name: partial(news.newsgroups, groups=groups) for name, groups in news.SUBSETS.items()},
    "principe": principe,
    "scenes": matrices.scenes,
    "kos": matrices.kos,
    "ap": matrices.ap,
}
DATASETS = (*_LOADERS, "file", "ir_datasets")
QUERY_OPTIONS = (
    "query_format", "query_text_column", "query_id_column", "query_encoding",
    "query_delimiter", "query_quote", "query_header", "query_sheet",
)  # fmt: skip


def _query_options(options: dict[str, Any]) -> ReadOptions:
    """Takes them out of ``options``."""
    own = {name.removeprefix("query_"): options.pop(name) for name in QUERY_OPTIONS if name in options}
    columns = Columns(own.pop("text_column", None), own.pop("id_column", None))
    own.setdefault("encoding", options.get("encoding"))
    return ReadOptions(columns=columns, for_queries=True, **own)


def _from_files(path: Any = None, queries: Any = None, qrels: Any = None, **options: Any) -> Dataset:
    if path is None:
        raise InputError("dataset=file needs dataset.path=<a file or folder>.")
    if queries is None and qrels is not None:
        raise InputError("A retrieval collection needs both dataset.queries and dataset.qrels.")
    name = Source(path).name
    if queries is None:
        if unused := [option for option in QUERY_OPTIONS if option in options]:
            raise InputError(f"Without queries, {', '.join(unused)} would do nothing.")
        return Dataset(name, read_corpus(path, **options))
    texts = read_queries(files_in(Path(queries).expanduser())[0], _query_options(options))
    if qrels is None:
        return Dataset(name, read_corpus(path, **options), texts)
    qrels_file = files_in(Path(qrels).expanduser())[0]
    judgments = read_qrels(qrels_file.lines(options.get("encoding")), qrels_file.name)
    return Dataset.judged(name, read_corpus(path, **options), texts, judgments)


def load_dataset(name: str, data_dir: str | os.PathLike[str] | None = None, **options: Any) -> Dataset:
    """A data set by name, downloaded to ``data_dir`` if it is not there.

    ``data_dir`` defaults to $TORCHTOPICS_DATA, else the user's cache folder. ``options`` override
    the data set's text settings. "file" takes ``path``, ``queries``, ``qrels``, the arguments of
    ``read_corpus``, and those for the queries, such as ``query_header``;
    "ir_datasets" takes the collection's ``id``.
    For any but "file", ``queries`` replaces its queries and judgments.
    """
    if name == "file":
        return _from_files(**options)
    if name not in DATASETS:
        raise InputError(f"There is no data set {name!r}. Use one of: {', '.join(DATASETS)}.")
    if queries := options.pop("queries", None):
        texts = read_queries(files_in(Path(queries).expanduser())[0], _query_options({}))
        named = load_dataset(name, data_dir, **options)
        return Dataset(named.name, named.corpus, texts)
    if name == "ir_datasets":
        name = options.pop("id", None)
        content: Texts | Corpus = retrieval.from_ir_datasets(name)
    else:
        content = _LOADERS[name](data_folder(data_dir))
    fixed = options.pop("text_settings", None)
    if isinstance(content, Corpus):
        if options and not fixed:
            raise InputError(f"{name} holds counts, so {', '.join(options)} would do nothing.")
        return Dataset(name, content)
    # Published results on these collections use every word, the longer stop list, and no short names.
    published = {"min_df": 1} | ({} if "language" in options else {"stop_words": "english"})
    options = published | content.settings | options
    pruning = Pruning(
        **{key: options.pop(key) for key in ("min_df", "max_df", "max_features") if key in options}
    )
    settings = fixed or replace(TextSettings.create(**options), text_rules=3, short_names=())
    corpus = corpus_from_blocks(blocks_of(content.records), settings, pruning)
    if content.drop_empty:
        corpus = corpus[np.diff(corpus.counts.indptr) > 0]
    name = f"{name} ({content.version})" if content.version else name
    if content.queries is None or content.qrels is None:
        return Dataset(name, corpus)
    return Dataset.judged(name, corpus, content.queries, content.qrels)
