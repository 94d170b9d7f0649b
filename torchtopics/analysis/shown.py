"""A figure that a notebook shows without pyplot, in fonts that have its letters. This imports matplotlib."""

import io
import logging
import warnings
from contextlib import suppress
from functools import cache
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.figure import Figure
from matplotlib.text import Text

logger = logging.getLogger(__name__)


def _lacking(path: str, letters: frozenset[str]) -> frozenset[str]:
    with suppress(OSError, RuntimeError):  # a font that cannot be drawn with
        font = font_manager.get_font(path)
        return frozenset(each for each in letters if not (font.scalable and font.get_char_index(ord(each))))
    return letters


@cache
def _installed() -> list[Any]:
    """Plain faces without serifs come first. matplotlib's own list lacks newly installed fonts."""
    manager = font_manager.fontManager
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(Exception):  # as matplotlib does with a font that it cannot read
            manager.addfont(path)
    plain = (font for font in manager.ttflist if font.style == "normal" and "Last Resort" not in font.name)
    return sorted(
        plain, key=lambda font: ("Serif" in font.name or "Mono" in font.name, font.weight != 400, font.name)
    )


@cache
def _families_for(letters: frozenset[str]) -> tuple[str, ...]:
    """Those to fall back on."""
    families, lacking = list[str](), _lacking(font_manager.findfont(font_manager.FontProperties()), letters)
    for font in _installed() if lacking else ():
        if (fewer := _lacking(font.fname, lacking)) != lacking:
            families, lacking = [*families, font.name], fewer
            if not lacking:
                break
    if lacking:
        logger.warning("No installed font has all of a plot's letters. Install one, such as Noto Sans CJK.")
    return tuple(families)


class ShownFigure(Figure):
    def draw(self, renderer: Any) -> None:
        texts = [each for each in self.findobj(Text) if not each.get_text().isascii()]
        letters = frozenset(filter(str.isalpha, "".join(each.get_text() for each in texts)))
        if families := _families_for(letters):
            for text in texts:
                text.set_fontfamily([*rcParams["font.family"], *families])
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()
