"""An entry point to the categorical draw of the Triton kernels."""

import torch
import triton
import triton.language as tl

from torchtopics.core.ops.resample.triton_choose import choose_topic, load_topics


@triton.jit
def _choose(weights, u, out, width, ROWS: tl.constexpr):
    rows, lane = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, 16)[None, :]
    blocks = load_topics(weights + rows * width, lane, width, 16, 3)
    tl.store(out + rows, choose_topic(blocks, tl.load(u + rows), lane, 16))


def choose_rows(weights, u):
    out = torch.zeros(len(u), dtype=torch.int32, device=u.device)
    _choose[(len(u) // 64,)](weights, u, out, weights.shape[1], ROWS=64)
    return out.cpu().numpy()
