"""The kinds of text that are not anyone's words, each with the function that removes it.

Every pattern takes time in proportion to the text's length.
"""

import html
import re
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torchtopics.corpus.strings import edited
from torchtopics.corpus.text import scanning
from torchtopics.corpus.text.scanning import Spans

# An element that is never closed is given up at the next "<".
_UNSEEN = re.compile(
    r"<(script|style)\b[^<>]*>(?:[^<]|<(?!/?\1))*+</\1\s*>|<!--(?:(?!<!--|-->).)*+-->", re.I | re.S
)
_ANGLED = re.compile(r"<([/!?]?)([A-Za-z][\w:-]*)(\s[^<>]*)?/?>")
_ATTRIBUTE = re.compile(r"\s+[\w:-]+=[^\s=]")
_CLOSING = re.compile(r"</([A-Za-z][\w:-]*)\s*>")
_OFTEN_UNCLOSED = frozenset(("p", "br", "hr", "li", "td", "tr", "dd", "dt", "div", "html", "body"))
_LINE_BREAKING = _OFTEN_UNCLOSED | {"footer", "h1", "h2", "h3", "table"}
_ENTITY = re.compile(r"&(?:#\d{1,7}|#x[0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,31});")

_AS_BYTES = re.compile(r"""\s*b(['"])(.*)\1\s*""", re.S)
_TWO_BYTES = re.compile(r"\\x[c-f][0-9a-f]\\x[89ab][0-9a-f]")  # as UTF-8 has them
_ESCAPE = re.compile(rb"""\\(?:x[0-9a-f]{2}|[\\'"nrt])""")

# It ends where a script without spaces goes on.
_URL = re.compile(r"(?:https?://|ftp://|(?<![a-z])www\.(?=\w))[^\s<>\"\u0e00-\u0eff\u2e80-\uffef]+", re.I)
_URL_TO_SPACE = re.compile(r"(?:https?://|ftp://|www\.)[^\s<>\"]+", re.I)
_MENTION = re.compile(r"@(?<![\w.]@)\w+")
_MAIL = r"(?:mailto:)?[\w.%+!=$-]++@(?:[\w-]++\.)+[A-Za-z]{2,}+"
# A host has three labels, or an ending that no product has: ASP.NET and Amazon.com are names.
_HOST = (
    r"(?:[\w-]++\.){1,8}(?i:edu|gov|mil|uucp|bitnet)"
    r"|(?:[\w-]++\.){2,8}(?:com|COM|org|net|au|ca|ch|de|dk|fi|fr|il|jp|nl|nz|se|uk|za)"
)
_ADDRESS = re.compile(rf"(?<![\w.%+!=$-])(?:{_MAIL}|(?:{_HOST})(?![\w-]|\.\w))", re.ASCII)

_UUENCODED = r"begin \d{3} [^\n]+|(?=(?:[A-Z ,.!?']{0,60}+[^\nA-Z ,.!?']){4})M[ -`]{56,62}"  # not shouting
_BASE64 = r"(?=[^\n]{0,76}[a-z])(?=[^\n]{0,76}[A-Z])[A-Za-z0-9+/]"
_ENCODED_LINE = rf"[> ]{{0,4}}(?:{_UUENCODED}|{_BASE64}{{60,}}+={{0,2}}|[0-9A-Fa-f]{{60,}}+)[ \r]*+(?=\n|\Z)"
# Two such lines or more, and the shorter one that ends them.
_ATTACHMENT = re.compile(
    rf"\n{_ENCODED_LINE}(?:\n{_ENCODED_LINE})++(?:\n(?:[A-Za-z0-9+/]{{16,}}+=*|\S*=|[!-M][!-`]{{8,}})\r?$)?",
    re.M,
)
# An attachment has a run of so many characters of uuencoding, of base64, or of an embedded file's mark.
_ENCODED_RUNS = ("[ -`]", 57), ("[A-Za-z0-9+/]", 57), ("[;base64,]", 8)
_MAY_BE_ENCODED = r"(?:^|\n)[> ]{0,4}(?:begin |M[ -`]{56})|[A-Za-z0-9+/]{60}|;base64,"
_STRETCH = 100  # characters; two without a space may be a file on one line
_UNWRAPPED = re.compile(rf"(?<![A-Za-z0-9+/]){_BASE64}{{{2 * _STRETCH},}}+=*")
_EMBEDDED_FILE = re.compile(r"data:[\w.+-]+/[\w.+-]+;base64,[\w+/=]*")

