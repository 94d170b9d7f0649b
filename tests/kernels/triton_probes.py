"""An entry point to the categorical draw of the Triton kernels."""

import torch
import triton
import triton.language as tl

from torchtopics.ops.resample.triton_kernel import choose


@triton.jit
def _choose(weights, u, out, width, ROWS: tl.constexpr):
    rows, k = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, 64)[None, :]
    tl.store(
        out + rows, choose(tl.load(weights + rows[:, None] * width + k, k < width, 0.0), tl.load(u + rows), k)
    )


def choose_rows(weights, u):
    out = torch.zeros(len(u), dtype=torch.int32, device=u.device)
    _choose[(len(u) // 64,)](weights, u, out, weights.shape[1], ROWS=64)
    return out.cpu().numpy()
