"""Formulas that are safe to evaluate.

formulaic runs a term such as ``bs(date, df=5)`` as Python, and a formula may come from a stranger's
model file. So a term may hold only columns, constants, arithmetic and calls of the functions below.
"""

import ast
import re
from typing import Any

from torchtopics.errors import InputError

FUNCTIONS = ("bs", "poly", "scale", "center", "log", "log2", "log10", "exp", "C", "Treatment", "I")
_WITH_SIZES = ("bs", "poly")  # their other arguments say how many columns to make
_LONGEST, _LARGEST_SIZE, _MOST_CROSSINGS = 1000, 50, 6
_PLAIN_NODES = (
    ast.Expression, ast.Load, ast.Name, ast.List, ast.BinOp, ast.UnaryOp, ast.Compare, ast.cmpop,
    ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Pow, ast.USub, ast.BitAnd, ast.BitOr,
)  # fmt: skip


def _is_allowed(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Name(id=name), args=[_, *others], keywords=keywords):
            sizes = [*others, *(each.value for each in keywords if each.arg in ("df", "degree"))]
            return name in FUNCTIONS and (name not in _WITH_SIZES or all(map(_is_small, sizes)))
        case ast.Call(func=ast.Name(id="Treatment")):
            return True
        case ast.keyword(arg=str(name)):
            return not name.startswith("_")
        case ast.Constant(value=str(text)):  # formulaic pastes a call's source between quotes
            return text.isprintable() and not set(text) & set("\"'\\")
        case ast.Constant(value=value):
            return value is None or isinstance(value, int | float)
        case ast.BinOp(left=left, right=right):  # 9**9**9 or "a" * 99999999999 would never end
            # NumPy would take a sum of two comparisons for "or".
            if isinstance(node.op, ast.Add | ast.Sub) and _is_logical(left) and _is_logical(right):
                return False
            return _is_numeric(left) and _is_numeric(right) and bool(_names(node))
    return isinstance(node, _PLAIN_NODES)


def _is_small(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, int) and node.value <= _LARGEST_SIZE


def _is_numeric(node: ast.AST) -> bool:
    return not isinstance(node, ast.List) and not isinstance(getattr(node, "value", None), str)


def _is_logical(node: ast.AST) -> bool:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr | ast.Mult):
        return _is_logical(node.left) and _is_logical(node.right)
    return isinstance(node, ast.Compare)


def _names(tree: ast.AST) -> list[str]:
    """Those that are not called, and so must be columns."""
    called = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return [node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in called]


def _require_distinct(names: set[str]) -> None:
    """formulaic puts underscores for a name's spaces and signs, and would take one column for the other."""
    seen: dict[str, str] = {}
    for name in sorted(names):
        if (other := seen.setdefault(re.sub(r"\W", "_", name), name)) != name:
            raise InputError(f"A formula cannot tell {other!r} from {name!r}. Rename one of them.")


def _refuse_forms_of_r(text: str) -> None:
    if spline := re.search(r"(?<![\w`])(?:s|ns)\(\s*(`[^`]*`|[\w.]+)", text):
        raise InputError(
            f"The formula {text!r} has R's name for a smooth curve. Write bs({spline[1]}, df=5)."
        )
    if varying := re.search(r"(?:^|[+~])\s*\([^()|]*\|\s*`?([^()|`]+?)`?\s*\)", text):
        raise InputError(
            f"The formula {text!r} has a random effect. Leave it out: the intervals of effects allow for "
            f'such groups with cluster="{varying[1]}", and find them unasked where they matter.'
        )


class Formula:
    """The right-hand side of a regression formula, checked.

    Attributes
    ----------
    columns : the columns of the metadata that it reads
    numeric : those of them that it computes with
    bare : those of them that are a term, or a factor of one, outside any function
    factors : for each factor as formulaic writes it, the columns that it reads
    """

    def __init__(self, text: Any) -> None:
        import formulaic

        if not isinstance(text, str) or not 0 < len(text.strip()) <= _LONGEST:
            raise InputError(
                f'A formula is a text of at most {_LONGEST:,} characters, such as "party + bs(date, df=5)"; '
                f"not {text!r:.60}."
            )
        self.text = text
        _refuse_forms_of_r(text)
        unquoted = re.sub(r"`[^`]*`", "x", text)
        powers = re.findall(r"\*\*|\^", unquoted)
        if (
            len(re.findall(r"[*:/^]", unquoted)) > 2 * _MOST_CROSSINGS
            or len(powers) > 2
            or len(powers) != len(re.findall(r"(?:\*\*|\^)\s*(?:[23]|0?\.5)(?![\d.])", unquoted))
        ):
            raise InputError(f"The formula {text!r} has too many interactions, or a power above 3.")
        try:
            self.terms = formulaic.Formula(text.strip().removeprefix("~"))
            if not isinstance(self.terms, formulaic.SimpleFormula):
                raise InputError("it must be one sum of terms, with no ~ or |. The topics are the outcome")
            self.factors: dict[str, list[str]] = {}
            self.numeric: set[str] = set()
            self.bare: set[str] = set()
            for factor in (factor for term in self.terms for factor in term.factors):
                if factor.eval_method.value == "lookup":
                    self.factors[factor.expr] = [factor.expr]
                    self.bare.add(factor.expr)
                elif factor.eval_method.value == "python":
                    self.factors[factor.expr] = self._check_code(factor.expr)
        except (formulaic.errors.FormulaicError, SyntaxError, ValueError, RecursionError) as error:
            raise InputError(
                f"Could not read the formula {text!r}: {str(error).splitlines()[0].rstrip('.')}. "
                "Put `backticks` round a column's name if it has spaces or signs, and rename one "
                "that is a word of Python, such as class."
            ) from None
        self.columns = list(dict.fromkeys(name for names in self.factors.values() for name in names))
        _require_distinct({*self.columns, *re.findall(r"`([^`]*)`", text), *re.findall(r"\w+", unquoted)})

    def renamed(self, names: dict[str, str]) -> Any:
        """The terms, with other columns in place of some bare ones."""
        from formulaic import SimpleFormula
        from formulaic.parser.types import Factor, Term

        def factor_for(factor: Any) -> Any:
            is_renamed = factor.eval_method.value == "lookup" and factor.expr in names
            return Factor(names[factor.expr], eval_method="lookup") if is_renamed else factor

        return SimpleFormula([Term(map(factor_for, term.factors)) for term in self.terms])

    def _check_code(self, code: str) -> list[str]:
        """Returns the columns that it reads."""
        from formulaic.utils.code import sanitize_variable_names

        quoted: dict[str, str] = {}
        tree = ast.parse(sanitize_variable_names(code, {}, quoted), mode="eval")
        if not all(map(_is_allowed, ast.walk(tree))):
            raise InputError(
                f"{code} is not allowed. A term may use columns, arithmetic on them, comparisons, texts "
                f"without quotation marks, and {', '.join(FUNCTIONS)}, with df up to {_LARGEST_SIZE}. "
                "To add comparisons, write 1 * (a > b) + 1 * (a > c)"
            )
        for node in ast.walk(tree):
            operands: list[ast.expr] = []
            if isinstance(node, ast.BinOp) and not isinstance(node.op, ast.BitAnd | ast.BitOr):
                operands = [node.left, node.right]
            elif isinstance(node, ast.Call) and ast.unparse(node.func) not in ("C", "Treatment", "I"):
                operands = node.args[:1]
            for operand in operands:
                if not isinstance(operand, ast.Compare):
                    self.numeric.update(quoted.get(name, name) for name in _names(operand))
        return [quoted.get(name, name) for name in _names(tree)]