_TITLES = "subject|keywords|summary"  # the headers that their writer wrote
_HEADER_NAMES = (
    f"{_TITLES}|from|to|cc|bcc|date|sent|sender|reply-to|in-reply-to|references|message-id|received|"
    r"return-path|delivered-to|errors-to|mime-version|importance|user-agent|dkim-signature|precedence|"
    r"(?:x|content|list|thread|arc|authentication|resent|nntp|nf)-[\w-]+|newsgroups|organi[sz]ation|lines|"
    r"path|distribution|followup-to|article-i\.d\.|originator|expires|approved|supersedes|xref|news-software"
)
HEADER_LINE = re.compile(rf"^[> ]{{0,4}}(?:{_HEADER_NAMES}):(?!\S)", re.I | re.M)
# It starts with the line break before them, which is far quicker to search for than a line's start.
_FIELDS = re.compile(r"(?:\n[> ]{0,4}[A-Za-z][\w.-]{0,40}+:(?!\S).*+(?:\n[ \t]++\S.*+)*+)++")
_TITLE = re.compile(rf"[> ]*(?:{_TITLES}):(?:[ \t]*(?:re|fwd?|aw):)*(.*)", re.I)
_OF_MAIL = re.compile(r"\n[> ]*(?:from|sender|message-id|content-type):", re.I)
# A form may have From, To, Date and Subject too. A mail also has an address, or a field that only mail has.
_NO_FORM = re.compile(rf"@|\n[> ]*(?!(?:from|to|date|{_TITLES}):)(?:{_HEADER_NAMES}):", re.I)
_TECHNICAL = re.compile("[@=;<]")
_OF_ATTRIBUTION = "In article <", "writes:", "wrote:", "essage"  # each line below has one
_ATTRIBUTION = re.compile(
    r"^[>:| ]{0,8}+(?:In article <.{0,300}"
    r"|(?:On .{0,40}\d.{0,200}|(?=.{0,200}@)\S{1,100}+(?: \S{1,100}+){0,6}) (?:writes|wrote):\s?)$"
    r"|^-{2,20} ?(?:Original|Forwarded) [Mm]essage ?-{2,20}",
    re.M,
)


def _unescaped_bytes(text: str) -> str:
    """A text that was saved as ``b'caf\\xc3\\xa9'``, with or without its quotation marks."""
    if not (whole := _AS_BYTES.fullmatch(text)) and not _TWO_BYTES.search(text):
        return text
    escaped = (whole[2] if whole else text).encode(errors="replace")
    return _ESCAPE.sub(lambda found: found[0].decode("unicode_escape").encode("latin-1"), escaped).decode(
        errors="replace"
    )


def _without_tags(text: str) -> str:
    """A tag has attributes, or is closed. So ``List<String>`` and ``a<b and c>d`` stay."""
    if "<" not in text:
        return text
    text = _UNSEEN.sub(" ", text)
    known = _OFTEN_UNCLOSED | {name.lower() for name in _CLOSING.findall(text)}

    def replacement(found: re.Match[str]) -> str:
        mark, name, rest = found[1], found[2].lower(), (found[3] or "").rstrip()
        is_plain = name in known and len(rest.split()) < 2  # such as <td nowrap>
        if mark or is_plain or found[0].endswith("/>") or _ATTRIBUTE.match(rest):
            return "\n" if name in _LINE_BREAKING else " "
        return found[0]

    return _ANGLED.sub(replacement, text)


def _unescaped(text: str) -> str:
    return _ENTITY.sub(lambda found: html.unescape(found[0]), text)


def _without_markup(text: str) -> str:
    """A feed escapes all its markup, entities included. Among real tags, an escaped one is content."""
    stripped = _without_tags(text)
    if "&" not in text:
        return stripped
    return _unescaped(_without_tags(_unescaped(text)) if stripped == text else stripped)


def _as_before_format_6(text: str) -> str:
    """Whatever stands in angle brackets goes, and a URL reaches to the next space."""

    def stripped(text: str) -> str:
        return _ANGLED.sub(" ", _UNSEEN.sub(" ", text))

    text = stripped(text)
    return _URL_TO_SPACE.sub(" ", html.unescape(stripped(html.unescape(text))) if "&" in text else text)


def _bytes_in(characters: str) -> np.ndarray:
    """Of a character class. If it takes letters beyond ASCII, it takes all their bytes."""
    matches = re.compile(characters).fullmatch
    return scanning.byte_table(lambda each: bool(matches(each)), bool(matches("é")))


_RUN_BYTES = [(_bytes_in(characters), length) for characters, length in _ENCODED_RUNS]
_SIGNS, _AFTER_SIGNS = _bytes_in("[.@:]"), _bytes_in(r"[\w/]")


def _may_have_attachments(texts: pa.Array) -> Spans:
    has_run = np.any([scanning.have_run(texts, *each) for each in _RUN_BYTES], axis=0)
    has_run[has_run] = pc.match_substring_regex(texts.filter(has_run), _MAY_BE_ENCODED)
    return scanning.whole(texts, has_run)


def _with_signs(texts: pa.Array) -> Spans:
    """The words that may be URLs, addresses or mentions, none of which reaches beyond its word."""
    return scanning.words_with(texts, _SIGNS, _AFTER_SIGNS)


