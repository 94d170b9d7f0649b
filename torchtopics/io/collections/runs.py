"""TREC run files: ``query Q0 document rank score name``."""

import logging
import math
import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torchtopics.core.threads import ordered_map
from torchtopics.corpus.strings import STRING, string_array
from torchtopics.errors import InputError
from torchtopics.io.collections.qrels import id_matcher
from torchtopics.io.model_file import replacing
from torchtopics.io.paths import files_in

logger = logging.getLogger(__name__)

Run = dict[str, dict[str, float]]  # each query's documents and their scores
Ranking = tuple[np.ndarray, np.ndarray]  # the documents' positions and their scores, best first
_LINES = 2**15  # are formatted at a time


def _one_word(name: str) -> str:
    """As in a URL, so that ``unquote`` gives the name back."""
    if not name:
        raise InputError("A run file cannot hold a query or a document with an empty id.")
    return re.sub(r"\s|%(?=[0-9A-Fa-f]{2})", lambda match: quote(match[0]), name)


def strictly_falling(scores: np.ndarray) -> np.ndarray:
    """Each tied score one step of float32 below the last, so that any reader keeps our order."""
    bits = (scores.astype(np.float32) + np.float32(0)).view(np.int32).astype(np.int64)
    ordered, places = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits), np.arange(len(scores))
    ordered = np.minimum.accumulate(ordered + places) - places
    return np.where(ordered < 0, -ordered | 0x80000000, ordered).astype(np.uint32).view(np.float32)


def write_run(
    path: str | os.PathLike[str],
    rankings: Mapping[str, Ranking],
    ids: Sequence[str],
    name: str = "torchtopics",
) -> None:
    """A space in an id becomes %20."""
    sizes = np.array([len(docs) for docs, _ in rankings.values()], np.int64)
    docs = np.concatenate([np.zeros(0, np.int64), *(docs for docs, _ in rankings.values())])
    scores = np.concatenate(
        [np.zeros(0, np.float32), *(strictly_falling(own) for _, own in rankings.values())]
    )
    used = np.flatnonzero(np.bincount(docs, minlength=len(ids)))
    starts = string_array([f"{_one_word(query)} Q0 " for query in rankings])
    words = string_array([_one_word(ids[doc]) for doc in used.tolist()])
    ranks = string_array([f" {rank} " for rank in range(1, sizes.max(initial=0) + 1)])
    queries, places = np.repeat(np.arange(len(sizes)), sizes), np.zeros(len(ids), np.int64)
    places[used] = np.arange(len(used))
    depths = np.arange(len(docs)) - (sizes.cumsum() - sizes)[queries]

    def lines(rows: slice) -> pa.Buffer:
        cells = starts.take(queries[rows]), words.take(places[docs[rows]]), ranks.take(depths[rows])
        end, between = string_array([f" {name}\n", ""])
        joined = pc.binary_join_element_wise(*cells, pa.array(scores[rows]).cast(STRING), end, between)
        return joined.buffers()[2][: pc.sum(pc.binary_length(joined)).as_py()]

    with replacing(Path(path).expanduser()) as temporary, temporary.open("wb") as out:
        out.writelines(ordered_map(lines, (slice(at, at + _LINES) for at in range(0, len(docs), _LINES))))


def _score(cells: list[str]) -> float:
    """NaN unless the line is a run's."""
    try:
        return float(cells[4]) if len(cells) in (5, 6) and float(cells[3]).is_integer() else math.nan
    except ValueError:
        return math.nan


def _lines_of_run(path: Path) -> Run:
    run: Run = {}
    file = files_in(path)[0]
    for number, line in enumerate(file.lines(), 1):
        cells = line.split() if len(line.split()) >= 5 else re.split(r"\s*[,;]\s*", line.strip())
        is_heading = not run and number <= 5 and not re.search(r"[\s,;]-?[\d.]+[\s,;]", line)
        if not any(cells) or line.startswith("#") or is_heading:
            continue
        if math.isnan(score := _score(cells)):
            raise InputError(
                f"Line {number} of {file.name} is not 'query Q0 document rank score name': "
                f"{line.strip()!r:.80}."
            )
        if cells[2] in (scores := run.setdefault(cells[0], {})):
            raise InputError(
                f"Line {number} of {file.name} repeats document {cells[2]} for query {cells[0]}."
            )
        scores[cells[2]] = score
    return run


def _by_spelling(names: Collection[str]) -> dict[str, str]:
    """Another program writes an id such as a%20b as it is."""
    return {name: name for name in names} | {_one_word(name): name for name in names}


def read_run(path: str | os.PathLike[str], queries: Collection[str], doc_ids: Sequence[str]) -> Run:
    """The judged ``queries``' results, under the collection's own ids."""
    given = _lines_of_run(Path(path).expanduser())
    own_query, own_doc = map(_by_spelling, (queries, doc_ids))
    find_query, find_doc = id_matcher(own_query), id_matcher(own_doc)
    asked = {own_query[found]: scores for query, scores in given.items() if (found := find_query(query))}
    if not asked:
        raise InputError(f"{path} has no result for any judged query, such as {next(iter(queries))!r}.")
    if len(asked) < len(queries):
        logger.warning(
            f"{path} has no result for {len(queries) - len(asked):,} of {len(queries):,} judged queries, "
            f"which score 0. The first is {next(query for query in queries if query not in asked)!r}."
        )
    docs = {doc: own_doc.get(find_doc(doc) or "") for doc in set().union(*asked.values())}
    if unknown := sorted(doc for doc, own in docs.items() if own is None):
        problem = f"{len(unknown):,} documents of {path}, such as {unknown[0]!r}, are not in the collection"
        if len(unknown) == len(docs):
            raise InputError(f"All {problem}, whose ids are like {doc_ids[0]!r}.")
        logger.warning(f"{problem}.")
    return {
        query: {docs[doc] or doc: score for doc, score in scores.items()} for query, scores in asked.items()
    }
