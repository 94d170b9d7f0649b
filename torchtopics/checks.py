"""Checks of settings, whose messages name the value and what is allowed."""

from collections.abc import Collection
from typing import Any

import numpy as np

from torchtopics.errors import InputError

# These say how a fit runs, not what it computes, and may differ when it is resumed.
RUNTIME_SETTINGS = ("device", "backend", "n_jobs", "batch_size", "distributed", "callbacks", "verbose")


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)


def whole(name: str, value: Any, least: int, most: int = 2**31 - 1) -> int:
    if not (_is_number(value) and isinstance(value, int | np.integer) and least <= int(value) <= most):
        raise InputError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}.")
    return int(value)


def number(name: str, value: Any, least: float, most: float) -> float:
    if not (_is_number(value) and least <= value <= most):
        kind = "positive number" if least > 0 else "number"
        raise InputError(f"{name} must be a {kind} from {least:g} to {most:g}, not {value!r}.")
    return float(value)


def one_of(name: str, value: Any, allowed: Collection[Any]) -> None:
    if not any(value is each or (isinstance(value, str) and value == each) for each in allowed):
        raise InputError(f"{name} must be one of {', '.join(map(str, allowed))}; not {value!r}.")


def flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be true or false, not {value!r}.")


def alpha_table(alpha: Any, n_chains: int, n_topics: int) -> np.ndarray:
    """A number, one for each topic, or a row for each chain, as (C, K)."""
    if isinstance(alpha, str) or np.isscalar(alpha) or alpha is None:
        return np.full((n_chains, n_topics), number("alpha", alpha, 1e-6, 1e6))
    try:
        table = np.broadcast_to(np.asarray(alpha, np.float64), (n_chains, n_topics))
    except (ValueError, TypeError):
        raise InputError(
            f"alpha must be a number, {n_topics} numbers (one for each topic) or {n_chains} rows "
            f"(one for each chain), not {alpha!r:.80}."
        ) from None
    for extreme in table.min(), table.max():
        number("Every alpha", float(extreme), 1e-6, 1e6)
    return table.copy()
