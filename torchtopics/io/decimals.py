"""Many proportions as text at once. Formatting them one by one takes several times as long.

Each number gets 16 bytes: a beginning such as ",0.00", its digits, and an exponent such as "e-07".
Both parts come from tables, with zero bytes where they have nothing to say, which are then dropped.
"""

from functools import cache

import numpy as np

_DIGITS = 5
_N_EXPONENTS = 46  # float32 reaches down to 1e-45
_FIXED_UNTIL = 4  # 0.0001 is written out, and anything smaller has an exponent
_FIRST_DIGIT, _EXPONENT, _RECORD = 6, 12, 16  # places in a record


@cache
def _tables() -> tuple[np.ndarray, np.ndarray]:
    """Records for each negated exponent; and for each mantissa, without and then with a point."""
    frames = [
        (",", "") if e == 0 else (",0." + "0" * (e - 1), "") if e <= _FIXED_UNTIL else (",", f"e-{e:02}")
        for e in range(_N_EXPONENTS)
    ]
    text = "".join(
        start.ljust(_EXPONENT, "\0") + end.ljust(_RECORD - _EXPONENT, "\0") for start, end in frames
    )
    mantissas, digits = np.arange(10**_DIGITS), np.zeros((2, 10**_DIGITS, _RECORD), np.uint8)
    digits[:, :, _FIRST_DIGIT] = ord("0") + mantissas // 10 ** (_DIGITS - 1)
    digits[1, :, _FIRST_DIGIT + 1] = ord(".") * (mantissas % 10 ** (_DIGITS - 1) > 0)
    for place in range(1, _DIGITS):
        rest = mantissas % 10 ** (_DIGITS - place)  # zeros at the end are left out
        digits[:, :, _FIRST_DIGIT + 1 + place] = (ord("0") + rest // 10 ** (_DIGITS - 1 - place)) * (rest > 0)
    return np.frombuffer(text.encode(), np.uint64).reshape(-1, 2), digits.view(np.uint64).reshape(-1, 2)


def decimal_rows(block: np.ndarray) -> list[str]:
    """Each row as ``",%.5g"`` would write its float32 values."""
    if not ((block >= 0) & (block < 2)).all():  # a model from elsewhere may give anything
        return [",%.5g" * len(row) % tuple(row) for row in block.tolist()]
    frames, digits = _tables()
    values = block.astype(np.float32).astype(np.float64).ravel()
    # What would round up to a power of ten gets that power's exponent.
    magnitudes = np.log10(np.where(values > 0, values / (1 - 0.5 / 10**_DIGITS), 1))
    exponents = -np.floor(magnitudes).astype(np.intp)
    mantissas = np.rint(values * (10.0 ** np.arange(_DIGITS - 1, _N_EXPONENTS + _DIGITS))[exponents])
    has_point = (exponents == 0) | (exponents > _FIXED_UNTIL)
    records = frames.take(exponents, axis=0) | digits.take(
        mantissas.astype(np.intp) + has_point * 10**_DIGITS, axis=0
    )
    return [row.tobytes().translate(None, b"\0").decode() for row in records.reshape(len(block), -1)]
