#!/usr/bin/env python3
"""Measures the time that a call from Python adds to the C library's own.

The extension's call into the library is timed inside each call from Python, and taken away. Its
own cost, measured on a batch of no positions, is added back. The timers count against Python.
"""

import argparse
import functools
import importlib
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np

import winofuse
from winofuse import _native

NATIVE_CALLS = {
    "numpy": "net_run",
    "pyopencl": "runner_enqueue_cl",
    "torch": "runner_enqueue_cuda",
    "cupy": "runner_enqueue_cuda",
}


def open_library(name: str, device: str) -> tuple[object, Callable[[Any], Any], Callable[[], Any]]:
    """The device for `load`, a function that makes the library's arrays, and one that waits."""
    library = importlib.import_module(name)
    if name == "torch":
        return device, lambda array: library.from_numpy(array).cuda(), library.cuda.synchronize
    if name == "cupy":
        return device, library.asarray, library.cuda.Device().synchronize
    if name == "pyopencl":
        queue = library.CommandQueue(library.create_some_context(interactive=False))
        arrays = importlib.import_module("pyopencl.array")
        return queue, lambda array: arrays.to_device(queue, array), queue.finish
    return device, np.asarray, lambda: None


def extension_ns(native: Callable[..., Any], arguments: tuple[Any, ...]) -> float:
    first, *rest = arguments
    if isinstance(first, tuple):  # a runner's job
        arguments = ((*first[:2], 0, *first[3:]), *rest)
    else:
        arguments = (first, 0, *rest[1:])
    start = time.perf_counter_ns()
    for _ in range(1000):
        native(*arguments)
    return (time.perf_counter_ns() - start) / 1000


def measure(call: Callable[[], Any], name: str, wait: Callable[[], Any], calls: int) -> Any:
    """Microseconds of each call: in all, and added by Python."""
    native, clock = getattr(_native, name), time.perf_counter_ns
    inside, last = 0, ()

    def timed(*arguments: Any) -> Any:
        nonlocal inside, last
        last, start = arguments, clock()
        result = native(*arguments)
        inside = clock() - start
        return result

    rows = []
    with mock.patch.object(_native, name, timed):
        for _ in range(calls + calls // 10):
            start = clock()
            call()
            whole = clock() - start
            rows.append((whole, whole - inside))
            wait()
    return (np.array(rows[-calls:]) + np.array([0, extension_ns(native, last)])).T / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("net", nargs="?", default="demo")
    parser.add_argument("--device", default="auto", help="pyopencl takes its own from PYOPENCL_CTX")
    parser.add_argument("--arrays", nargs="+", choices=NATIVE_CALLS, default=["numpy"])
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--calls", type=int, default=2000)
    options = parser.parse_args()

    print(f"{'arrays':<9} {'call_us':>9} {'added_us':>9} {'p10..p90':>12}  device")
    nets: dict[object, winofuse.Net] = {}
    for name in options.arrays:
        device, make_array, wait = open_library(name, options.device)
        if device not in nets:
            nets[device] = winofuse.load(options.net, device, max_batch=options.batch)
        net = nets[device]
        inputs = [make_array(np.ones((options.batch, *s), np.float32)) for s in net.inputs.values()]
        call = functools.partial(net, *inputs)
        whole, added = measure(call, NATIVE_CALLS[name], wait, options.calls)
        low, median, high = np.percentile(added, [10, 50, 90])
        spread = f"{low:.1f}..{high:.1f}"
        print(f"{name:<9} {np.median(whole):9.1f} {median:9.1f} {spread:>12}  {net.device.name}")


if __name__ == "__main__":
    main()
