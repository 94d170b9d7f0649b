"""Tile sizes for the Triton kernels.

On a GPU the shapes are those that were fastest on an H100. On the CPU, Triton's interpreter pays by the
operation rather than by the element, so its tiles are as large as the work.
"""

from collections.abc import Sequence

from torch import Tensor

WARP = 32
_VECTOR = 4  # neighbouring floats that one thread loads together
_THREAD_TOPICS = (
    16  # that a thread of the dense sampler takes, so that few topics leave room for several rows
)
_WARP_TOPICS = 1280  # that one warp of the sampler can hold
_LONG_WARPS, _MOST_WARPS = 8, 16
_WORDS_A_PART = 16
_INTERPRETED = 2**18  # elements

Tile = dict[str, int]  # a kernel's constant arguments, and the options of its launch


def power_of_two(n: int) -> int:
    return 1 << max(n - 1, 0).bit_length()


def launch_options(n_warps: int = 1) -> Tile:
    """Fused multiply-add is asked for, since Triton 3.10 leaves it off."""
    return {"num_warps": n_warps, "enable_fp_fusion": True}


def flat_block(data: Tensor, on_gpu: int) -> int:
    return on_gpu if data.is_cuda else min(power_of_two(data.numel()), _INTERPRETED)


def _rows(n_rows: int, lanes: int, on_gpu: bool, elements: int) -> int:
    return max(elements // lanes, 1) if on_gpu else min(power_of_two(n_rows), _INTERPRETED // lanes)


def entry_tile(width: int, on_gpu: bool, long: bool = False, lean: bool = False) -> Tile:
    """For a program that takes ROWS entries of one document or word at a time, each with all TOPICS.

    A ``long`` document gets more warps. A ``lean`` kernel keeps less for each topic, and needs fewer.
    """
    topics = power_of_two(width)
    if not on_gpu:
        return {"ROWS": min(64, _INTERPRETED // topics), "TOPICS": topics} | launch_options()
    if topics <= 128:
        rows, n_warps = 512 // topics, 1
    elif topics <= 512:
        rows, n_warps = 1, 1
    elif topics == 1024:
        rows, n_warps = (2, 2) if lean else (4, 4)
    else:
        rows, n_warps = 1, min(topics // 512, _MOST_WARPS)
    growth = max(_LONG_WARPS // n_warps, 1) if long else 1
    return {"ROWS": rows * growth, "TOPICS": topics} | launch_options(n_warps * growth)


def row_tile(width: int, n_rows: int, on_gpu: bool) -> Tile:
    """For a program that holds ROWS whole rows of a table."""
    topics = power_of_two(width)
    rows = _rows(n_rows, topics, on_gpu, WARP * _VECTOR)
    return {"ROWS": rows, "TOPICS": topics} | launch_options(min(max(topics // 256, 1), _MOST_WARPS))


def topic_tile(width: int, n_rows: int, on_gpu: bool) -> Tile:
    """For a program that draws for ROWS spans of tokens, with the topics in BLOCKS of LANES."""
    n_warps = power_of_two(-(-width // _WARP_TOPICS))
    lanes = min(max(power_of_two(width) * _VECTOR // _THREAD_TOPICS, 16), n_warps * WARP * _VECTOR)
    rows = _rows(n_rows, lanes, on_gpu, WARP * _VECTOR)
    return {"ROWS": rows, "LANES": lanes, "BLOCKS": -(-width // lanes)} | launch_options(n_warps)


def span_tile(n_rows: int, on_gpu: bool, lanes: int, rows: int) -> Tile:
    """For a program that holds LANES tokens or pairs of each of ROWS spans."""
    return {"ROWS": _rows(n_rows, lanes, on_gpu, rows * lanes), "LANES": lanes} | launch_options()


def table_tile(shape: Sequence[int], on_gpu: bool) -> tuple[int, Tile]:
    """For a pass over (C, V, W) that adds up each topic in parts: a chain's parts, and the tile.

    A program takes ROWS parts, and a word of each at a time.
    """
    n_chains, n_words, width = shape
    n_parts, topics = -(-n_words // (_WORDS_A_PART if on_gpu else 2)), power_of_two(width)
    rows = _rows(n_chains * n_parts, topics, on_gpu, WARP * _VECTOR)
    return n_parts, {"ROWS": rows, "TOPICS": topics} | launch_options(max(topics // 1024, 1))


def grid(n_items: int, tile: Tile) -> tuple[int]:
    return (-(-n_items // tile["ROWS"]),)
