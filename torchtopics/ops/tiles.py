"""Tile sizes for the Triton kernels.

On the CPU, Triton's interpreter pays by the operation rather than by the element, so its tiles
are as large as the work.
"""

from torch import Tensor

MAX_TOPICS = 8192  # a row of Φ and a document's counts must fit in one program's registers


def power_of_two(n: int) -> int:
    return 1 << max(n - 1, 1).bit_length()


def flat_block(data: Tensor, on_gpu: int) -> int:
    return on_gpu if data.is_cuda else min(power_of_two(data.numel()), 2**18)


def row_tile(width: int, n_rows: int, on_gpu: bool, elements: int = 128) -> dict[str, int]:
    """Launch settings for a (ROWS, TOPICS) tile with at least ``elements`` elements."""
    topics = power_of_two(width)
    rows = max(elements // topics, 1) if on_gpu else min(power_of_two(n_rows), 2**18 // topics)
    return {"ROWS": rows, "TOPICS": topics, "num_warps": min(max(rows * topics // 512, 1), 16)}
