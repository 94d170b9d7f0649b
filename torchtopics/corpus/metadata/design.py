"""A formula's design matrix, and what must be remembered to make the same columns for other documents."""

import json
import math
import warnings
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from torchtopics.core.memory import require_memory
from torchtopics.corpus.corpus import Corpus
from torchtopics.corpus.metadata.formulas import Formula
from torchtopics.corpus.metadata.variables import given_cells, in_years, kind_of, variable
from torchtopics.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame, Series

INTERCEPT = "Intercept"
MOST_TERMS = 300
_COLLINEAR = 1e-8  # the part of a column's length that the earlier columns must leave unexplained
_YEARS = (1000, 2200)  # whole numbers in this range are centred, like dates
_CENTRED = "\0"  # ends the name of a column's centred copy, which no other column's can
_BYTES_A_CELL = 40  # of the matrix, with the copies that its checks make
_N_REBUILT = 5  # rows


@dataclass(frozen=True)
class Design:
    """All fields are plain JSON, for the model file."""

    formula: str
    terms: list[str]  # the matrix's column names
    kinds: dict[str, str]  # of each column that the formula reads
    levels: dict[str, list[Any]]  # of each categorical factor
    transforms: dict[str, dict[str, Any]]  # the knots, means and so on that formulaic learned
    means: list[float]  # of each term over the training documents
    # The year that counts as 0 where a date is a term or a factor of one. A function gets the true year.
    origins: dict[str, float] = field(default_factory=dict)
    cell_rules: int = 2  # 1 in a model of format 5, which keeps the reading that it learned from

    def matrix(self, corpus: Corpus) -> np.ndarray:
        """(D, P) for any documents. Beyond its training range, a spline keeps its last value."""
        frame = self.frame(corpus)
        self._require_known_levels(frame)
        matrix = self.matrix_of(frame)
        if not np.allclose(matrix.mean(axis=0), self.means):  # these are not the training documents
            self.require_repeatable(frame, matrix)
        return matrix

    def frame(self, corpus: Corpus) -> "DataFrame":
        """The columns that the formula reads, with dates in years."""
        return _frame(Formula(self.formula), corpus, self.kinds, self.cell_rules)

    def matrix_of(self, frame: "DataFrame") -> np.ndarray:
        from formulaic.errors import DataMismatchWarning
        from formulaic.parser.types import Factor

        levels = {name: (Factor.Kind.CATEGORICAL, {"categories": each}) for name, each in self.levels.items()}
        transforms = json.loads(json.dumps(self.transforms), object_hook=_with_whole_keys)
        with warnings.catch_warnings(action="error", category=DataMismatchWarning):
            matrix, terms, _ = _evaluate(
                Formula(self.formula), frame, self.origins, transform_state=transforms, encoder_state=levels
            )
        if terms != self.terms:
            raise InputError(f"The formula {self.formula!r} gives other terms than it gave in training.")
        return matrix

    def require_repeatable(self, frame: "DataFrame", matrix: np.ndarray) -> None:
        """A document's row must not depend on the documents that come with it."""
        rows = np.unique(np.linspace(0, len(frame) - 1, _N_REBUILT).astype(int))
        try:
            rebuilt = np.vstack([self.matrix_of(frame.iloc[part]) for part in (rows[:1], rows)])
        except InputError:
            rebuilt = np.array(np.nan)
        if not np.allclose(rebuilt, matrix[[rows[0], *rows]], atol=1e-8 * abs(matrix).max()):
            raise InputError(
                f"The formula {self.formula!r} would give new documents wrong covariates, since what it "
                "learns from the training documents is not all kept. Within one term, write each call and "
                "each name in backticks once, as in I(center(x) ** 2), or add the term as a column."
            )

    def _require_known_levels(self, frame: "DataFrame") -> None:
        for name, values in frame.items():
            known = self.levels.get(name) or self.levels.get(f"C({name})")
            if known and (unseen := [level for level in values.unique().tolist() if level not in known]):
                raise InputError(
                    f"The column {name!r} has {unseen[0]!r}, which no training document has. "
                    f"Those have: {', '.join(map(str, known)):.300}."
                )


