"""A folder or an archive with a file for each document. Subfolders are labels."""

import logging
import re
from collections.abc import Iterator
from heapq import nlargest
from itertools import takewhile
from pathlib import PurePosixPath

from torchtopics.errors import InputError
from torchtopics.io import office
from torchtopics.io.exports import refuse_exports
from torchtopics.io.files import File, NotText, Unreadable, warn_of_encoding
from torchtopics.io.options import ReadOptions
from torchtopics.io.records import Record

logger = logging.getLogger(__name__)

_SEARCHED_FILES = 20  # for exports of many articles
_EXTRA = re.compile(
    r"(?i)(?:^|/)(?:_[^/=]*(?:/|$)|(?:(?:readme|licen[cs]e|changelog|citation)(?:\.[^/]*)?"
    r"|(?:dataset_(?:infos?|dict)|state)\.json|[^/]*\.crc)$)"
)


def is_extra(file: File) -> bool:
    """What lies beside data without being any: a README, an empty file, or a program's notes."""
    return not file.size or bool(_EXTRA.search(file.name))


def read_folder(files: list[File], options: ReadOptions) -> Iterator[Record]:
    paths = [PurePosixPath(file.name) for file in files]
    # Folders that hold every document, such as an archive's own, are no labels.
    homes = [path.parent.parts for file, path in zip(files, paths, strict=True) if not is_extra(file)]
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*homes, strict=False))))
    if options.as_before_7:
        shared = len({path.parts[0] for path in paths}) == 1
    largest = {file.name for file in nlargest(_SEARCHED_FILES, files, key=lambda file: file.size)}
    skipped, assumed, scans = [], [], []
    for file, path in zip(files, paths, strict=True):
        try:
            if file.suffix in office.SUFFIXES:
                whole = office.office_text(file, options.as_before_7)
                scans += [file.name] * (not whole.strip())
            else:
                text = file.text(options.encoding, as_before_7=options.as_before_7)
                whole = "".join(text)
                assumed += [text] * bool(text.guess)
        except NotText as error:
            skipped.append(f"{file.name} is {error.kind}")
            continue
        except Unreadable as error:
            skipped.append(str(error).rstrip("."))
            continue
        if file.name in largest and not options.format:  # one article of an export has its marks once
            refuse_exports(whole.splitlines(), file.name, 2, "as one document, set format=folder")
        folders = path.parts[shared:-1]
        yield Record(file.name, whole, folders[0] if folders else None)
    warn_of_encoding(assumed)
    if scans:
        logger.warning(
            f"{len(scans):,} file(s) hold no text, and are empty documents; the first is {scans[0]}. "
            "A scan needs text recognition (OCR) first."
        )
    if skipped:
        message = (
            f"{len(skipped):,} file(s) are not text: {'; '.join(skipped[:3])}. "
            "Save them as plain text, .docx or PDF."
        )
        if len(skipped) == len(files):
            raise InputError(message)
        logger.warning(f"{message} They are left out.")
