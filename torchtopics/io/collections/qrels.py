"""Relevance judgments, and matching their ids with those of the queries and documents."""

import csv
import logging
import re
from collections.abc import Callable, Iterable, Sequence

from torchtopics.corpus.text.tokenizer import fold
from torchtopics.errors import InputError

logger = logging.getLogger(__name__)

Qrels = dict[str, dict[str, int]]
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?")
_FOUR_COLUMNS = re.compile(r"[^\s,;|]+\s+(?:Q?0\s+\S+\s+-?[\d.]+|\S+\s+0\s+0[.0]*)")
Rows = list[tuple[int, list[str]]]  # each with its line's number


def _split(lines: list[str], separator: str | None) -> Rows:
    def cells(line: str) -> list[str]:
        quoted = separator and '"' in line
        parts = (
            next(csv.reader([line], delimiter=str(separator), skipinitialspace=True))
            if quoted
            else line.split(separator)
        )
        return [cell.strip().strip('"') for cell in parts if cell.strip()]

    rows = ((number, cells(line.strip())) for number, line in enumerate(lines, 1))
    return [(number, row) for number, row in rows if row and not row[0].startswith("#")]


def _separator(lines: list[str]) -> str | None:
    """One for the whole file; None for white space, which TREC's and CACM's four columns always mean."""
    last = [line.strip() for line in lines[-100:] if line.strip() and not line.lstrip().startswith("#")]
    if all(_FOUR_COLUMNS.fullmatch(line) for line in last[len(last) // 2 :]):
        return None
    return next((each for each in "\t;,|" if 2 * sum(each in line for line in last) > len(last)), None)


def _named_columns(header: list[str]) -> list[int] | None:
    patterns = r"q(uery|id)|topic", r"doc|corpus|pid|did", r"score|rel|grade|label|judg"
    found = [
        [i for i, cell in enumerate(header) if re.match(pattern, cell, re.IGNORECASE)] for pattern in patterns
    ]
    return (
        [each[0] for each in found if each]
        if found[0] and found[1] and not re.search(r"\d", "".join(header))
        else None
    )


def read_qrels(lines: Iterable[str], name: str) -> Qrels:
    """Any of these, by content; a header row may give another order.

    ``query 0 document grade`` (TREC), ``query document grade`` (BEIR), ``query document 0 0`` (CACM)
    and ``query document``. Grades of -1 and 1 to 4 in three columns are Cranfield's, where 1 is best.
    """
    lines = list(lines)
    rows = _split(lines, _separator(lines))
    columns = None
    for index, (_, cells) in enumerate(rows[:10]):
        if columns := _named_columns(cells):
            rows = rows[index + 1 :]
            break
    if not rows:
        raise InputError(f"{name} holds no judgments.")
    width = len(rows[-1][1])
    for number, cells in rows:
        if (
            len(cells) != width
            or not width >= 2
            or (not columns and width > 4)
            or max(columns or [0]) >= width
        ):
            raise InputError(
                f"Line {number} of {name} is not a judgment such as 'query 0 document 1': "
                f"{' '.join(cells)!r:.80}."
            )
    headed = columns is not None
    if columns is None:
        all_zero = [
            all(_NUMBER.fullmatch(cells[i]) and not float(cells[i]) for _, cells in rows)
            for i in range(width)
        ]
        columns = [0, 1] if width == 2 or all_zero[1:] == [False, True, True] else [0, width - 2, width - 1]
    qrels: Qrels = {}
    conflicts = []
    for number, cells in rows:
        query, doc, grade, *_ = *(cells[i] for i in columns), "1"
        if not _NUMBER.fullmatch(grade) or not float(grade).is_integer() or abs(float(grade)) > 1000:
            raise InputError(
                f"Line {number} of {name} has the grade {grade!r}, which is not a whole number up to 1000."
            )
        judged = qrels.setdefault(query, {})
        if judged.setdefault(doc, int(float(grade))) != int(float(grade)):
            conflicts.append(f"query {query} and document {doc}, at line {number}")
            judged[doc] = max(judged[doc], int(float(grade)))
    if conflicts:
        logger.warning(
            f"In {name}, {len(conflicts):,} pair(s) have two grades, and get the higher. "
            f"The first is {conflicts[0]}."
        )
    grades = {grade for judged in qrels.values() for grade in judged.values()}
    if width == 3 and not headed and {-1, 4} <= grades <= {-1, 1, 2, 3, 4}:
        logger.info(f"{name} has Cranfield's grades, so 1 is read as the most relevant.")
        qrels = {
            q: {doc: 5 - grade if grade > 0 else 0 for doc, grade in judged.items()}
            for q, judged in qrels.items()
        }
    return qrels


def id_matcher(known: Iterable[str]) -> Callable[[str], str | None]:
    """Finds an id as typed or, failing that, as a spreadsheet may have changed it: 007, 7 or 7.0."""

    def plain(name: str) -> str:
        return fold(name).lstrip("0").removesuffix(".0")

    exact = set(known)
    loose = {plain(name): name for name in sorted(exact)}
    return lambda name: name if name in exact else loose.get(plain(name))


def match_judgments(
    queries: dict[str, str], qrels: Qrels, doc_ids: Sequence[str]
) -> tuple[dict[str, str], Qrels]:
    """The judged queries and their judgments, with the documents under the corpus's own ids."""
    find_query, find_doc = id_matcher(queries), id_matcher(doc_ids)
    by_position = [str(number) for number in range(1, len(queries) + 1)]
    if set(qrels) == set(by_position) and not all(map(find_query, qrels)):
        logger.info("The judgments number the queries by position, as Cranfield's do.")
        queries = dict(zip(by_position, queries.values(), strict=True))
        find_query = id_matcher(queries)
    texts = {query: queries[found] for query in qrels if (found := find_query(query)) is not None}
    if not texts:
        raise InputError(
            f"No judged query (such as {next(iter(qrels), '')!r}) is among the queries (such as "
            f"{next(iter(queries), '')!r})."
        )
    if len(texts) < len(qrels):
        logger.warning(f"{len(qrels) - len(texts):,} judged queries have no text, and are left out.")
    matched = {
        query: {find_doc(doc) or doc: max(grade, 0) for doc, grade in qrels[query].items()} for query in texts
    }
    relevant = [doc for judged in matched.values() for doc, grade in judged.items() if grade > 0]
    if not relevant:
        raise InputError("The judgments mark no document as relevant.")
    n_missing = sum(find_doc(doc) is None for doc in relevant)
    if n_missing == len(relevant):
        raise InputError(
            f"No relevant document (such as {relevant[0]!r}) is among the documents (such as "
            f"{doc_ids[0]!r}). Check id_column."
        )
    if n_missing:
        logger.warning(
            f"{n_missing:,} of {len(relevant):,} relevant documents are not in the corpus, "
            "and count as missed."
        )
    return texts, matched


def unjudged_queries(queries: dict[str, str], judged: dict[str, str]) -> dict[str, str]:
    """Those that ``match_judgments`` did not return."""
    if len(judged) == len(queries):  # perhaps under other ids
        return {}
    found = set(map(id_matcher(queries), judged))
    return {query: text for query, text in queries.items() if query not in found}
