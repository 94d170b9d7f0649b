"""Reuters-21578 and 20 Newsgroups, cut as the two papers cut them."""

import html
import re
from collections import Counter
from pathlib import Path

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from torchtopics.datasets.dataset import Texts
from torchtopics.datasets.download import Source, fetch
from torchtopics.io.paths import files_in
from torchtopics.io.records import Record

_REUTERS = Source(
    "reuters21578/reuters21578.tar.gz",
    "http://archive.ics.uci.edu/ml/machine-learning-databases/reuters21578-mld/reuters21578.tar.gz",
    "sha256:3bae43c9b14e387f76a61b6d82bf98a4fb5d3ef99ef7e7075ff2ccbcf59f9d30",
)
_NEWSGROUPS = Source(
    "20newsgroups/20news-bydate.tar.gz",
    "https://ndownloader.figshare.com/files/5975967",
    "sha256:8f1b2514ca22a5ade8fbb9cfa5727df95fa587f4c87b786e15c759fa66d95610",
)
SUBSETS = {
    "news_different": ("rec.sport.baseball", "sci.space", "alt.atheism"),
    "news_similar": ("rec.sport.baseball", "talk.politics.guns", "talk.politics.misc"),
    "news_same": ("comp.os.ms-windows.misc", "comp.windows.x", "comp.graphics"),
}
_STORY = re.compile(r'NEWID="(\d+)">.*?<TOPICS>(.*?)</TOPICS>.*?<TEXT[^>]*>(.*?)</TEXT>', re.DOTALL)
_FILLER = re.compile(r"<(DATELINE|AUTHOR)>.*?</\1>|<[^>]*>|Blah blah blah\.|&#\d+;", re.DOTALL)


def reuters(folder: Path) -> Texts:
    """The stories with exactly one topic, of the ten topics that are largest among those."""
    records = []
    for file in files_in(fetch(_REUTERS, folder)):
        for number, topics, text in (
            _STORY.findall(file.read().decode("latin-1")) if file.suffix == ".sgm" else ()
        ):
            labels = re.findall("<D>(.*?)</D>", topics)
            if len(labels) == 1:
                story = html.unescape(_FILLER.sub(" ", text)).strip()
                records.append(Record(number, re.sub(r"(?i)\s+reuter$", "", story), labels[0]))
    largest = dict(Counter(record.label for record in records).most_common(10))
    return Texts([record for record in records if record.label in largest], {"stem": True, "min_df": 2})


def newsgroups(folder: Path, groups: tuple[str, ...] | None = None) -> Texts:
    """The by-date training and test posts together, without their headers."""
    records = []
    for file in files_in(fetch(_NEWSGROUPS, folder)):
        *_, group, number = file.name.split("/")
        if groups is None or group in groups:
            records.append(
                Record(f"{group}/{number}", file.read().decode("latin-1").partition("\n\n")[2], group)
            )
    settings = {
        "tokenizer": "ascii",
        "stop_words": ENGLISH_STOP_WORDS,
        "min_df": 3 if groups else 5,
        "max_df": 0.5,
    }
    return Texts(records, settings, drop_empty=True)