def _matching(pattern: str) -> Callable[[pa.Array], Spans]:
    return lambda texts: scanning.whole(texts, pc.match_substring_regex(texts, pattern))


def _without_attachments(text: str) -> str:
    text = _EMBEDDED_FILE.sub(" ", _ATTACHMENT.sub("\n", f"\n{text}")[1:])
    stretches = (text[start : start + _STRETCH] for start in range(0, len(text) - _STRETCH + 1, _STRETCH))
    return text if all(" " in each for each in stretches) else _UNWRAPPED.sub(" ", text)


@lru_cache(maxsize=2**10)
def _kind_of_field(beginning: str) -> tuple[bool, bool]:
    """Whether a line is a header, and whether it is a title, given what it has up to just past its colon."""
    return bool(HEADER_LINE.match(beginning)), bool(_TITLE.match(beginning))


def _without_known_fields(sign: re.Pattern[str] | None, fields: re.Match[str]) -> str:
    """Fields of other names, such as "Message:", stay. So does an indented body after the last header."""
    lines = fields[0].split("\n")[1:]
    kinds = [_kind_of_field(line[: line.find(":") + 2]) for line in lines]
    headers = [number for number, (is_header, _) in enumerate(kinds) if is_header]
    if len(headers) < 2 or not _OF_MAIL.search(fields[0]) or (sign and not sign.search(fields[0])):
        return fields[0]
    kept, is_dropping = [""], False
    for number, (line, (is_header, is_title)) in enumerate(zip(lines, kinds, strict=True)):
        if is_title and (title := _TITLE.match(line)):
            line, is_dropping = title[1].strip(), False
        elif is_header:
            is_dropping = True
        elif is_dropping:
            is_dropping = line[:1].isspace() and (number < headers[-1] or bool(_TECHNICAL.search(line)))
        if not is_dropping:
            kept.append(line)
    return "\n".join(kept)


def _without_attributions(text: str) -> str:
    """Only the lines that have one of their marks are tried."""
    starts = set()
    for mark in _OF_ATTRIBUTION:
        end = 0
        while end >= 0 and (at := text.find(mark, end)) >= 0:
            starts.add(text.rfind("\n", 0, at) + 1)
            end = text.find("\n", at)
    kept, done = [], 0
    for start in sorted(starts):
        if found := _ATTRIBUTION.match(text, start):
            kept.append(text[done:start])
            done = found.end()
    return "".join([*kept, text[done:]])


def _without_headers(text: str, sign: re.Pattern[str] | None = _NO_FORM) -> str:
    """Those that have the ``sign``. The subject stays. The line that introduces a quotation goes too."""
    if "\n" not in text:
        return text
    return _without_attributions(_FIELDS.sub(partial(_without_known_fields, sign), f"\n{text}")[1:])


class Kind(NamedTuple):
    title: str
    remove: Callable[[str], str]
    suspects: Callable[[pa.Array], Spans]  # a quick search for all that `remove` might change

    def removed_from(self, texts: pa.Array) -> pa.Array:
        return edited(texts, *self.suspects(texts), self.remove)


_MAY_BE_MAIL = _matching("(?i)(?:from|sender|-id|-type|writes|wrote):|In article <|essage ?--")
# In the order in which they are removed. Models store these keys.
# Only those from before format 7 have "as_before" or "headers".
KINDS = {
    "escapes": Kind("Python's escapes", _unescaped_bytes, _matching(r"""^\s*b['"]|\\x[89a-f]""")),
    "attachments": Kind("encoded attachments", _without_attachments, _may_have_attachments),
    "markup": Kind("markup", _without_markup, _matching("<[/!?A-Za-z]|&[#A-Za-z]")),
    "as_before": Kind("markup and URLs", _as_before_format_6, _matching("(?i)[<&]|://|www[.]")),
    "headers": Kind("mail headers", partial(_without_headers, sign=None), _MAY_BE_MAIL),
    "mail": Kind("mail headers", _without_headers, _MAY_BE_MAIL),
    "urls": Kind("URLs", lambda text: _URL.sub(" ", text), _with_signs),
    "addresses": Kind("mail and host addresses", lambda text: _ADDRESS.sub(" ", text), _with_signs),
    "mentions": Kind("@mentions", lambda text: _MENTION.sub(" ", text), _with_signs),
    "handles": Kind(
        "@handles", lambda text: _MENTION.sub(" ", text), _with_signs
    ),  # found, and not asked for
}
BEFORE_LINES = ("escapes", "attachments", "markup")  # boilerplate is looked for once these are gone
ON_REQUEST = ("markup", "urls", "mentions")  # what clean=True removes, however few texts have it


def without(kinds: Iterable[str], text: str) -> str:
    for kind in kinds:
        text = KINDS[kind].remove(text)
    return text


def in_order(kinds: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(set(kinds).__contains__, KINDS))
