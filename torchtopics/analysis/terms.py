"""A design's columns, gathered into the formula's terms and named in words."""

import re
from collections import defaultdict
from typing import NamedTuple

from torchtopics.corpus.metadata.design import INTERCEPT, Design
from torchtopics.corpus.metadata.formulas import Formula

Parts = dict[str, str | None]  # a column's factors, each with its level or the number of its piece


class Term(NamedTuple):
    """Such as a spline or a factor."""

    places: list[int]  # of the design's columns
    reads: list[str]  # the metadata's columns


def _pattern(factor: str, design: Design) -> str:
    levels = sorted(map(str, design.levels.get(factor, ())), key=len, reverse=True)
    level = "|".join([*map(re.escape, levels), r"[^\]]*"])
    return rf"{re.escape(factor)}(?:\[(?:T\.)?({level})\])?(?::|$)"


def _parts(design: Design, factors: list[str]) -> list[Parts]:
    """formulaic names a column by its factors, as in ``party[T.Labour]:date``."""
    patterns = {each: re.compile(_pattern(each, design)) for each in sorted(factors, key=len, reverse=True)}
    columns = []
    for name in design.terms:
        parts, at = Parts(), 0
        while found := [(each, match) for each in patterns if (match := patterns[each].match(name, at))]:
            factor, match = found[0]
            parts[factor], at = match[1], match.end()
        columns.append(parts)
    return columns


class Terms:
    def __init__(self, design: Design) -> None:
        self._design, self._reads = design, Formula(design.formula).factors
        self._parts = _parts(design, list(self._reads))

    def gathered(self) -> list[Term]:
        """Without the intercept."""
        places = defaultdict(list)
        for place, parts in enumerate(self._parts):
            if parts:
                places[tuple(parts)].append(place)
        return [
            Term(own, list(dict.fromkeys(name for factor in factors for name in self._reads[factor])))
            for factors, own in places.items()
        ]

    def _reference(self, factor: str, factors: Parts) -> str | None:
        """The level that has no column in the term of these factors."""
        shown = {parts[factor] for parts in self._parts if parts.keys() == factors.keys()}
        return next(
            (str(each) for each in self._design.levels.get(factor, ()) if str(each) not in shown), None
        )

    def _in_words(self, factor: str, parts: Parts) -> str:
        level, column = parts[factor], ", ".join(self._reads[factor])
        if level is None:
            return f"{factor}, a year later" if factor in self._design.origins else factor
        if factor not in self._design.levels:
            return f"part {level} of the curve over {column}"
        reference = self._reference(factor, parts)
        level = level if self._design.kinds.get(column) == "groups" else f"{column} {level}"
        return level if reference is None else f"{level}, against {reference}"

    def _baseline(self, factor: str, parts: Parts) -> str:
        """Where a term holds if it interacts with this factor."""
        column = ", ".join(self._reads[factor])
        if factor in self._design.levels:
            return f"where {column} is {self._reference(factor, parts)}"
        if factor in self._design.origins or factor.startswith(("center(", "scale(")):
            return f"at the mean {column}"
        return f"at the lowest {column}" if factor.startswith("bs(") else f"where {factor} is 0"

    def labels(self) -> list[str]:
        """Such as "Republican, against Democratic, at the mean date"."""
        labels = []
        for parts in self._parts:
            wider = (each for each in self._parts if each.keys() > parts.keys())
            held = {
                factor: self._baseline(factor, each)
                for each in wider
                for factor in each
                if factor not in parts
            }
            form = "({})" if len(parts) > 1 else "{}"
            named = " × ".join(form.format(self._in_words(factor, parts)) for factor in parts)
            labels.append(", ".join([named, *held.values()]) if parts else INTERCEPT)
        return labels


def plain_terms(terms: list[str]) -> list[str]:
    """Without the intercept and the parts of curves, which mean little alone."""
    return [each for each in terms if each != INTERCEPT and "bs(" not in each and "poly(" not in each]
