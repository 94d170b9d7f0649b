"""The names that topics go by until they are given others."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from torchtopics.corpus.text.languages import stemmer
from torchtopics.corpus.text.settings import TextSettings, spelled
from torchtopics.corpus.text.stop_lists import general_talk
from torchtopics.errors import InputError

N_CANDIDATES, _LONG_STEM = 10, 5
_N_PARTS, _LONG, _WORDLESS = 3, 4, "(no words)"  # a name of two parts is enough if it has four words


def _stemmer(settings: TextSettings | None) -> Callable[[str], str]:
    try:
        return stemmer(settings.language if settings else "english")
    except InputError:
        return str


def _are_one_word(first: str, second: str) -> bool:
    """Of two stems. A stemmer leaves "verify" and "verification" apart, and "stole" and "stolen"."""
    shorter, longer = sorted((first, second), key=len)
    is_long = len(shorter) >= _LONG_STEM and shorter.isalpha() and len(longer) <= len(shorter) + 2
    return first == second or (is_long and longer.isalpha() and longer.startswith(shorter))


class Namer:
    """``phrases`` are the corpus's collocations."""

    def __init__(self, settings: TextSettings | None, phrases: Sequence[Sequence[str]]) -> None:
        self._settings, self._stem = settings, _stemmer(settings)
        self._talk = general_talk(settings.languages if settings else ())
        self._phrases: dict[str, list[Sequence[str]]] = defaultdict(list)  # by term
        for phrase in phrases:
            for term in phrase[1:]:
                self._phrases[term].append(phrase)

    def _parts(self, terms: Sequence[str], partners: Sequence[str]) -> Iterator[str]:
        """A phrase in place of its word, and no second form of any word."""
        used, known = set[str](), {*terms, *partners}
        for term, word in zip(terms, spelled(terms, self._settings), strict=True):
            word = word.replace("_", " ") if self._settings and self._settings.known_phrases else word
            phrases = (each for each in self._phrases.get(term, ()) if known.issuperset(each[1:]))
            for part, *own in *phrases, [word]:
                stems = set(map(self._stem, own if own and " " not in part else part.split()))
                if not any(_are_one_word(stem, other) for stem in stems for other in used):
                    used |= stems
                    yield part
                    break

    def _name(self, terms: Sequence[str], partners: Sequence[str], extra: int = 0) -> str:
        parts = list(islice(self._parts(terms, partners), _N_PARTS + extra))
        subjects = [part for part in parts if part not in self._talk]
        if len(subjects) >= _N_PARTS - 1 and not extra:  # "mastercard, visa" needs no "get"
            parts = subjects
        is_long = len(" ".join(parts[: _N_PARTS - 1]).split()) >= _LONG
        return ", ".join(parts[: _N_PARTS - is_long + extra]) or _WORDLESS

    def names(self, relevant: Sequence[Sequence[str]], common: Sequence[Sequence[str]]) -> list[str]:
        """From each topic's most relevant and commonest terms. Namesakes get a further word."""
        topics = list(zip(relevant, common, strict=True))
        names = [self._name(*topic) for topic in topics]
        times = Counter(names)
        return [
            self._name(*topic, 1) if times[name] > 1 else name
            for name, topic in zip(names, topics, strict=True)
        ]
