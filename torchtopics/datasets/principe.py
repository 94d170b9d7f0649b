"""Il Principe, from an uncorrected scan, in passages labelled by the part of the book."""

import re
from pathlib import Path

import numpy as np

from torchtopics.datasets.dataset import Texts
from torchtopics.datasets.download import Source, fetch
from torchtopics.io.files import File
from torchtopics.io.records import Record

_SOURCE = Source(
    "principe/principe.txt", "https://raw.githubusercontent.com/kmcdono2/gtaworkshop/master/principe.txt"
)
_PARTS = {11: "states", 14: "armies", 23: "conduct", 26: "italy"}  # by last chapter
_FURNITURE = re.compile(r"(?m)^(?:.*Letteratura italiana.*|N ?icco.*avelli.*Principe|[\dIl ]{1,4})$")
# The paper drops words by their frequency alone. With a space after its apostrophe, an elided one stays.
_ELISION = re.compile("['\u2019](?=\\w)")
_PASSAGE_WORDS = 100


def principe(folder: Path) -> Texts:
    book = "".join(File.at(fetch(_SOURCE, folder)).lines("utf-8"))
    _, *chapters = re.split(r"(?m)^CAP\. (\d+)$", book)  # what precedes is the contents and the dedication
    records = []
    for number, text in zip(chapters[::2], chapters[1::2], strict=True):
        words = re.sub(r"-\n\s*", "", _FURNITURE.sub("", text)).split()
        label = next(name for last, name in _PARTS.items() if int(number) <= last)
        passages = np.array_split(np.array(words), max(round(len(words) / _PASSAGE_WORDS), 1))
        spaced = (_ELISION.sub(r"\g<0> ", " ".join(passage)) for passage in passages)
        records += [Record(f"{number}.{i}", passage, label) for i, passage in enumerate(spaced, 1)]
    return Texts(records, {"language": "italian", "stop_words": False, "min_df": 2, "max_df": 0.2})
