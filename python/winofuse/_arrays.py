"""The kinds of array that a net takes. It returns the kind that it was given."""

import functools
import sys
from typing import Any, Protocol

import numpy as np

from . import _cuda, _dlpack, _host, _opencl
from ._compiled import Compiled, Port
from ._device import Site
from ._model import Shape


class Kind(Protocol):
    def site(self, array: Any) -> Site | None:
        """Where the array lies; None for the host."""

    def convert(self, array: Any, port: Port) -> Any:
        """The array in C order and of the port's type; no copy if it is so already."""

    def run(self, net: Compiled, count: int, arrays: list[Any], shapes: list[Shape]) -> list[Any]:
        """Evaluates converted arrays into new ones of these shapes."""


HOST: Kind = _host.HostArrays()
_LIBRARIES: list[tuple[str, str, Kind]] = [
    ("torch", "Tensor", _cuda.TorchTensors()),
    ("cupy", "ndarray", _cuda.CupyArrays()),
    ("pyopencl.array", "Array", _opencl.OpenclArrays()),
]
_DLPACK: Kind = _dlpack.DlpackTensors()


@functools.lru_cache
def _kind_of(array_type: type) -> Kind:
    # A library that is not imported has made no array, so none needs importing.
    for module, name, kind in _LIBRARIES:
        if issubclass(array_type, getattr(sys.modules.get(module), name, ())):
            return kind
    return _DLPACK if hasattr(array_type, "__dlpack_device__") else HOST


def locate(array: Any, home: Site | None = None) -> tuple[Kind, Site | None, Any]:
    """The array's kind and site, and the array as that kind takes it. `home` is the net's site."""
    if type(array) is np.ndarray:
        return HOST, None, array
    kind = _kind_of(array.__class__)
    site = kind.site(array)
    if site is None:
        return HOST, None, _host.as_numpy(array)
    if site is _dlpack.MANAGED:
        site = home if str(home).startswith("cuda:") else "cuda:0"
    return kind, site, _dlpack.Borrowed(array) if kind is _DLPACK else array
