"""A pretend GPU. CPU tensors are marked as being on cuda:0, and keep their real values.

It refuses what a card refuses (mixed devices, ``numpy()``), and lists whatever would make the host
wait. It knows nothing of streams or races.
"""

from contextlib import nullcontext
from functools import partial
from unittest.mock import MagicMock

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU = torch.device("cuda", 0)
_READS = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "equal"}
_SIZE_FROM_VALUES = {"nonzero", "unique", "masked_select", "bincount"}
_INDEXING = {"__getitem__", "__setitem__"}


def on_gpu(tensor):
    with torch._C.DisableTorchFunction():
        return tensor.layout == torch.strided and getattr(tensor.untyped_storage(), "on_gpu", False)


def _tensors(values):
    return [each for each in tree_leaves(values) if isinstance(each, torch.Tensor)]


def _marked(result):
    for tensor in _tensors(result):
        tensor.untyped_storage().on_gpu = True
    return result


def _does_work(name, arguments, result):
    """A view or a question about a shape launches nothing."""
    with torch._C.DisableTorchFunction():
        given, made = (
            {each.untyped_storage()._cdata for each in _tensors(part)} for part in (arguments, result)
        )
    writes = name == "__setitem__" or name.startswith("__i") or (name[-1] == "_" and name[-2] != "_")
    return writes or bool(made - given)


class PretendGPU(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.waits, self.n_launches = [], 0
        self.largest_download = 0  # in elements

    def _move(self, tensor, to_gpu, dtype=None, non_blocking=False):
        if to_gpu == on_gpu(tensor):
            converted = tensor.to(dtype or tensor.dtype)
            return _marked(converted) if to_gpu else converted
        if not to_gpu:
            self.largest_download = max(self.largest_download, tensor.numel())
        if not non_blocking:
            self.waits.append("a blocking copy")
        copy = tensor.to(dtype or tensor.dtype, copy=True)
        return _marked(copy) if to_gpu else copy

    def _to(self, tensor, *targets, device=None, dtype=None, non_blocking=False):
        to_gpu = on_gpu(tensor)
        for target in *targets, device:
            if isinstance(target, torch.Tensor):
                to_gpu, dtype = on_gpu(target), target.dtype
            elif isinstance(target, torch.dtype):
                dtype = target
            elif isinstance(target, str | torch.device):
                to_gpu = torch.device(target).type == "cuda"
        return self._move(tensor, to_gpu, dtype, non_blocking)

    def _check(self, name, arguments, options):
        """For an operation with a tensor on the GPU."""
        from_host = [each for each in _tensors((arguments, options)) if not on_gpu(each) and each.dim()]
        if name in ("numpy", "__array__", "pin_memory"):
            raise TypeError(f"{name} of a tensor on the GPU")
        if name in _INDEXING:
            index = arguments[1] if isinstance(arguments[1], tuple) else (arguments[1],)
            masks = any(each.dtype == torch.bool for each in _tensors(index))
            if from_host or masks or any(isinstance(each, list | np.ndarray) for each in index):
                self.waits.append("an index or a value from the host, or a mask")
            if not on_gpu(arguments[0]) and any(map(on_gpu, _tensors(index))):
                raise RuntimeError("a host tensor indexed from the GPU")
            if name == "__getitem__" or not _tensors(index):  # assigning to a slice is a copy
                return
            from_host = [each for each in _tensors(arguments[2]) if not on_gpu(each) and each.dim()]
        if name == "copy_":
            self.waits += ["a blocking copy"] * bool(from_host and not options.get("non_blocking"))
        elif from_host:
            raise RuntimeError(f"{name} mixes devices")
        if name in _READS | _SIZE_FROM_VALUES or (
            name == "repeat_interleave" and "output_size" not in options
        ):
            self.waits.append(name)

    def __torch_function__(self, function, types, arguments=(), options=None):
        name, options = function.__name__, dict(options or {})
        if name == "__get__":
            name = function.__self__.__name__
            if name in ("device", "is_cuda", "is_cpu") and on_gpu(arguments[0]):
                return {"device": GPU, "is_cuda": True, "is_cpu": False}[name]
        if name == "to":
            return self._to(*arguments, **options)
        if name in ("cpu", "cuda"):
            return self._move(arguments[0], name == "cuda")
        result_on_gpu = any(map(on_gpu, _tensors((arguments, options))))
        if result_on_gpu:
            self._check(name, arguments, options)
        if name == "pin_memory":
            return arguments[0]
        if options.get("device") is not None and torch.device(options["device"]).type == "cuda":
            self.waits += ["a blocking copy"] * (name in ("tensor", "as_tensor") and not result_on_gpu)
            return _marked(function(*arguments, **options | {"device": "cpu"}))
        result = function(*arguments, **options)
        self.n_launches += result_on_gpu and _does_work(name, arguments, result)
        return _marked(result) if result_on_gpu and name != "copy_" else result


class Recording:
    """Stands for a CUDA graph: one launch, on the arguments that it was recorded with, and no waiting."""

    def __init__(self, gpu, step, arguments):
        self.gpu, self.step, self.arguments, self.graph = gpu, step, arguments, self

    def replay(self):
        n_waits, n_launches = len(self.gpu.waits), self.gpu.n_launches
        self.result = self.step(*self.arguments)
        assert not self.gpu.waits[n_waits:], f"{self.step} cannot be recorded"
        self.gpu.n_launches = n_launches + 1


def install(monkeypatch):
    """Make torch.cuda report one card, and have Triton's interpreter take only tensors that are on it."""
    answers = {"is_available": True, "device_count": 1, "current_device": 0, "mem_get_info": (2**34, 2**34)}
    answers |= {"memory_reserved": 0, "memory_allocated": 0, "synchronize": None}
    answers |= {
        "device": nullcontext(),
        "stream": nullcontext(),
        "Stream": MagicMock(),
        "current_stream": MagicMock(),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *arguments, answer=answer: answer)
    monkeypatch.setattr(torch.Tensor, "record_stream", lambda tensor, stream: None)
    gpu = PretendGPU()
    monkeypatch.setattr("torchtopics.core.ops.graphs._record", partial(Recording, gpu))
    monkeypatch.setattr("torchtopics.core.ops.selection._failure", lambda *arguments: None)

    from triton.runtime.interpreter import GridExecutor

    launch = GridExecutor.__call__

    def checked(executor, *arguments, **options):
        assert all(map(on_gpu, _tensors((arguments, options)))), f"{executor.fn.__name__} got a host tensor"
        with torch._C.DisableTorchFunction():
            return launch(executor, *arguments, **options)

    monkeypatch.setattr(GridExecutor, "__call__", checked)
    return gpu
