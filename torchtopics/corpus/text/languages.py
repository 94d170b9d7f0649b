"""The names of languages, and their stemmers."""

from collections.abc import Callable, Sequence

from torchtopics.errors import InputError

_CODES = {
    "ar": "arabic", "bg": "bulgarian", "ca": "catalan", "cs": "czech", "da": "danish", "de": "german",
    "el": "greek", "en": "english", "es": "spanish", "et": "estonian", "eu": "basque", "fa": "persian",
    "fi": "finnish", "fr": "french", "ga": "irish", "gu": "gujarati", "he": "hebrew", "hi": "hindi",
    "hu": "hungarian", "hy": "armenian", "id": "indonesian", "it": "italian", "ja": "japanese",
    "ko": "korean", "lt": "lithuanian", "ms": "malaysian", "nb": "norwegian", "ne": "nepali",
    "nl": "dutch", "no": "norwegian", "pl": "polish", "pt": "portuguese", "ro": "romanian",
    "ru": "russian", "sk": "slovak", "sr": "serbian", "sv": "swedish", "ta": "tamil", "th": "thai",
    "tr": "turkish", "uk": "ukrainian", "vi": "vietnamese", "zh": "chinese",
    "km": "khmer", "lo": "lao", "my": "burmese",
}  # fmt: skip
LANGUAGES = sorted(set(_CODES.values()))
Language = str | Sequence[str] | None


def language_name(language: Language) -> str | None:
    """The English name for a name or an ISO 639-1 code, in any letter case."""
    name = str(language).strip().lower()
    if name == "none":
        return None
    name = _CODES.get(name.replace("_", "-").partition("-")[0], name)
    if name not in LANGUAGES:
        raise InputError(f"language={language} is not known. Use none, or one of: {', '.join(LANGUAGES)}.")
    return name


def language_code(language: str) -> str:
    return next(code for code, name in _CODES.items() if name == language)


def has_stemmer(language: str | None) -> bool:
    import Stemmer

    return language in Stemmer.algorithms()


def stemmer(language: str | None) -> Callable[[str], str]:
    import Stemmer

    if not has_stemmer(language):
        raise InputError(f"There is no stemmer for language={language}. Use stem=false.")
    stem: Callable[[str], str] = Stemmer.Stemmer(language, 0).stemWord
    return stem


def language_names(given: Language) -> list[str]:
    """Of one language or a list, without repeats."""
    listed = given if isinstance(given, list | tuple) else [given]
    return list(dict.fromkeys(filter(None, map(language_name, listed))))
