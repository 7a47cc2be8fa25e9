"""Arrays in the host's memory."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._compiled import FLOAT32, Compiled, Port
from ._errors import InvalidError, NotFiniteError
from ._model import Shape


def as_numpy(array: Any) -> NDArray[Any]:
    if hasattr(array, "__dlpack__") and not hasattr(array, "__array__"):
        return np.from_dlpack(array)
    return np.asarray(array)


def _cast(array: NDArray[Any], port: Port) -> NDArray[Any]:
    """Floats may be rounded, but no value may become another one."""
    if array.dtype.kind not in "biuf" or port.dtype.kind not in "uf":
        raise port.refuse_type(array.dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        cast = array.astype(port.dtype, order="C")
    if port.dtype.kind == "u":
        changed = cast != array
    else:
        changed = np.isinf(cast)
        changed[changed] = np.isfinite(array[changed])
    if changed.any():
        raise InvalidError(
            f"input '{port.name}' holds {array[changed][0]}, which {port.dtype} cannot hold"
        )
    return cast


def evaluate(
    run: Callable[[int, list[Any], list[Any]], None],
    ports: list[Port],
    count: int,
    arrays: list[Any],
    shapes: list[Shape],
) -> list[Any]:
    """Has `run` fill new outputs. A NotFiniteError takes them along."""
    outputs = [np.empty(shape, FLOAT32) for shape in shapes]
    try:
        run(count, arrays, outputs)
    except NotFiniteError as error:
        error.outputs = {port.name: y for port, y in zip(ports, outputs, strict=True)}
        finite = [np.isfinite(y).reshape(count, -1).all(axis=1) for y in outputs]
        error.positions = np.flatnonzero(~np.all(finite, axis=0)).tolist()
        raise
    return outputs


class HostArrays:
    def site(self, array: Any) -> None:
        return None

    def convert(self, array: NDArray[Any], port: Port) -> NDArray[Any]:
        return np.ascontiguousarray(array) if array.dtype == port.dtype else _cast(array, port)

    def run(self, net: Compiled, count: int, arrays: list[Any], shapes: list[Shape]) -> list[Any]:
        return evaluate(net.run, net.outputs, count, arrays, shapes)