def _with_whole_keys(state: dict[str, Any]) -> dict[Any, Any]:
    """JSON makes texts of a polynomial's degrees."""
    return {int(key) if key.isdigit() else key: value for key, value in state.items()}


def _by_first_rules(corpus: Corpus, name: str, kind: str) -> "Series":
    """Numbers were plain, times were in UTC, and pandas chose the century."""
    import pandas as pd

    given, today = given_cells(corpus, name), variable(corpus, name)
    if kind == "numbers":
        readings = [pd.to_numeric(given, errors="coerce")]
    elif kind_of(today) == "dates":
        options = {"format": "mixed", "utc": True, "errors": "coerce"}
        readings = [pd.to_datetime(given, dayfirst=each, **options) for each in (False, True)]
        readings = [each.dt.tz_localize(None) for each in readings]
        readings.sort(key=lambda each: (each.dt.month != today.dt.month).sum())
    else:
        return today
    return readings[0] if readings[0].notna().all() else today


def _frame(formula: Formula, corpus: Corpus, kinds: dict[str, str], cell_rules: int = 2) -> "DataFrame":
    """The formula's columns, with dates in years. ``kinds`` is checked, and filled where it has gaps."""
    import pandas as pd

    columns = {}
    for name in formula.columns:
        if cell_rules == 1 and kinds[name] != "groups":
            values = _by_first_rules(corpus, name, kinds[name])
        else:  # a few new documents' "2.10" must not pass for a number
            values = variable(corpus, name, as_texts=kinds.get(name) == "groups")
        kind = kind_of(values)
        if kind != kinds.setdefault(name, kind):
            raise InputError(f"The column {name!r} held {kinds[name]} in training, and here it holds {kind}.")
        if kind == "groups" and name in formula.numeric:
            raise InputError(
                f"The formula computes with {name!r}, which holds texts such as {values.iloc[0]!r:.40}."
            )
        if kind == "groups" and len(values.cat.categories) > MOST_TERMS:
            raise InputError(
                f"The column {name!r} has {len(values.cat.categories):,} different texts, and a formula may "
                f"have {MOST_TERMS} terms."
            )
        columns[name] = in_years(values) if kind == "dates" else values
        if kind == "numbers":
            columns[name] = values.astype(
                float if name in formula.numeric or values.dtype.kind == "f" else int
            )
    return pd.DataFrame(columns, index=pd.RangeIndex(len(corpus)))


def _functions() -> dict[str, Any]:
    """Our variants of formulaic's functions."""
    from formulaic.transforms import C, basis_spline
    from formulaic.utils.stateful_transforms import stateful_transform

    def spline(values: Any, *arguments: Any, _state: Any = None, **options: Any) -> Any:
        return basis_spline(values, *arguments, _state=_state, **{"extrapolation": "clip"} | options)

    def categorical(values: Any, *arguments: Any, **options: Any) -> Any:
        if len(set(values)) > MOST_TERMS:
            raise ValueError(f"C() would make more than {MOST_TERMS} terms")
        return C(values, *arguments, **options)

    return {"bs": stateful_transform(spline), "C": categorical}


def _evaluate(
    formula: Formula, frame: "DataFrame", origins: dict[str, float], **state: Any
) -> tuple[np.ndarray, list[str], Any]:
    """The matrix, its columns' names, and formulaic's record of how it was made."""
    from formulaic import ModelSpec
    from formulaic.errors import DataMismatchWarning, FormulaicError

    text, spec = (
        formula.text,
        ModelSpec(formula.renamed({name: name + _CENTRED for name in origins}), **state),
    )
    frame = frame.reset_index(drop=True)
    frame = frame.assign(**{name + _CENTRED: frame[name] - origin for name, origin in origins.items()})
    try:
        with np.errstate(all="ignore"):
            made = spec.get_model_matrix(frame, context=_functions(), na_action="ignore", output="sparse")
    except DataMismatchWarning as error:
        raise InputError(f"The formula {text!r} met a level that no training document has. {error}") from None
    except (FormulaicError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"Could not apply the formula {text!r}: {error}") from None
    if not 0 < made.shape[1] <= MOST_TERMS:
        raise InputError(f"The formula {text!r} has {made.shape[1]:,} terms; it may have 1 to {MOST_TERMS}.")
    require_memory(_BYTES_A_CELL * math.prod(made.shape), f"The formula {text!r}", "Use fewer terms.")
    matrix = np.asarray(made.toarray(), np.float64)
    terms = [name.replace(_CENTRED, "") for name in made.model_spec.column_names]
    for name, column in zip(terms, matrix.T, strict=True):
        if n_bad := int((~np.isfinite(column)).sum()):
            raise InputError(f"The term {name} is not a finite number for {n_bad:,} documents.")
    return matrix, terms, made.model_spec


