"""Exports that hold many articles in no fixed form. They are refused by name, with advice."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

from torchtopics.errors import InputError

# By lines that they have anywhere.
_EXPORTS = {
    r"(?:Do[ck]ument \d+ (?:of|von) \d+|\d+ of \d+ DOCUMENTS?|End of Document)$|LOAD-DATE: |Load-Date:": (
        "a Nexis export. Download each article as its own file, or the results as a spreadsheet"
    ),
    r"RT \w.*\n(?:[A-Z][A-Z0-9] .*\n){0,3}(?:SR|A1|T1) ": "a RefWorks export. Export the records as RIS",
    r"Document [A-Z0-9]{8,10}\d{8}[a-z0-9]{9}$": "a Factiva export. Save each article as its own file",
    r"ProQuest document ID: ": "a ProQuest export. Export the records as RIS or a spreadsheet",
    r"EXPORT DATE: ?\d": "a Scopus export. Export the records as RIS or CSV",
    r"PMID: \d+(?: \[.*)?$": "a PubMed export of abstracts. Save the records in the format PubMed",
}
_SEARCHED_LINES, _LONGEST_MARK = 5000, 80


def refuse_exports(lines: Iterable[str], name: str, fewest: int, otherwise: str) -> None:
    """If some mark of an export comes at least ``fewest`` times. ``otherwise`` says how to read it anyway."""
    starts = (line[: 10 * _LONGEST_MARK].strip()[:_LONGEST_MARK] for line in islice(lines, _SEARCHED_LINES))
    text = "".join(f"{start}\n" for start in starts if start)
    for pattern, about in _EXPORTS.items():
        marks = Counter(re.sub(r"\d", "", each)[:3] for each in re.findall(f"(?m)^(?:{pattern})", text))
        if max(marks.values(), default=0) >= fewest:
            raise InputError(f"{name} is {about}. To read it {otherwise}.")
