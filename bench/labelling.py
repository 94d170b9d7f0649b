"""Labelling shards of Parquet with a saved model, beside ``CountVectorizer`` counting the same texts."""

import shutil
import time

import pandas as pd

from bench.jobs import WORK
from bench.reading import LENGTH, generated
from bench.scale import command

N_TOPICS, SHARD_TOKENS, N_DISTINCT = 50, 5_000_000, 20
MODEL = WORK / "labelling.safetensors"
SLIM = ["doc_topics.format=parquet", "doc_topics.top=5", "doc_topics.text=false"]


def prepare():
    """Twenty shards and a model. Larger sources repeat those shards under other names."""
    from torchtopics import LDA, read_corpus

    (folder := WORK / "shards").mkdir(exist_ok=True)
    frames = pd.read_csv(generated(N_DISTINCT * SHARD_TOKENS), chunksize=SHARD_TOKENS // LENGTH)
    for number, frame in enumerate(frames):
        frame.assign(source=frame.index % 7).to_parquet(
            folder / f"{number:03}.parquet", index=False, row_group_size=5000
        )
    LDA(N_TOPICS, n_starts=1, random_state=0).fit(read_corpus(folder, sample=10_000)).save(MODEL)
    return {}


def _source(n_shards):
    folder = WORK / f"shards-{n_shards}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for number in range(n_shards):
        (folder / f"{number:03}.parquet").hardlink_to(WORK / "shards" / f"{number % N_DISTINCT:03}.parquet")
    return folder


def baseline():
    from sklearn.feature_extraction.text import CountVectorizer

    texts = pd.read_parquet(_source(4))["text"].tolist()
    began = time.perf_counter()
    CountVectorizer().fit_transform(texts)
    return {"tokens": 4 * SHARD_TOKENS, "seconds": time.perf_counter() - began}


def in_python(n_shards):
    from torchtopics import load

    model, source, began = load(MODEL), _source(n_shards), time.perf_counter()
    n_docs = sum(len(each.topics) for each in model.transform_batches(source, top=5))
    return {"tokens": n_docs * LENGTH, "seconds": time.perf_counter() - began}


def by_command(n_shards, arguments):
    keys = ["task=transform", f"model_path={MODEL}", f"dataset.path={_source(n_shards)}", *arguments]
    return command(keys) | {"tokens": n_shards * SHARD_TOKENS}
