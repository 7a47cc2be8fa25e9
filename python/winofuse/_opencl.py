"""pyopencl's arrays. Work goes to the first input's queue, and is ordered by the arrays' events."""

from __future__ import annotations

import functools
import struct
import sys
from typing import Any

import numpy as np

from . import _native
from ._compiled import FLOAT32, Compiled, Port, check_device_cast
from ._device import Site
from ._errors import InvalidError
from ._model import Shape


def _gather(array: Any) -> Any:
    """A copy in C order. pyopencl copies no strided array, but it can take values by index."""
    cl = sys.modules["pyopencl"]
    size = array.dtype.itemsize
    steps = [np.arange(n) * stride for n, stride in zip(array.shape, array.strides, strict=True)]
    places = sum(np.ix_(*steps), array.offset)
    whole = cl.array.Array(
        array.queue, (array.base_data.size // size,), array.dtype, data=array.base_data
    )
    # Filled as it is made: an enqueued copy from the host would wait for the queue.
    indices = np.ravel(places) // size
    filled = cl.Buffer(array.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=indices)
    on_device = cl.array.Array(array.queue, indices.shape, indices.dtype, data=filled)
    return cl.array.take(whole, on_device).reshape(array.shape)


def _after(array: Any, step: Any) -> Any:
    """`step(array)`, in the order of the array's events, which pyopencl's conversions ignore."""
    sys.modules["pyopencl"].enqueue_barrier(array.queue, wait_for=array.events)
    result = step(array)
    array.add_event(result.events[-1])
    return result


@functools.lru_cache(maxsize=4096)
def _template(shape: Shape) -> dict[str, Any]:
    return dict(vars(sys.modules["pyopencl"].array.Array(None, shape, FLOAT32, data=object())))


def _new_output(cl: Any, like: Any, shape: Shape) -> Any:
    """pyopencl's constructor takes longer than all the rest of a call, so its result is reused."""
    output = object.__new__(cl.array.Array)
    vars(output).update(_template(shape))
    output.context, output.queue, output.allocator = like.context, like.queue, like.allocator
    output.events = []
    if like.allocator is None:
        output.base_data = cl.Buffer(like.context, cl.mem_flags.READ_WRITE, output.nbytes)
    else:
        output.base_data = like.allocator(output.nbytes)
    return output


class OpenclArrays:
    def site(self, array: Any) -> Site:
        if array.queue is None:
            raise InvalidError("a pyopencl array has no queue; use its with_queue")
        return array.context.int_ptr, array.queue.device.int_ptr

    def convert(self, array: Any, port: Port) -> Any:
        if not array.size:
            return array
        if not isinstance(array.base_data, sys.modules["pyopencl"].MemoryObjectHolder):
            raise InvalidError(f"input '{port.name}' is in shared virtual memory, not in a buffer")
        if array.dtype != port.dtype:
            check_device_cast(array.dtype.name, port)
        if not array.flags.c_contiguous:
            array = _after(array, _gather)
        if array.dtype != port.dtype:
            array = _after(array, lambda source: source.astype(port.dtype))
        return array

    def run(self, net: Compiled, count: int, arrays: list[Any], shapes: list[Shape]) -> list[Any]:
        cl = sys.modules["pyopencl"]
        first, queue = arrays[0], arrays[0].queue
        if not count:
            return [cl.array.empty(queue, shape, FLOAT32) for shape in shapes]
        outputs = [_new_output(cl, first, shape) for shape in shapes]
        for array in arrays[1:]:
            array.queue.flush()  # or its events might never come, for a queue that waits for them
        events = [event for array in arrays for event in array.events]
        wait_list = struct.pack(f"{len(events)}P", *[event.int_ptr for event in events])
        every = arrays + outputs
        memories = [array.base_data.int_ptr for array in every]
        offsets = struct.pack(f"{len(every)}N", *[array.offset for array in every])
        address = net.enqueue(
            _native.runner_enqueue_cl, count, memories, offsets, queue.int_ptr, wait_list
        )
        done = cl.Event.from_int_ptr(address, retain=False)
        queue.flush()
        for array in every:  # what next writes to an input must wait too
            array.add_event(done)
        return outputs
