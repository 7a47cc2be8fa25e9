"""One wf_net: a model on one board, compiled for one device."""

from __future__ import annotations

import itertools
import math
import os
import threading
import time
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._device import Device
from ._errors import InvalidError
from ._interrupts import PATIENCE_S, interruptibly
from ._model import Model, Shape
from ._options import PACKED_PLANE, choices

FLOAT32 = np.dtype(np.float32)


@dataclass(frozen=True, slots=True)
class Port:
    """One position of an input or an output, as the caller stores it."""

    name: str
    shape: Shape
    dtype: np.dtype[Any]

    def refuse_type(self, found: object) -> InvalidError:
        wanted = "winofuse.PACKED_PLANE" if self.dtype == PACKED_PLANE else self.dtype
        return InvalidError(f"input '{self.name}' is {found}, and cannot be taken as {wanted}")


def check_device_cast(found: str, port: Port) -> None:
    """Values on a device cannot be checked without a wait, so only its types are compared."""
    numbers = ("bool",) if port.dtype.kind == "u" else ("bool", "int", "uint", "float", "bfloat")
    if port.dtype == PACKED_PLANE or not found.startswith(numbers):
        raise port.refuse_type(found)


def _ports(shapes: dict[str, Shape], layout: str, board_type: str) -> list[Port]:
    def port(name: str, shape: Shape) -> Port:
        dtype: np.dtype[Any] = FLOAT32
        if math.prod(shape[1:]) > 1 and len(shape) == 3:  # one point is a vector to the library
            dtype = PACKED_PLANE if board_type == "packed" else np.dtype(board_type)
        if dtype == PACKED_PLANE:
            shape = shape[:1]
        elif len(shape) == 3 and layout == "nhwc":
            shape = (*shape[1:], shape[0])
        return Port(name, shape, dtype)

    return [port(name, shape) for name, shape in shapes.items()]


def input_ports(model: Model, params: dict[str, int]) -> list[Port]:
    board_type = choices("input_type")[params["input_type"]]
    return _ports(model.inputs, choices("layout")[params["layout"]], board_type)


class Compiled:
    def __init__(
        self, device: Device, model: Model, params: dict[str, int], tuning: bytes | None
    ) -> None:
        self.device = device
        numbers = tuple(params.values())
        self.handle = _native.net_create(device.handle, model._handle, numbers, tuning)
        for index in itertools.count():
            if not (warning := _native.net_warning(self.handle, index)):
                break
            warnings.warn(f"{device.info.id}: {warning}", RuntimeWarning, stacklevel=4)
        precision, self._max_batch, plans = _native.net_info(self.handle)
        self.precision = choices("precision")[precision]
        self.plans = os.fsdecode(plans)
        self.inputs = input_ports(model, params)
        self.outputs = _ports(model.outputs, choices("layout")[params["layout"]], "float32")
        self._runner: _native.Runner | None = None
        self._runner_lock = threading.Lock()
        self._position_s = math.inf  # what one position took in the latest call of several batches

    def run(self, count: int, inputs: list[Any], outputs: list[Any]) -> None:
        """Evaluates host arrays. Only a call that may be long pays for being interruptible."""
        if count <= self._max_batch:
            _native.net_run(self.handle, count, inputs, outputs)
            return
        start = time.perf_counter()
        if count * self._position_s < PATIENCE_S:
            _native.net_run(self.handle, count, inputs, outputs)
        else:
            interruptibly(lambda stop: _native.net_run(self.handle, count, inputs, outputs, stop))
        self._position_s = (time.perf_counter() - start) / count

    def refuse_child(self) -> None:
        """Raises in a forked child, where a lock may be held by a thread that is not there."""
        _native.net_run(self.handle, 0, [], [])

    def enqueue(self, call: Any, count: int, memories: list[int], *rest: object) -> Any:
        """Makes one of the runner's calls. Only nets that meet device arrays pay for a runner."""
        with self._runner_lock:
            if self._runner is None:
                self._runner = _native.runner_create(self.handle)
            return call((self._runner, self.handle, count, memories), *rest)
