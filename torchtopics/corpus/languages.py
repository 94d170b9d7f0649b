"""Stop words and stemmers, by language."""

from collections.abc import Callable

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
}  # fmt: skip

# What is left of English contractions once the apostrophe has split them.
_CONTRACTIONS = "ain aren couldn didn doesn don hadn hasn haven isn ll shouldn ve wasn weren wouldn"


def language_name(language: str | None) -> str | None:
    """The English name for a name or an ISO 639-1 code, in any letter case."""
    name = str(language).strip().lower()
    if name == "none":
        return None
    name = _CODES.get(name.replace("_", "-").partition("-")[0], name)
    if name not in _CODES.values():
        known = ", ".join(sorted(set(_CODES.values())))
        raise InputError(f"language={language} is not known. Use none, or one of: {known}.")
    return name


def stop_list(language: str | None) -> list[str]:
    """Empty for a language that has no list."""
    if language == "english":
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        return [*ENGLISH_STOP_WORDS, *_CONTRACTIONS.split()]
    import stop_words

    return list(stop_words.safe_get_stop_words(language)) if language else []


def stemmer(language: str | None) -> Callable[[str], str]:
    import Stemmer

    if language not in Stemmer.algorithms():
        raise InputError(f"There is no stemmer for language={language}. Use stem=false.")
    stem: Callable[[str], str] = Stemmer.Stemmer(language, 0).stemWord
    return stem
