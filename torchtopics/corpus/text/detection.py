"""Which languages texts are in, by their scripts and by the function words that would fill their topics."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cache

from torchtopics.corpus.text.stop_lists import function_words, listed_languages
from torchtopics.corpus.text.tokenizer import fold, is_word, split_words

logger = logging.getLogger(__name__)

# A text is in the first of these whose letters make such a share of its own. Japanese has Chinese ones too.
_SCRIPTS = {
    "japanese": ("\u3041-\u30ff", 0.1),
    "korean": ("\uac00-\ud7a3", 0.25),
    "chinese": ("\u4e00-\u9fff", 0.25),
    "thai": ("\u0e01-\u0e5b", 0.5),
    "lao": ("\u0e81-\u0edf", 0.5),
    "khmer": ("\u1780-\u17dd", 0.5),
    "burmese": ("\u1000-\u109f", 0.5),
}
_USUAL_SHARE = 0.3  # of a language's function words; with more, no other language is tried
# Texts are plainly in another language if so many different words of its list make this share of their words,
_FEWEST_TELLING, _TELLING_SHARE = 4, 0.12
_TIMES_THE_OWN = 2  # and so many times the share of those that only the present language has.
_LEAST_SHARE, _FEWEST_TEXTS = 0.03, 3  # of the texts, for a further language
_USUAL_WORD = 0.2  # the share of a language's texts that have one of its commonest words

Words = Counter[str]


@cache
def _folded_list(language: str) -> frozenset[str]:
    return frozenset(fold(word, language) for word in function_words(language))


@cache
def _languages_of_words() -> dict[str, list[str]]:
    found = defaultdict(list)
    for language in listed_languages():
        for word in _folded_list(language):
            found[word].append(language)
    return dict(found)


def _by_script(text: str) -> str | None:
    if text.isascii():
        return None
    n_letters = max(sum(map(str.isalpha, text)), 1)
    shares = {
        name: len(re.findall(f"[{letters}]", text)) / n_letters for name, (letters, _) in _SCRIPTS.items()
    }
    return next((name for name, (_, least) in _SCRIPTS.items() if shares[name] >= least), None)


def _other_than(language: str, words: Words, fewest: int = _FEWEST_TELLING) -> str | None:
    """The language that these words are plainly in, if it is not this one."""
    own = words.keys() & _folded_list(language)
    if sum(map(words.__getitem__, own)) > _USUAL_SHARE * words.total():
        return None
    known, met = _languages_of_words(), defaultdict(list)
    for word in sorted((words.keys() & known.keys()) - own):
        for other in known[word]:
            met[other].append(word)
    counts = {
        other: sum(map(words.__getitem__, each)) for other, each in met.items() if other not in _SCRIPTS
    }
    if (
        best := max(filter(counts.__contains__, listed_languages()), key=counts.__getitem__, default=None)
    ) is None:
        return None
    only_own = sum(words[word] for word in own - _folded_list(best))
    is_plain = counts[best] > max(_TELLING_SHARE * words.total(), _TIMES_THE_OWN * only_own)
    return best if is_plain and len(met[best]) >= fewest else None


def _pooled(texts: Sequence[Words]) -> Words:
    whole = Words()
    for words in texts:
        whole.update(words)
    return whole


def _has_usual_words(language: str, texts: Sequence[Words]) -> bool:
    """A language's commonest words are in many of its texts. Words that match its list by chance are not."""
    frequency = Counter(word for words in texts for word in words.keys() & _folded_list(language))
    return sum(n >= max(_FEWEST_TEXTS, _USUAL_WORD * len(texts)) for n in frequency.values()) >= 2


def words_by_language(sample: Sequence[str]) -> dict[str, Words]:
    """The language of most texts comes first. It is English if none is plain."""
    groups: dict[str, list[Words]] = defaultdict(list)
    for text in sample:
        groups[_by_script(text) or ""].append(Counter(filter(is_word, split_words(text))))
    if spaced := groups.pop("", []):
        main = _other_than("english", _pooled(spaced)) or "english"
        for words in spaced:
            groups[_other_than(main, words, fewest=2) or main].append(words)
        # Single texts are easily misjudged, so a further language must be plain in its texts together.
        for name in [name for name in groups if name != main and name not in _SCRIPTS]:
            if _other_than(main, _pooled(groups[name])) != name or not _has_usual_words(name, groups[name]):
                groups[main] += groups.pop(name)
    first, *others = sorted(groups, key=lambda name: -len(groups[name])) or ["english"]
    others = [name for name in others if len(groups[name]) >= max(_LEAST_SHARE * len(sample), _FEWEST_TEXTS)]
    return {name: _pooled(groups[name]) for name in (first, *others)}


def subjects_among_stop_words(found: dict[str, Words]) -> set[str]:
    """Such as "war", which is a function word in German, if the English texts use it more."""
    subjects = set()
    for name, words in found.items():
        for other in found.keys() - {name}:
            subjects |= {
                word
                for word in (words.keys() & _folded_list(other)) - _folded_list(name)
                if words[word] >= max(_FEWEST_TEXTS, found[other][word])
            }
    return subjects


def warn_of_language(sample: Sequence[str], languages: Sequence[str], stopped: Collection[str]) -> None:
    """If the texts have another, whose function words are not stopped."""
    for number, (name, words) in enumerate(words_by_language(sample).items() if stopped else ()):
        left = Counter({word: words[word] for word in words.keys() & _folded_list(name) - set(stopped)})
        if (
            name not in languages
            and len(left) >= _FEWEST_TELLING
            and left.total() > _TELLING_SHARE * words.total()
        ):
            commonest = sorted(left, key=lambda word: (-left[word], word))[:3]
            setting = f"[{','.join([*languages, name])}]" if number else name
            logger.warning(
                f"{'Some of the' if number else 'The'} texts seem to be in {name.title()}, but "
                f"language={','.join(languages)}, so words such as {', '.join(commonest)} will fill the "
                f"topics. Set language={setting}."
            )
