"""Markup, entities, URLs and @mentions: removing them, and noticing them."""

import html
import logging
import re
from collections.abc import Sequence

logger = logging.getLogger(__name__)

# An element that is never closed is given up at the next "<", so that the time stays linear.
_UNSEEN = re.compile(
    r"<(script|style)\b[^<>]*>(?:[^<]|<(?!/?\1))*+</\1\s*>|<!--(?:(?!<!--|-->).)*+-->", re.I | re.S
)
_TAG = re.compile(r"<[/!?]?[A-Za-z][\w:-]*(?:\s[^<>]*)?/?>")
_URL = re.compile(r"(?:https?://|ftp://|www\.)[^\s<>\"]+", re.I)
_MENTION = re.compile(r"@(?<![\w.]@)\w+")
_NOTABLE = 0.05  # a share of the characters


def _without_tags(text: str) -> str:
    return _TAG.sub(" ", _UNSEEN.sub(" ", text)) if "<" in text else text


def cleaned(text: str) -> str:
    text = _without_tags(text)
    if "&" in text:  # feeds escape their markup, entities included
        text = html.unescape(_without_tags(html.unescape(text)))
    return _MENTION.sub(" ", _URL.sub(" ", text))


def warn_of_markup(sample: Sequence[str]) -> None:
    removed = [len(text) - len(cleaned(text)) for text in sample]
    if sum(removed) > _NOTABLE * sum(map(len, sample)) and 5 * sum(map(bool, removed)) >= len(sample):
        logger.warning(
            "Many of the texts hold markup, entities, URLs or @mentions, whose parts will count as words. "
            "Set clean=true to remove them."
        )
