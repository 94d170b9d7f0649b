"""Topics' names from a topics.csv that the user has edited."""

import re
from pathlib import Path
from typing import NamedTuple

from torchtopics.errors import InputError
from torchtopics.io.paths import files_in
from torchtopics.io.sheets import inert, read_sheet
from torchtopics.models import TopicModel
from torchtopics.taxonomy.topics import taxonomy_of

_WORDS_COMPARED = 10


class _Row(NamedTuple):
    name: str
    words: set[str]  # empty if the file does not say
    theme: str
    theme_name: str


def _unguarded(cell: str) -> str:
    """Without the apostrophe that we put before what looks like a formula."""
    return cell[1:] if inert(cell[1:]) == cell else cell


class NamesFile:
    def __init__(self, path: str) -> None:
        self._path, self._rows = path, dict[int, _Row]()
        given = Path(path).expanduser()
        for row in read_sheet(
            files_in(given / "topics.csv" if given.is_dir() else given)[0], ["topic", "name"]
        ):
            if not row["topic"] and not row["name"]:
                continue
            if not (number := re.fullmatch(r"(\d{1,9})(?:[.,]0+)?", row["topic"])):
                raise InputError(
                    f"{path} has {row['topic']!r} for the topic {row['name']!r}, not its number."
                )
            if int(number[1]) in self._rows:
                raise InputError(f"{path} has two rows for topic {number[1]}.")
            words = _unguarded(row.get("top_words", "")).split()
            self._rows[int(number[1])] = _Row(
                _unguarded(row["name"]),
                set(words),
                row.get("theme", ""),
                _unguarded(row.get("theme_name", "")),
            )
        if not self._rows:
            raise InputError(f"{path} has no rows of topics.")

    def _why_not_of(self, model: TopicModel) -> str | None:
        top_words = model.readable_words(_WORDS_COMPARED)
        for topic, row in self._rows.items():
            if topic >= len(top_words):
                return f"{self._path} names topic {topic}, and the model's last is {len(top_words) - 1}."
            own = set(" ".join(top_words[topic]).split())
            if row.words and 2 * len(own & row.words) <= len(own):
                return (
                    f"{self._path} is of another model: here, topic {topic} is {' '.join(top_words[topic])}."
                )
        return None

    def _distinct(self, given: dict[int, str], current: list[str], kind: str) -> dict[int, str]:
        """Tables and plots could not tell two of one name apart."""
        names = [given.get(number, name).casefold() for number, name in enumerate(current)]
        for number, name in given.items():
            if name and len(alike := [str(k) for k, own in enumerate(names) if own == names[number]]) > 1:
                raise InputError(
                    f"{self._path} gives {kind} {' and '.join(alike)} one name, {name!r}. Give each its own. "
                    "To make them one, use model.merge_topics in Python."
                )
        return given

    def _changed(self, current: list[str], kind: str) -> dict[int, str]:
        given = {number: row.name for number, row in self._rows.items() if row.name != current[number]}
        return self._distinct(given, current, kind)

    def apply(self, model: TopicModel) -> None:
        """Refused if the file's words are neither the topics' nor, as after level=themes, the themes'."""
        if not (reason := self._why_not_of(model)):
            self._name_themes(model)
            model.name_topics(self._changed(model.topic_names_, "topics"))
        elif taxonomy_of(model).has_tree and not self._why_not_of(model.themes()):
            model.set_themes(names=self._changed(model.theme_names_, "themes"))
        else:
            raise InputError(reason)

    def _name_themes(self, model: TopicModel) -> None:
        """A theme's name may be changed in any of its rows."""
        if not taxonomy_of(model).has_tree:
            return
        themes, current, given = model.topic_themes_, model.theme_names_, dict[int, str]()
        for topic, row in self._rows.items():
            theme = int(themes[topic])
            if row.theme and re.sub(r"[.,]0+$", "", row.theme) != str(theme):
                raise InputError(
                    f"{self._path} puts topic {topic} in theme {row.theme}, and the model has it in {theme}. "
                    "Topics cannot be moved between themes; n_themes sets how many there are."
                )
            if (
                row.theme_name not in ("", current[theme])
                and given.setdefault(theme, row.theme_name) != row.theme_name
            ):
                raise InputError(
                    f"{self._path} calls theme {theme} both {given[theme]!r} and {row.theme_name!r}."
                )
        if given:
            model.set_themes(names=self._distinct(given, current, "themes"))
