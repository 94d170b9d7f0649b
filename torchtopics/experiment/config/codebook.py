"""A model's ``seed_words`` and ``seed_texts``, from a codebook file or from a partly filled column."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from torchtopics.corpus import Corpus
from torchtopics.corpus.metadata.cells import as_text
from torchtopics.errors import InputError
from torchtopics.experiment.config.settings import Settings
from torchtopics.io.paths import files_in
from torchtopics.io.sheets import read_sheet
from torchtopics.models import TopicModel

_TEXT_COLUMN, _WORDS_COLUMN = re.compile("example|text|description|definition"), re.compile("word")

Entry = tuple[str, str, str]  # the model's argument, a topic's name, and a word or a text


def _in_file(path: str) -> Iterator[Entry]:
    """A row without a name continues the one above it, as under a spreadsheet's merged cell."""
    name, is_filled = "", dict[str, bool]()
    for row in (rows := read_sheet(files_in(Path(path).expanduser())[0], ["name"])):
        lists = {column: cell for column, cell in row.items() if _WORDS_COLUMN.search(column)}
        texts = [cell for column, cell in row.items() if _TEXT_COLUMN.search(column) and column not in lists]
        words = [word.strip() for cell in lists.values() for word in re.split("[,;\n]", cell)]
        texts, words = list(filter(None, texts)), list(filter(None, words))
        if not (name := row["name"] or name) and (texts or words):
            raise InputError(f"The first row of {path} has no name.")
        yield from (("seed_texts", name, text) for text in texts)
        yield from (("seed_words", name, word) for word in words)
        is_filled[name.casefold()] = is_filled.get(name.casefold(), False) or bool(texts or words or not name)
    if empty := [row["name"] for row in rows if not is_filled.get(row["name"].casefold(), True)]:
        raise InputError(
            f"{path} has nothing for {empty[0]!r} in a column called example, description or words. "
            f"Its columns are: {', '.join(rows[0])}."
        )


def _in_column(settings: Settings, corpus: Corpus) -> Iterator[Entry]:
    wanted, columns = str(settings.codebook_column), dict[str, Any](corpus.metadata.items())
    label_column = str(settings.dataset.get("label_column") or "label")
    if corpus.labels is not None:
        columns.setdefault(label_column, corpus.labels)
    column = next(
        (each for each in [wanted, *columns] if each in columns and each.lower() == wanted.lower()), None
    )
    if column is None or corpus.origin.texts is None:
        raise InputError(f"There is no column {wanted!r} beside the texts. There are: {', '.join(columns)}.")
    if columns[column] is corpus.labels and settings.task["name"] in ("clustering", "classification"):
        raise InputError(
            f"task={settings.task['name']} is scored on {wanted!r}, so that cannot steer the model."
        )
    for name, text in zip(map(as_text, columns[column]), corpus.origin.texts, strict=True):
        if name.strip() and as_text(text).strip():
            yield "seed_texts", name, as_text(text)


def _arguments(entries: Iterable[Entry]) -> dict[str, dict[str, list[str]]]:
    """Names that differ only in case or spaces are one, with its first spelling."""
    arguments, spellings = dict[str, dict[str, list[str]]](), dict[str, str]()
    for argument, name, value in entries:
        spelled = spellings.setdefault(" ".join(name.casefold().split()), name)
        arguments.setdefault(argument, {}).setdefault(spelled, []).append(value)
    return arguments


def apply_codebook(settings: Settings, corpus: Corpus, model: TopicModel) -> None:
    entries = [*_in_file(settings.codebook)] if settings.codebook else []
    if settings.codebook and not entries:
        raise InputError(f"{settings.codebook} has no rows of topics.")
    if settings.codebook_column is not None:
        if not (labelled := [*_in_column(settings, corpus)]):
            raise InputError(f"The column {settings.codebook_column!r} is empty.")
        entries += labelled
    arguments = _arguments(entries)
    if lacking := sorted(arguments.keys() - model.get_params().keys()):
        kind = "examples" if "seed_texts" in lacking else "seed words"
        raise InputError(f"model={settings.model['name']} takes no {kind}. Use model=lda or model=embedding.")
    model.set_params(**arguments)