def _require_few_terms(formula: Formula, frame: "DataFrame") -> None:
    """An interaction has at least the product of its factors' terms, which is known without making it."""
    crossed = [[each.expr for each in term.factors if each.expr in formula.factors] for term in formula.terms]
    crossed = [factors for factors in crossed if len(factors) > 1]
    alone = {each: f"`{each}`" if each in formula.bare else each for each in chain.from_iterable(crossed)}
    widths = {each: len(_evaluate(Formula(text), frame, {})[1]) - 1 for each, text in alone.items()}
    if (fewest := sum(math.prod(map(widths.__getitem__, factors)) for factors in crossed)) > MOST_TERMS:
        raise InputError(
            f"The formula {formula.text!r} has over {fewest:,} terms; it may have 1 to {MOST_TERMS}."
        )


def require_independent(matrix: np.ndarray, terms: list[str]) -> None:
    """Name the first term that the earlier ones determine."""
    if len(matrix) <= len(terms):
        raise InputError(f"The formula has {len(terms)} terms, for only {len(matrix):,} documents.")
    centre = matrix.mean(axis=0) * (np.array(terms) != INTERCEPT) if INTERCEPT in terms else 0
    centred = matrix - centre
    unit_columns = centred / np.maximum(np.sqrt((centred**2).sum(axis=0)), 1e-300)
    triangle = torch.linalg.qr(torch.from_numpy(unit_columns), mode="r").R.numpy()
    for place, term in enumerate(terms):
        if term != INTERCEPT and not np.ptp(matrix[:, place]):
            raise InputError(f"The term {term} is the same for every document. Leave it out.")
        if abs(triangle[place, place]) < _COLLINEAR:
            parts = np.linalg.solve(triangle[:place, :place], triangle[:place, place])
            others = [name for name, part in zip(terms, parts, strict=False) if abs(part) > 1e-6]
            raise InputError(
                f"The formula's terms are collinear: {term} follows from {', '.join(others):.300}. "
                "Leave one of those columns out."
            )


def _holds_years(values: "Series") -> bool:
    return values.dtype.kind in "iuf" and bool((values.between(*_YEARS) & (values % 1 == 0)).all())


def learn_design(text: str, corpus: Corpus) -> tuple[Design, np.ndarray]:
    """The design, and its matrix (D, P) for these documents."""
    formula = Formula(text)
    kinds: dict[str, str] = {}
    frame = _frame(formula, corpus, kinds)
    for name, values in frame.items():
        if values.nunique() < 2:
            raise InputError(f"The column {name!r} is the same for every document. Leave it out.")
    origins = {
        name: float(frame[name].mean())
        for name in formula.columns
        if name in formula.bare and (kinds[name] == "dates" or _holds_years(frame[name]))
    }
    _require_few_terms(formula, frame)
    matrix, terms, spec = _evaluate(formula, frame, origins)
    require_independent(matrix, terms)
    levels = {name: state["categories"] for name, (_, state) in spec.encoder_state.items() if state}
    learned = json.dumps([levels, spec.transform_state], default=lambda value: np.asarray(value).tolist())
    levels, transforms = json.loads(learned)
    design = Design(text, terms, kinds, levels, transforms, matrix.mean(axis=0).tolist(), origins)
    design.require_repeatable(frame, matrix)
    return design, matrix
