"""Gathers single positions into batches: from threads in the library, and from tasks here."""

from __future__ import annotations

import asyncio
import copy
import os
from typing import Any

import numpy as np

from . import _native
from ._compiled import FLOAT32
from ._errors import InvalidError, NotFiniteError
from ._model import Shape
from ._net import Net
from ._options import whole_number
from ._pool import DeviceStats, Outputs, Pool

_CORES_TO_SPIN = 8


def _evaluate_lent(pool: Pool, count: int, inputs: list[Any], shapes: list[Shape]) -> Outputs:
    try:
        return pool._evaluate(count, inputs, shapes)
    finally:
        del pool._handle


def _shaped(outputs: Outputs, shapes: list[Shape] | None) -> Outputs:
    """With the batch axis, if the inputs had one."""
    if shapes is None:
        return outputs
    return {
        name: y.reshape(shape) for (name, y), shape in zip(outputs.items(), shapes, strict=True)
    }


class _Gathering:
    """The positions that one event loop's tasks have sent, and the futures that they await."""

    def __init__(self, pool: Pool, size: int, timer: asyncio.TimerHandle) -> None:
        self.pool, self.timer = pool, timer
        self.inputs = [np.empty((size, *port.shape), port.dtype) for port in pool._inputs]
        self.callers: list[tuple[asyncio.Future[Outputs], list[Shape]]] = []

    def add(self, inputs: list[Any], future: asyncio.Future[Outputs], shapes: list[Shape]) -> None:
        for rows, array in zip(self.inputs, inputs, strict=True):
            rows[len(self.callers)] = array
        self.callers.append((future, shapes))

    def start(self, loop: asyncio.AbstractEventLoop) -> None:
        self.timer.cancel()
        count = len(self.callers)
        shapes = [(count, *shape) for shape in self.pool._shapes]
        work = loop.run_in_executor(None, _evaluate_lent, self.pool, count, self.inputs, shapes)
        work.add_done_callback(self._deliver)

    def _deliver(self, work: asyncio.Future[Outputs]) -> None:
        error = work.exception()
        spoilt = error if isinstance(error, NotFiniteError) else None
        for index, (future, shapes) in enumerate(self.callers):
            if future.done():  # its task was cancelled
                continue
            if error and not spoilt:
                future.set_exception(error)
                continue
            outputs = spoilt.outputs if spoilt else work.result()
            # Copies, since a view that a search keeps would keep the whole batch.
            own = {
                name: rows[index].reshape(shape).copy()
                for (name, rows), shape in zip(outputs.items(), shapes, strict=True)
            }
            if spoilt and index in spoilt.positions:
                failure = NotFiniteError(f"this was position {index} of a batch: {spoilt}")
                failure.outputs, failure.positions = own, [0]
                future.set_exception(failure)
            else:
                future.set_result(own)


class Batcher:
    """Lets many threads, or many asyncio tasks, evaluate one position each.

    A batch starts when it has `max_batch` positions, by default the net's, or when its first has
    waited `deadline_us`. Half the number of callers is a good `max_batch`. With `spin`, a thread
    that has its answer spins briefly for the GIL; the default is to do so with 8 cores or more.

    A batcher borrows a Net's slots, so until it is closed, call the batcher in place of the net.
    A Pool stays open to other calls.
    """

    def __init__(
        self,
        target: Net | Pool,
        max_batch: int | None = None,
        deadline_us: int = 1000,
        *,
        spin: bool | None = None,
    ) -> None:
        if not isinstance(target, Net | Pool):
            raise TypeError(f"a batcher takes a Net or a Pool, not {type(target).__name__}")
        largest = target._max_batch if isinstance(target, Pool) else target._home._max_batch
        self._max_batch = largest if max_batch is None else whole_number("max_batch", max_batch)
        if self._max_batch > largest:
            raise InvalidError(f"max_batch is {max_batch}, but the net's is only {largest}")
        self._deadline_us = whole_number("deadline_us", deadline_us)
        self._gatherings: dict[asyncio.AbstractEventLoop, _Gathering] = {}
        if isinstance(target, Pool):
            self._pool = copy.copy(target)
        else:
            self._pool = object.__new__(Pool)
            self._pool._take([target])
        self._how = (
            (os.cpu_count() or 1) >= _CORES_TO_SPIN if spin is None else spin,
            np.ndarray,
            [(port.dtype, port.shape) for port in self._pool._inputs],
            [(port.name, (port.shape, FLOAT32)) for port in self._pool._outputs],
        )
        # The slots go back with the last reference to these. A traceback keeps its frames'
        # variables, so only this attribute and the work in progress may refer to them.
        self._handles: tuple[_native.Pool, _native.Batcher] | None = (
            self._pool._handle,
            _native.batcher_create(self._pool._handle, self._max_batch, self._deadline_us),
        )
        del self._pool._handle

    def __call__(self, /, *arrays: object, **named: object) -> Outputs:
        """Evaluates one position, and sleeps until it is done. Several are a batch of their own."""
        outputs: Outputs = {}
        shapes = None
        try:
            if not named and _native.batcher_run(self._held()[1], self._how, arrays, outputs):
                return outputs
            count, inputs, shapes = self._pool._prepare(arrays, named)
            if count != 1:
                return _evaluate_lent(self._lend(), count, inputs, shapes)
            ports = zip(inputs, self._pool._inputs, strict=True)
            arrays = tuple(x.reshape(port.shape) for x, port in ports)
            if not _native.batcher_run(self._held()[1], self._how, arrays, outputs):
                raise InvalidError("the batcher cannot read these arrays")
            return _shaped(outputs, shapes)
        except NotFiniteError as error:
            if outputs:
                error.outputs, error.positions = _shaped(outputs, shapes), [0]
            raise

    async def run_async(self, /, *arrays: object, **named: object) -> Outputs:
        """The same for a task. It shares its batch with the other tasks of its event loop."""
        self._held()
        count, inputs, shapes = self._pool._prepare(arrays, named)
        if count != 1:
            return await asyncio.to_thread(_evaluate_lent, self._lend(), count, inputs, shapes)
        loop = asyncio.get_running_loop()
        if loop not in self._gatherings:
            timer = loop.call_later(self._deadline_us / 1e6, self._start, loop)
            self._gatherings[loop] = _Gathering(self._lend(), self._max_batch, timer)
        future: asyncio.Future[Outputs] = loop.create_future()
        self._gatherings[loop].add(inputs, future, shapes)
        if len(self._gatherings[loop].callers) == self._max_batch:
            self._start(loop)
        return await future

    def flush(self) -> None:
        """Starts what has been gathered, without waiting for the deadline."""
        if handles := self._handles:
            _native.batcher_flush(handles[1])
        for loop in list(self._gatherings):
            try:
                loop.call_soon_threadsafe(self._start, loop)
            except RuntimeError:  # the loop has been closed
                self._gatherings.pop(loop, None)

    def stats(self) -> list[DeviceStats]:
        """What each device has done."""
        return self._lend().stats()

    def close(self) -> None:
        """Refuses further calls. Those in progress get their answers; then the slots go back."""
        self.flush()
        self._handles = None

    def __enter__(self) -> Batcher:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _held(self) -> tuple[_native.Pool, _native.Batcher]:
        if handles := self._handles:
            return handles
        raise InvalidError("the batcher is closed")

    def _lend(self) -> Pool:
        pool = copy.copy(self._pool)
        pool._handle = self._held()[0]
        return pool

    def _start(self, loop: asyncio.AbstractEventLoop) -> None:
        if gathering := self._gatherings.pop(loop, None):
            gathering.start(loop)
