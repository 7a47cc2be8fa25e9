"""CUDA tensors of any other library, through DLPack. That protocol cannot tell a library when its
tensor is no longer read, so these calls wait for the device."""

import contextlib
import ctypes
import functools
import math
import weakref
from collections.abc import Iterator
from typing import Any

from . import _errors, _native
from ._compiled import Compiled, Port, check_device_cast
from ._device import Site
from ._errors import InvalidError, UnsupportedError
from ._model import Shape

_CPU, _CUDA, _CUDA_PINNED, _CUDA_MANAGED = 1, 2, 3, 13
_TYPES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_LEGACY_STREAM = 1  # DLPack's name for it
_CUDA_OUT_OF_MEMORY = 2

MANAGED: Site = "managed"
"""Any CUDA device can read such memory, and DLPack gives it no index."""


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(function: str, *arguments: object) -> None:
    code = getattr(_driver(), function)(*arguments)
    if code:
        kind = _errors.OutOfMemoryError if code == _CUDA_OUT_OF_MEMORY else _errors.DriverError
        error = kind(f"{function} failed with CUDA error {code}")
        error.driver_code = code
        raise error


@contextlib.contextmanager
def _primary_context(index: int) -> Iterator[None]:
    device, context = ctypes.c_int(), ctypes.c_void_p()
    _call("cuDeviceGet", ctypes.byref(device), index)
    with contextlib.ExitStack() as undo:
        _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
        undo.callback(_call, "cuDevicePrimaryCtxRelease_v2", device)
        _call("cuCtxPushCurrent_v2", context)
        undo.callback(_call, "cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))
        yield


def _free(index: int, address: int, _keeps_context: object) -> None:
    with _primary_context(index):
        _call("cuCtxSynchronize")  # a consumer's stream may still be reading
        _call("cuMemFree_v2", ctypes.c_uint64(address))


class CudaTensor:
    """A finished float32 output on a CUDA device. Pass it to a library's from_dlpack."""

    def __init__(self, net: Compiled, index: int, shape: Shape) -> None:
        address, size = ctypes.c_uint64(), ctypes.c_size_t(4 * max(math.prod(shape), 1))
        _call("cuMemAlloc_v2", ctypes.byref(address), size)
        self.shape = shape
        self._index = index
        self._address = address.value
        weakref.finalize(self, _free, index, self._address, net.device).atexit = False

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA, self._index

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: object = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        device = self.__dlpack_device__()
        if copy or dl_device not in (None, device):
            raise BufferError("this tensor can be shared where it is, but not copied")
        return _native.dlpack_make(self, self._address, device, self.shape)


class Borrowed:
    """A producer's tensor, ready for work on the legacy default stream."""

    def __init__(self, source: Any) -> None:
        self.source = source
        try:
            self._capsule = source.__dlpack__(stream=_LEGACY_STREAM, max_version=(1, 0))
        except TypeError:  # a producer from before DLPack 1.0
            self._capsule = source.__dlpack__(stream=_LEGACY_STREAM)
        self.address, code, bits, shape, self.in_c_order = _native.dlpack_read(self._capsule)
        self.shape = tuple(shape)
        self.type = f"{_TYPES[code]}{bits}" if code in _TYPES else f"of DLPack's type {code}"

    def namespace(self) -> Any:
        """Its library's functions, if that follows the array API standard."""
        return getattr(self.source, "__array_namespace__", lambda: None)()


class DlpackTensors:
    def site(self, array: Any) -> Site | None:
        kind, index = array.__dlpack_device__()
        if kind in (_CPU, _CUDA_PINNED):
            return None
        if kind not in (_CUDA, _CUDA_MANAGED):
            raise UnsupportedError(f"DLPack's device type {int(kind)} is neither the host nor CUDA")
        return MANAGED if kind == _CUDA_MANAGED else f"cuda:{index}"

    def convert(self, array: Borrowed, port: Port) -> Borrowed:
        if array.type != port.dtype.name:
            check_device_cast(array.type, port)
            if (library := array.namespace()) is None:
                raise port.refuse_type(array.type)
            array = Borrowed(library.astype(array.source, getattr(library, port.dtype.name)))
        if not array.in_c_order and (library := array.namespace()) is not None:
            flat = library.asarray(library.reshape(array.source, (-1,)), copy=True)
            array = Borrowed(library.reshape(flat, array.shape))
        if not array.in_c_order:
            raise InvalidError(f"input '{port.name}' must be contiguous and in C order")
        return array

    def run(self, net: Compiled, count: int, arrays: list[Any], shapes: list[Shape]) -> list[Any]:
        index = int(net.device.info.id.removeprefix("cuda:"))
        with _primary_context(index):
            outputs = [CudaTensor(net, index, shape) for shape in shapes]
            try:
                addresses = [a.address for a in arrays] + [a._address for a in outputs]
                net.enqueue(_native.runner_enqueue_cuda, count, addresses, 0)
            finally:
                _call("cuStreamSynchronize", None)
        library = arrays[0].namespace()
        return outputs if library is None else [library.from_dlpack(each) for each in outputs]
