"""A formula's design matrix, and what must be remembered to make the same columns for other documents."""

import json
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from torchtopics.corpus.corpus import Corpus
from torchtopics.corpus.metadata.formulas import Formula
from torchtopics.corpus.metadata.variables import as_groups, in_years, kind_of, variable
from torchtopics.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

INTERCEPT = "Intercept"
MOST_TERMS = 300
_COLLINEAR = 1e-8  # the part of a column's length that the earlier columns must leave unexplained


@dataclass(frozen=True)
class Design:
    """All fields are plain JSON, for the model file."""

    formula: str
    terms: list[str]  # the matrix's column names
    kinds: dict[str, str]  # of each column that the formula reads
    levels: dict[str, list[Any]]  # of each categorical factor
    transforms: dict[str, dict[str, Any]]  # the knots, means and so on that formulaic learned
    means: list[float]  # of each term over the training documents

    def matrix(self, corpus: Corpus) -> np.ndarray:
        """(D, P) for any documents. Beyond its training range, a spline keeps its last value."""
        from formulaic import ModelSpec
        from formulaic.errors import DataMismatchWarning
        from formulaic.parser.types import Factor

        formula = Formula(self.formula)
        frame = _frame(formula, corpus, self.kinds)
        levels = {name: (Factor.Kind.CATEGORICAL, {"categories": each}) for name, each in self.levels.items()}
        transforms = json.loads(json.dumps(self.transforms), object_hook=_with_whole_keys)
        spec = ModelSpec(formula.terms, transform_state=transforms, encoder_state=levels)
        self._require_known_levels(frame)
        with warnings.catch_warnings(action="error", category=DataMismatchWarning):
            matrix, spec = _evaluate(spec, frame, formula.text)
        if list(spec.column_names) != self.terms:
            raise InputError(f"The formula {self.formula!r} gives other terms than it gave in training.")
        return matrix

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


def _frame(formula: Formula, corpus: Corpus, kinds: dict[str, str]) -> "DataFrame":
    """The formula's columns, with dates in years. ``kinds`` is checked, and filled where it has gaps."""
    import pandas as pd

    columns = {}
    for name in formula.columns:
        values = variable(corpus, name)
        if kinds.setdefault(name, kind_of(values)) == "groups":
            values = as_groups(values)
        kind = kind_of(values)
        if kind != kinds[name]:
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


def _evaluate(spec: Any, frame: "DataFrame", text: str) -> tuple[np.ndarray, Any]:
    """The matrix, and formulaic's record of how it was made."""
    from formulaic.errors import DataMismatchWarning, FormulaicError

    try:
        with np.errstate(all="ignore"):
            made = spec.get_model_matrix(frame, context=_functions(), na_action="ignore", output="sparse")
    except DataMismatchWarning as error:
        raise InputError(f"The formula {text!r} met a level that no training document has. {error}") from None
    except (FormulaicError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"Could not apply the formula {text!r}: {error}") from None
    if not 0 < made.shape[1] <= MOST_TERMS:
        raise InputError(f"The formula {text!r} has {made.shape[1]:,} terms; it may have 1 to {MOST_TERMS}.")
    matrix = np.asarray(made.toarray(), np.float64)
    for name, column in zip(made.model_spec.column_names, matrix.T, strict=True):
        if n_bad := int((~np.isfinite(column)).sum()):
            raise InputError(f"The term {name} is not a finite number for {n_bad:,} documents.")
    return matrix, made.model_spec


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


def learn_design(text: str, corpus: Corpus) -> tuple[Design, np.ndarray]:
    """The design, and its matrix (D, P) for these documents."""
    from formulaic import ModelSpec

    formula = Formula(text)
    kinds: dict[str, str] = {}
    frame = _frame(formula, corpus, kinds)
    for name, values in frame.items():
        if values.nunique() < 2:
            raise InputError(f"The column {name!r} is the same for every document. Leave it out.")
    matrix, spec = _evaluate(ModelSpec(formula.terms), frame, text)
    terms = list(spec.column_names)
    require_independent(matrix, terms)
    levels = {name: state["categories"] for name, (_, state) in spec.encoder_state.items() if state}
    learned = json.dumps([levels, spec.transform_state], default=lambda value: np.asarray(value).tolist())
    levels, transforms = json.loads(learned)
    return Design(text, terms, kinds, levels, transforms, matrix.mean(axis=0).tolist()), matrix
