"""Each language's stop words: the published lists, mended, and a list of English function words."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from torchtopics.corpus.text.languages import LANGUAGES
from torchtopics.corpus.text.tokenizer import fold, is_word, split_words

logger = logging.getLogger(__name__)

_USUAL_SHARE = 0.3  # of stop words; with more, no other language is tried
# Texts are plainly in another language if so many different words of its list make this share of their words,
_FEWEST_TELLING, _TELLING_SHARE = 4, 0.12
_TIMES_THE_OWN = 2  # and so many times the share of those that only the corpus's own list has.

# What is left of English contractions once the apostrophe has split them.
_CONTRACTIONS = "ain aren couldn didn doesn don hadn hasn haven isn ll shouldn ve wasn weren wouldn"
_ENGLISH_FUNCTION_WORDS = """
    an the this that these those each every either neither some any no all both few many much more most
    less least several such other others another own same enough
    me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself she
    her hers herself it its itself they them their theirs themselves one ones oneself
    who whom whose which what whoever whichever whatever anybody anyone anything everybody everyone
    everything nobody none nothing somebody someone something
    about above across after against along amid among amongst around as at before behind below beneath
    beside besides between beyond by despite down during except for from in inside into like near of off
    on onto out outside over per since than through throughout till to toward towards under underneath
    unlike until up upon versus via with within without
    and or nor but so yet if unless whether because although though while whilst whereas when whenever
    where wherever why how however therefore thus hence moreover furthermore nevertheless nonetheless
    otherwise whereby wherein thereby therein thereof herein
    am is are was were be been being have has had having do does did doing done can cannot could may
    might must ought shall should will would re mustn needn shan
    not never ever always often sometimes already again also just only even still too very quite rather
    almost here there then now once else anywhere everywhere nowhere somewhere perhaps indeed instead etc
"""

# The `stop-words` package stores these lists in the wrong code page.
_WRONG_LETTERS = {"turkish": str.maketrans("ýþð", "ışğ"), "hungarian": str.maketrans("õû", "őű")}
_WRONG_ENTRIES = {
    "turkish": {"INSERmi": "mi", "onlari": "onları"},
    "polish": {
        "duå¼o": "dużo", "jä…": "ją", "jeå›li": "jeśli", "jeå¼eli": "jeżeli",
        "juå¼": "już", "kaå¼dy": "każdy",
    },
    "czech": {"chut'": "chuť", "ted'": "teď"},
    "persian": {"کما\x7fاینکه": "کمااینکه"},
}  # fmt: skip
# Its Romanian has no diacritics, its Greek is ancient, and its Italian has some accents as quotation marks.
_MISSING = {
    "romanian": """
        și şi în să că dacă după până fără către între într încă însă îi îl îmi își îţi îți când cât câte
        câțiva câteva decât atât așa aşa această aceeași același acești aceștia alții altă mă vă ți său săi
        totuși toți toată niște niciodată înainte încât întrucât noștri două
    """,
    "greek": """
        το τα τη την της τις του των τον τους οι ένα ένας μια μία ενός μιας και κι να θα δεν δε μη μην με
        σε για από προς κατά μετά παρά χωρίς ως έως στο στη στην στον στα στις στους στων που πού πως πώς
        ότι αν όταν ενώ αλλά όμως ούτε είτε είναι ήταν είμαι έχει έχουν είχε αυτό αυτή αυτός αυτά αυτές
        αυτοί αυτού αυτών εγώ εσύ εμείς εσείς μου σου μας σας οποίο οποία οποίος οποίοι οποίες τι πιο πολύ
    """,
    "italian": "così già giù più",
    "arabic": "إلى أنا نحن أنت هم تلك هؤلاء هل ليس لقد إذ أم بل",
}


def published_list(language: str | None) -> list[str]:
    """Mended, and without entries of several words, whose parts alone can carry meaning. It may be empty."""
    if language == "english":
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        return [*ENGLISH_STOP_WORDS, *_CONTRACTIONS.split()]
    import stop_words

    name = language or ""
    published = stop_words.safe_get_stop_words(name) if name else []
    entries = [part for entry in published for part in entry.split("\t") if " " not in part]
    corrections, letters = _WRONG_ENTRIES.get(name, {}), _WRONG_LETTERS.get(name, {})
    mended = [corrections.get(entry, entry).translate(letters) for entry in entries]
    return mended + _MISSING.get(name, "").split()


def function_words(language: str | None) -> list[str]:
    """For a language other than English, its published list."""
    if language != "english":
        return published_list(language)
    return f"{_ENGLISH_FUNCTION_WORDS} {_CONTRACTIONS}".split()


@cache
def _folded_list(language: str) -> frozenset[str]:
    return frozenset(fold(word, language) for word in function_words(language))


class OtherLanguage(NamedTuple):
    name: str
    commonest: list[str]  # of its function words, in these texts


def other_language(sample: Sequence[str], language: str, stopped: Collection[str]) -> OtherLanguage | None:
    """The one that the texts are plainly in, by the function words that would otherwise fill the topics."""
    words = Counter(word for text in sample for word in split_words(text) if is_word(word))
    own = words.keys() & {*stopped, *_folded_list(language)}
    if sum(words[word] for word in own) > _USUAL_SHARE * words.total():
        return None
    met = {other: (words.keys() & _folded_list(other)) - own for other in LANGUAGES}
    counts = {other: sum(words[word] for word in each) for other, each in met.items()}
    best = max(counts, key=counts.__getitem__)
    only_own = sum(words[word] for word in own - _folded_list(best))
    is_plain = counts[best] > max(_TELLING_SHARE * words.total(), _TIMES_THE_OWN * only_own)
    if not is_plain or len(met[best]) < _FEWEST_TELLING:
        return None
    return OtherLanguage(best, sorted(met[best], key=lambda word: (-words[word], word))[:3])


def warn_of_language(sample: Sequence[str], language: str, stopped: Collection[str]) -> None:
    if stopped and (other := other_language(sample, language, stopped)):
        logger.warning(
            f"The texts seem to be in {other.name.title()}, but language={language}, so words such as "
            f"{', '.join(other.commonest)} will fill the topics. Set language={other.name}."
        )
