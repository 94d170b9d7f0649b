"""The collections that are published as counts."""

from pathlib import Path

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.datasets.download import Source, fetch
from torchtopics.datasets.retrieval import members
from torchtopics.errors import InputError
from torchtopics.io.counts import read_ldac, read_matlab, read_numpy, read_uci
from torchtopics.io.files import File
from torchtopics.io.request import corpus_from_counts

_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases/bag-of-words"


def tdt2(folder: Path) -> Corpus:
    """The ten largest classes, over the terms that they use. The matrix has no words."""
    source = Source("tdt2/TDT2.mat", "http://www.cad.zju.edu.cn/home/dengcai/Data/TDT2/TDT2.mat")
    counts, labels, *_ = read_matlab(File.at(fetch(source, folder)))
    assert labels is not None
    rows = np.random.default_rng(0).permutation(np.flatnonzero(labels <= 10))  # the file is sorted by class
    counts = counts.tocsr()[rows]
    return Corpus(counts[:, np.unique(counts.indices)], ids=rows + 1, labels=labels[rows])


def scenes(folder: Path) -> Corpus:
    """Histograms of 50 visual words for the 13 scene categories of Fei-Fei and Perona (2005)."""
    path = folder / "scenes15" / "scenes15_bovw50.npz"
    if not path.is_file():
        raise InputError(
            f"{path} is missing, and has no download. It needs the arrays counts, "
            "labels and label_names, from the "
            "histograms at https://github.com/howard19950724/Scene-recognition-with-bag-of-words."
        )
    corpus = corpus_from_counts(read_numpy(File.at(path)))
    return corpus[~np.isin(np.char.lower(np.asarray(corpus.labels, str)), ["store", "industrial"])]


def kos(folder: Path) -> Corpus:
    counts, words = (
        File.at(fetch(Source(f"kos/{name}", f"{_UCI}/{name}"), folder))
        for name in ("docword.kos.txt.gz", "vocab.kos.txt")
    )
    return corpus_from_counts(read_uci(counts.lines("ascii"), counts.name), words)


def ap(folder: Path) -> Corpus:
    unpacked = [folder / "ap" / name for name in ("ap.dat.gz", "vocab.txt")]
    if all(path.is_file() for path in unpacked):
        counts, words = map(File.at, unpacked)
    else:
        source = Source("ap/ap.tgz", "https://raw.githubusercontent.com/blei-lab/lda-c/master/example/ap.tgz")
        counts, words = members(fetch(source, folder), "ap.dat", "vocab.txt")
    return corpus_from_counts(read_ldac(counts.lines("ascii"), counts.name), words)
