"""From files to counts, and from a file to a run's results, beside pandas and scikit-learn."""

import gzip
import json
import random
import subprocess
import sys
import time

import numpy as np
import pandas as pd

from bench.jobs import WORK, fresh_folder
from bench.scale import text_file

N_WORDS, LENGTH = 100_000, 200  # of the generated texts
PANDAS_READERS = {
    ".csv": pd.read_csv,
    ".tsv": lambda path: pd.read_csv(path, sep="\t"),
    ".jsonl": lambda path: pd.read_json(path, lines=True),
    ".gz": lambda path: pd.read_json(path, lines=True),
    ".parquet": pd.read_parquet,
    ".feather": pd.read_feather,
    ".txt": lambda path: {"text": path.read_text().splitlines()},
    ".xlsx": pd.read_excel,
}


def generated(n_tokens, length=LENGTH):
    return WORK / text_file(n_tokens // length, N_WORDS, length)["path"]


def _frame(source):
    from torchtopics.datasets.download import data_folder
    from torchtopics.io.paths import files_in

    if source == "posts":
        files = files_in(data_folder(None) / "20newsgroups" / "20news-bydate.tar.gz")
        return pd.DataFrame({"text": [file.read().decode("latin-1") for file in files]})
    if source == "chinese":  # shuffled, so that no clause comes twice
        texts, rng = (
            pd.read_csv(data_folder(None) / "languages" / "chinese.csv.gz")["text"].tolist(),
            random.Random(0),
        )
        parts = [text[at : at + 4] for text in texts for at in range(0, len(text), 4)]
        return pd.DataFrame({"text": ["".join(rng.choices(parts, k=40)) for _ in range(30_000)]})
    n_tokens, length = source
    return pd.read_csv(generated(n_tokens, length))


def _file(source, suffix):
    path = WORK / f"{source if isinstance(source, str) else '-'.join(map(str, source))}{suffix}"
    writers = {
        ".csv": lambda frame: frame.to_csv(path, index=False),
        ".tsv": lambda frame: frame.to_csv(path, index=False, sep="\t"),
        ".jsonl": lambda frame: frame.to_json(path, orient="records", lines=True),
        ".gz": lambda frame: path.write_bytes(
            gzip.compress(frame.to_json(orient="records", lines=True).encode(), 1)
        ),
        ".parquet": lambda frame: frame.to_parquet(path, row_group_size=5000),
        ".feather": lambda frame: frame.to_feather(path),
        ".txt": lambda frame: path.write_text("\n".join(frame["text"])),
        ".xlsx": lambda frame: frame.to_excel(path, index=False),
    }
    if not path.exists():
        writers[path.suffix](_frame(source))
    return path


def _seconds(function):
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def _baseline(path):
    from sklearn.feature_extraction.text import CountVectorizer

    return _seconds(lambda: CountVectorizer().fit_transform(PANDAS_READERS[path.suffix](path)["text"]))


def read(source, suffix, cache=False, **settings):
    """Medians of three interleaved rounds, after one call that loads the kernels."""
    from torchtopics import read_corpus

    path = _file(source, suffix)

    def ours():
        read_corpus(path, cache=fresh_folder("cache") if cache else None, **settings)

    ours()
    own, baseline = np.median([(_seconds(ours), _baseline(path)) for _ in range(3)], axis=0)
    return {"ours": own, "baseline": baseline}


def serial_share(n_tokens):
    """Of the processor time of a read, the part of the thread that called it."""
    from torchtopics import read_corpus

    read_corpus(generated(10**5))
    path, own, whole = generated(n_tokens), time.thread_time(), time.process_time()
    read_corpus(path)
    return {"share": (time.thread_time() - own) / (time.process_time() - whole)}


def before_the_first_kernel(n_tokens):
    """The seconds from calling ``fit`` to the start of its training loop."""
    from torchtopics import LDA, read_corpus
    from torchtopics.core.training.loop import Training

    class Begun(Exception):
        pass

    def begin(*given):
        raise Begun(time.perf_counter())

    LDA(2, max_iter=1).fit(np.ones((2, 2)))
    corpus, seconds, Training.run = read_corpus(generated(n_tokens)), {}, begin
    for name, given in ("corpus", corpus), ("matrix", corpus.counts):
        began = time.perf_counter()
        try:
            LDA(100).fit(given)
        except Begun as begun:
            seconds[name] = begun.args[0] - began
    return seconds


_COMMAND = """
import gc, json, sys, time
gc.disable()  # as the command does while it imports them
import torch, sklearn.base
gc.freeze(), gc.enable()
began, seconds = time.perf_counter(), {"fit": [], "fold_in": []}
from torchtopics import run
from torchtopics.core.inference.folding import FixedTopics
from torchtopics.models import TopicModel

def timed(function, name):
    def call(*given, **options):
        entered, result = time.perf_counter(), function(*given, **options)
        if name == "fit" or seconds["fit"]:
            seconds[name].append(time.perf_counter() - entered)
        return result
    return call

TopicModel.fit = timed(TopicModel.fit, "fit")
FixedTopics.proportions = timed(FixedTopics.proportions, "fold_in")
run.main()
fit, *others = seconds["fit"]
outside = time.perf_counter() - began - fit
parts = {"second_fit": sum(others), "fold_in": sum(seconds["fold_in"])}
print(json.dumps({"fit": fit, "outside": outside} | parts))
"""


def command(arguments, n_tokens=None):
    """Its seconds outside the delivered fit, without those of importing torch and scikit-learn's base."""
    given = [*arguments, *([f"dataset.path={generated(n_tokens)}"] if n_tokens else [])]
    done = subprocess.run(
        [sys.executable, "-c", _COMMAND, *given, f"output_dir={fresh_folder('run')}"],
        check=True,
        capture_output=True,
        text=True,
    )
    baseline = {"baseline": _baseline(generated(n_tokens))} if n_tokens else {}
    return json.loads(done.stdout.splitlines()[-1]) | baseline
