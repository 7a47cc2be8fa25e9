"""PyTorch's and CuPy's tensors. As with those libraries' own operations, the work goes to the
current stream and the outputs come from their allocator, so nothing waits."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _native
from ._compiled import FLOAT32, Compiled, Port, check_device_cast
from ._device import Site, refuse_rocm, torch_site
from ._model import Shape


@functools.cache
def _torch_type(dtype: np.dtype[Any]) -> Any:
    return getattr(sys.modules["torch"], dtype.name, None)


@functools.cache
def _torch_stream_getter() -> Callable[[int], int]:
    """The private function saves making a Stream at each call."""
    torch = sys.modules["torch"]
    private: Callable[[int], int] | None = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    return private or (lambda index: torch.cuda.current_stream(index).cuda_stream)


class TorchTensors:
    def site(self, array: Any) -> Site | None:
        return torch_site(array.get_device()) if array.is_cuda else None

    def convert(self, array: Any, port: Port) -> Any:
        wanted = _torch_type(port.dtype)
        if array.dtype is not wanted:
            check_device_cast(str(array.dtype).removeprefix("torch."), port)
            array = array.detach().to(wanted)
        return array.contiguous()

    def run(self, net: Compiled, count: int, arrays: list[Any], shapes: list[Shape]) -> list[Any]:
        like, float32 = arrays[0], _torch_type(FLOAT32)
        if like.dtype is not float32:
            like = like.new_empty(0, dtype=float32)
        outputs = list(map(like.new_empty, shapes))
        addresses = [tensor.data_ptr() for tensor in arrays + outputs]
        stream = _torch_stream_getter()(like.get_device())
        net.enqueue(_native.runner_enqueue_cuda, count, addresses, stream)
        return outputs


class CupyArrays:
    def site(self, array: Any) -> Site:
        if sys.modules["cupy"].cuda.runtime.is_hip:
            raise refuse_rocm()
        return f"cuda:{array.device.id}"

    def convert(self, array: Any, port: Port) -> Any:
        if array.dtype != port.dtype:
            check_device_cast(array.dtype.name, port)
        elif array.flags.c_contiguous:
            return array
        with array.device:
            return array.astype(port.dtype, order="C")

    def run(self, net: Compiled, count: int, arrays: list[Any], shapes: list[Shape]) -> list[Any]:
        cupy = sys.modules["cupy"]
        if arrays[0].device.id != cupy.cuda.runtime.getDevice():
            with arrays[0].device:
                return self.run(net, count, arrays, shapes)
        outputs = [cupy.ndarray(shape, FLOAT32) for shape in shapes]
        addresses = [array.data.ptr for array in arrays + outputs]
        stream = cupy.cuda.get_current_stream().ptr
        net.enqueue(_native.runner_enqueue_cuda, count, addresses, stream)
        return outputs
