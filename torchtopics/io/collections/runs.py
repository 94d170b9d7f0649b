"""TREC run files: ``query Q0 document rank score name``."""

import logging
import math
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from urllib.parse import quote

from torchtopics.errors import InputError
from torchtopics.io.collections.qrels import id_matcher
from torchtopics.io.model_file import replacing
from torchtopics.io.paths import files_in

logger = logging.getLogger(__name__)

Run = dict[str, dict[str, float]]  # each query's documents and their scores


def _one_word(name: str) -> str:
    """As in a URL, so that ``unquote`` gives the name back."""
    return re.sub(r"\s|%(?=[0-9A-Fa-f]{2})", lambda match: quote(match[0]), name)


def write_run(path: str | os.PathLike[str], run: Run, name: str = "torchtopics") -> None:
    """Each query's documents are in order. A space in an id becomes %20."""
    words = {doc: _one_word(doc) for doc in set().union(*run.values())}
    depth = max(map(len, run.values()), default=0)
    forms = [f"%s {place} %.9g {name.replace('%', '%%')}\n" for place in range(1, depth + 1)]
    with replacing(Path(path).expanduser()) as temporary, temporary.open("w", encoding="utf-8") as out:
        for query, scores in run.items():  # one formatting for a query is quicker than one for each line
            cells: list[str | float] = [0.0] * (2 * len(scores))
            cells[::2], cells[1::2] = map(words.__getitem__, scores), scores.values()
            start = f"{_one_word(query)} Q0 ".replace("%", "%%")
            out.write(start.join(["", *forms[: len(scores)]]) % tuple(cells))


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
