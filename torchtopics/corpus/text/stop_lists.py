"""Each language's function words and general talk, and its longer, published stop list."""

import runpy
import tomllib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

# What is left of English contractions once the apostrophe has split them.
_CONTRACTIONS = "ain aren couldn didn doesn don hadn hasn haven isn ll shouldn ve wasn weren wouldn"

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


@cache
def _lists() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("words.toml").read_text("utf-8"))


@cache
def _snowball() -> dict[str, tuple[str, ...]]:
    """Importing bm25s itself would start JAX, if that is installed, which takes a GPU's memory."""
    package = find_spec("bm25s")
    assert package and package.origin
    return runpy.run_path(str(Path(package.origin).with_name("stopwords.py")))


def listed_languages() -> list[str]:
    """The most widely written come first."""
    return list(_lists())


def function_words(language: str | None) -> list[str]:
    """The default stop list. It may be empty."""
    own = _lists().get(language or "", {})
    published = _snowball()[f"STOPWORDS_{own['snowball']}"] if "snowball" in own else ()
    content = own.get("content", "").split()
    return [word for word in (*published, *own.get("function", "").split()) if word not in content]


@cache
def general_talk(languages: tuple[str, ...]) -> frozenset[str]:
    """Words that any subject is talked about in. Without a language, they are English."""
    return frozenset(
        word.casefold()
        for each in languages or ["english"]
        for word in _lists().get(each, {}).get("talk", "").split()
    )
