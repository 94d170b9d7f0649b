"""The kinds of text that are not anyone's words, each with the function that removes it.

Every pattern takes time in proportion to the text's length.
"""

import html
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

# An element that is never closed is given up at the next "<".
_UNSEEN = re.compile(
    r"<(script|style)\b[^<>]*>(?:[^<]|<(?!/?\1))*+</\1\s*>|<!--(?:(?!<!--|-->).)*+-->", re.I | re.S
)
_ANGLED = re.compile(r"<([/!?]?)([A-Za-z][\w:-]*)(\s[^<>]*)?/?>")
_ATTRIBUTE = re.compile(r"\s+[\w:-]+=[^\s=]")
_CLOSING = re.compile(r"</([A-Za-z][\w:-]*)\s*>")
_OFTEN_UNCLOSED = frozenset(("p", "br", "hr", "li", "td", "tr", "dd", "dt", "div", "html", "body"))
_ENTITY = re.compile(r"&(?:#\d{1,7}|#x[0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,31});")

_URL = re.compile(r"(?:https?://|ftp://|www\.)[^\s<>\"]+", re.I)
_MENTION = re.compile(r"@(?<![\w.]@)\w+")
_MAIL = r"(?:mailto:)?[\w.%+!=$-]++@[\w-]++(?:\.[\w-]++)+"
# A host has three labels, or an ending that no product has: ASP.NET and Amazon.com are names.
_HOST = (
    r"(?:[\w-]++\.){1,8}(?i:edu|gov|mil|uucp|bitnet)"
    r"|(?:[\w-]++\.){2,8}(?:com|COM|org|net|at|au|ca|ch|de|dk|fi|fr|il|jp|nl|no|nz|se|uk|za)"
)
_ADDRESS = re.compile(rf"(?<![\w.%+!=$-])(?:{_MAIL}|(?:{_HOST})(?![\w-]|\.\w))")
_SHAPED_AS_ADDRESS = re.compile(r"(?<!\S)[^\s.@]*+[.@]\w\S*")

_UUENCODED = r"begin \d{3} [^\n]+|M[ -`]{56,62}"
_BASE64 = r"(?=[^\n]{0,76}[a-z])(?=[^\n]{0,76}[A-Z])[A-Za-z0-9+/]{60,}+={0,2}"
_ENCODED_LINE = rf"[> ]{{0,4}}(?:{_UUENCODED}|{_BASE64}|[0-9A-Fa-f]{{60,}}+)[ \r]*+(?=\n|\Z)"
# Two such lines or more, and the shorter one that ends them.
_ATTACHMENT = re.compile(
    rf"\n{_ENCODED_LINE}(?:\n{_ENCODED_LINE})++(?:\n(?:[A-Za-z0-9+/]{{16,}}+=*|\S*=|[!-M][!-`]{{8,}})\r?$)?",
    re.M,
)
_EMBEDDED_FILE = re.compile(r"data:[\w.+-]+/[\w.+-]+;base64,[\w+/=]*")

_TITLES = "subject|keywords|summary"  # the headers that their writer wrote
_HEADER_NAMES = (
    f"{_TITLES}|from|to|cc|bcc|date|sent|sender|reply-to|in-reply-to|references|message-id|received|"
    r"return-path|mime-version|content-[\w-]+|x-[\w-]+|newsgroups|organization|lines|path|distribution|"
    r"nntp-posting-host|followup-to|article-i\.d\."
)
HEADER_LINE = re.compile(rf"^[> ]{{0,4}}(?:{_HEADER_NAMES}):(?!\S)", re.I | re.M)
_FIELDS = re.compile(r"(?:^[> ]{0,4}[A-Za-z][\w.-]{0,40}+:(?!\S).*+(?:\n[ \t]++\S.*+)*+\n?)++", re.M)
_TITLE = re.compile(rf"^[> ]*(?:{_TITLES}):(?:[ \t]*(?:re|fwd?|aw):)*(.*)", re.I | re.M)
_SENDER = re.compile(r"^[> ]*(?:from|sender|message-id):", re.I | re.M)
_ATTRIBUTION = re.compile(
    r"^[>:| ]{0,8}+(?:In article <.{0,300}|(?=.{0,200}@|On .{0,40}\d).{0,300} (?:writes|wrote):\s?)$"
    r"|^-{2,20} ?(?:Original|Forwarded) [Mm]essage ?-{2,20}",
    re.M,
)


def _without_tags(text: str) -> str:
    """A tag has attributes, or is closed. So ``List<String>`` and ``a<b and c>d`` stay."""
    if "<" not in text:
        return text
    text = _UNSEEN.sub(" ", text)
    closed = {name.lower() for name in _CLOSING.findall(text)}

    def replacement(found: re.Match[str]) -> str:
        mark, name, rest = found[1], found[2].lower(), (found[3] or "").rstrip()
        is_bare = not rest and name in _OFTEN_UNCLOSED
        is_tag = mark or is_bare or name in closed or found[0].endswith("/>") or _ATTRIBUTE.match(rest)
        return " " if is_tag else found[0]

    return _ANGLED.sub(replacement, text)


def _unescaped(text: str) -> str:
    return _ENTITY.sub(lambda found: html.unescape(found[0]), text)


def _without_markup(text: str) -> str:
    text = _without_tags(text)
    if "&" in text:  # feeds escape their markup, entities included
        text = _unescaped(_without_tags(_unescaped(text)))
    return text


def _without_angled(text: str) -> str:
    """How models from before format 6 read markup: whatever stands in angle brackets goes."""

    def stripped(text: str) -> str:
        return _ANGLED.sub(" ", _UNSEEN.sub(" ", text))

    text = stripped(text)
    return html.unescape(stripped(html.unescape(text))) if "&" in text else text


def _without_attachments(text: str) -> str:
    return _EMBEDDED_FILE.sub(" ", _ATTACHMENT.sub("\n", text))


def _without_headers(text: str) -> str:
    """Of a block of them, the subject stays. The line that introduces a quotation goes too."""

    def titles(fields: re.Match[str]) -> str:
        is_mail = _SENDER.search(fields[0]) and len(HEADER_LINE.findall(fields[0])) > 1
        return "".join(f"{each.strip()}\n" for each in _TITLE.findall(fields[0])) if is_mail else fields[0]

    return _ATTRIBUTION.sub("", _FIELDS.sub(titles, text)) if "\n" in text else text


def _without_addresses(text: str) -> str:
    return _SHAPED_AS_ADDRESS.sub(lambda found: _ADDRESS.sub(" ", found[0]), text)


class Kind(NamedTuple):
    title: str
    remove: Callable[[str], str]


# In the order in which they are removed. Models store these keys.
KINDS = {
    "attachments": Kind("encoded attachments", _without_attachments),
    "headers": Kind("mail headers", _without_headers),
    "angled": Kind("markup", _without_angled),
    "markup": Kind("markup", _without_markup),
    "urls": Kind("URLs", lambda text: _URL.sub(" ", text)),
    "addresses": Kind("mail and host addresses", _without_addresses),
    "mentions": Kind("@mentions", lambda text: _MENTION.sub(" ", text)),
}
ON_REQUEST = ("markup", "urls", "mentions")  # what clean=True removes, however few texts have it


def without(kinds: Iterable[str], text: str) -> str:
    for kind in kinds:
        text = KINDS[kind].remove(text)
    return text


def in_order(kinds: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(set(kinds).__contains__, KINDS))
