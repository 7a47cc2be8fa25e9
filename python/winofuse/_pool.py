"""One network on several devices."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import HOST, locate
from ._device import DeviceInfo
from ._device import devices as list_devices
from ._errors import InvalidError, NotFiniteError
from ._host import evaluate
from ._interrupts import PATIENCE_S
from ._model import Model, Shape, Source
from ._net import Net, load

Outputs = dict[str, NDArray[np.float32]]
Call = tuple[int, list[NDArray[Any]], list[Shape]]  # positions, inputs, the outputs' shapes


@dataclass(frozen=True)
class DeviceStats:
    device: DeviceInfo
    positions: int
    batches: int
    positions_per_s: float
    """Of late, while it had work."""
    failure: str | None
    """Why it gets no more work."""


def _chosen(devices: str | Iterable[object]) -> list[object]:
    if not isinstance(devices, str):
        return list(devices)
    if devices != "all":
        return [device.strip() for device in devices.split(",")]
    found = [device for device in list_devices() if device.kind != "reference"]
    on_cuda = {device.name for device in found if device.id.startswith("cuda:")}
    # With no device, "auto" says why each API has none.
    return [d for d in found if d.id.startswith("cuda:") or d.name not in on_cuda] or ["auto"]


class Pool:
    """A network on several devices. Each batch goes to the one that will have it done in time.

    `devices` is "all", ids with commas between them, or a list of what `load` takes. The other
    arguments are those of `load`. Any number of threads may call a pool.
    """

    def __init__(
        self, source: Source | Model, devices: str | Iterable[object] = "all", **options: Any
    ) -> None:
        nets: list[Net] = []
        for device in _chosen(devices):
            nets.append(load(nets[0].model if nets else source, device, **options))
        self._take(nets)

    def _take(self, nets: list[Net]) -> None:
        self._handle = _native.pool_create(*(net._home.handle for net in nets))
        self._nets, self._first = nets, nets[0]
        self._inputs, self._outputs = self._first._home.inputs, self._first._home.outputs
        self._max_batch = self._first._home._max_batch
        self._shapes = [port.shape for port in self._outputs]
        self._lock = threading.RLock()  # held to change weights, and by calls of several parts

    @property
    def model(self) -> Model:
        return self._first.model

    @property
    def inputs(self) -> dict[str, Shape]:
        return self._first.inputs

    @property
    def outputs(self) -> dict[str, Shape]:
        return self._first.outputs

    def __repr__(self) -> str:
        where = ",".join(net.device.id for net in self._nets)
        return f"<winofuse.Pool on {where}: {self.model.description}>"

    def __call__(self, /, *arrays: object, **named: object) -> Outputs:
        """As a Net's call, for arrays on the host and the board that the pool was made for."""
        return self._evaluate(*self._prepare(arrays, named))

    async def run_async(self, /, *arrays: object, **named: object) -> Outputs:
        """The same, while the event loop goes on."""
        return await asyncio.to_thread(self._evaluate, *self._prepare(arrays, named))

    def set_weights(self, source: Source | Model) -> None:
        """As a Net's, for every device. No call mixes old weights and new."""
        model = self.model._read_alike(source, self.model.board)
        self._first._home.refuse_child()
        with self._lock:
            _native.pool_set_weights(self._handle, model._handle)
            for net in self._nets:
                net._model = model

    def stats(self) -> list[DeviceStats]:
        """What each device has done."""
        return [
            DeviceStats(net.device, *_native.pool_stats(self._handle, index))
            for index, net in enumerate(self._nets)
        ]

    def _prepare(self, arrays: tuple[Any, ...], named: dict[str, Any]) -> Call:
        if named or len(arrays) != len(self._inputs):
            arrays = self._first._in_order(arrays, named)
        inputs, single = [], True
        for given, port in zip(arrays, self._inputs, strict=True):
            kind, _, array = locate(given)
            if kind is not HOST:
                raise InvalidError(f"input '{port.name}' is on a device; only a Net takes that")
            inputs.append(HOST.convert(array, port))
            single = single and array.shape == port.shape
        if single:
            return 1, inputs, self._shapes
        (count,) = self._first._batch_of(inputs, self._inputs)
        return count, inputs, [(count, *shape) for shape in self._shapes]

    def _evaluate(self, count: int, inputs: list[Any], shapes: list[Shape]) -> Outputs:
        outputs = evaluate(self._run, self._outputs, count, inputs, shapes)
        return dict(zip(self._first._output_names, outputs, strict=True))

    def _run(self, count: int, inputs: list[Any], outputs: list[Any]) -> None:
        """A long call goes in parts, so that Ctrl-C is seen. They grow until they take a while."""
        size = 2 * self._max_batch * len(self._nets)
        if count <= size:
            _native.pool_run(self._handle, count, inputs, outputs)
            return
        self._first._home.refuse_child()
        done, spoilt = 0, None
        with self._lock:
            while done < count:
                part, start = slice(done, min(done + size, count)), time.perf_counter()
                try:
                    parts = [x[part] for x in inputs], [y[part] for y in outputs]
                    _native.pool_run(self._handle, part.stop - done, *parts)
                except NotFiniteError as error:
                    spoilt = spoilt or NotFiniteError(f"counting from position {done}: {error}")
                done = part.stop
                size *= 2 if time.perf_counter() - start < 2 * PATIENCE_S else 1
        if spoilt:
            raise spoilt
