#!/usr/bin/env python3
"""Evaluates large .npy files of positions on a Ray cluster, with one actor for each device.

The files are read and written here, a chunk at a time, so they may be larger than memory, and the
nodes need no shared disk. Each node needs the packages winofuse and ray.
"""

import argparse
import contextlib
import logging
import sys
import tempfile
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from local_cluster import local_cluster
from numpy.typing import NDArray

import winofuse

Arrays = dict[str, NDArray[Any]]

CHUNKS_IN_FLIGHT = 2  # for each actor, so that one travels while another is evaluated

# Ray knows no OpenCL devices, so the actors pick theirs by id, and need to see them all.
WORKER_ENVIRONMENT = {"RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1"}


def pick_devices() -> list[str]:
    """This node's GPUs, NVIDIA's through CUDA if it can; its OpenCL CPUs if it has no GPU."""
    found = [device for device in winofuse.devices() if device.kind != "reference"]
    on_cuda = {device.name for device in found if device.id.startswith("cuda:")}
    found = [d for d in found if d.id.startswith("cuda:") or d.name not in on_cuda]
    return [d.id for d in found if d.kind != "cpu"] or [d.id for d in found]


class Evaluator:
    """The actor."""

    def __init__(self, network: str | bytes, device: str, options: winofuse.Options) -> None:
        self.net = winofuse.load(network, device, **options)

    def evaluate(self, inputs: Arrays) -> Arrays:
        return self.net(**inputs)


@dataclass
class Worker:
    name: str
    actor: Any
    in_flight: int = 0
    positions: int = 0
    failed: bool = False


def start_workers(network: str | bytes, options: winofuse.Options) -> list[Worker]:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    def on_node(node: dict[str, Any], code: Any) -> Any:
        strategy = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        return ray.remote(code).options(num_cpus=0, scheduling_strategy=strategy)

    nodes = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
    devices = ray.get([on_node(node, pick_devices).remote() for node in nodes])
    shared = ray.put(network)
    return [
        Worker(
            f"{node['NodeManagerAddress']} {device}",
            on_node(node, Evaluator).remote(shared, device, options),
        )
        for node, ids in zip(nodes, devices, strict=True)
        for device in ids
    ]


def evaluate(workers: list[Worker], inputs: Arrays, chunk: int) -> Iterator[tuple[slice, Arrays]]:
    """Yields each chunk's rows and outputs. A worker that fails leaves its chunks to the others."""
    import ray

    count = len(next(iter(inputs.values())))
    waiting = deque(slice(first, min(first + chunk, count)) for first in range(0, count, chunk))
    running: dict[Any, tuple[Worker, slice]] = {}
    while waiting or running:
        free = [w for w in workers if not w.failed and w.in_flight < CHUNKS_IN_FLIGHT]
        if waiting and free:
            worker, rows = min(free, key=lambda w: w.in_flight), waiting.popleft()
            part = {name: np.asarray(array[rows]) for name, array in inputs.items()}
            running[worker.actor.evaluate.remote(part)] = worker, rows
            worker.in_flight += 1
            continue
        if not running:
            raise RuntimeError("no working device is left")
        (result,), _ = ray.wait(list(running))
        worker, rows = running.pop(result)
        worker.in_flight -= 1
        try:
            outputs = ray.get(result)
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None)
            if isinstance(cause, winofuse.InvalidError | TypeError):  # no device would do better
                raise cause from None
            if not worker.failed:
                print(f"{worker.name} failed: {error}", file=sys.stderr)
            worker.failed = True
            waiting.appendleft(rows)
        else:
            worker.positions += rows.stop - rows.start
            yield rows, outputs


def write(chunks: Iterator[tuple[slice, Arrays]], count: int, folder: Path) -> None:
    """The files get their names only when all are complete."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as partial:
        files: dict[str, np.memmap[Any, Any]] = {}
        for rows, outputs in chunks:
            for name, values in outputs.items():
                if name not in files:
                    path = Path(partial, name.strip("/").replace("/", "_") + ".npy")
                    shape = (count, *values.shape[1:])
                    files[name] = np.lib.format.open_memmap(path, "w+", values.dtype, shape)
                files[name][rows] = values
        for file in files.values():
            file.flush()
        for path in list(Path(partial).iterdir()):
            path.replace(folder / path.name)


def open_inputs(arguments: list[str]) -> tuple[Arrays, int]:
    inputs = {}
    for argument in arguments:
        name, _, path = argument.partition("=")
        if not path:
            raise ValueError(f"--input takes NAME=F.npy, not '{argument}'")
        inputs[name] = np.load(path, mmap_mode="r")
    counts = {len(array) if array.ndim > 1 else 0 for array in inputs.values()}
    if len(counts) > 1 or 0 in counts:
        raise ValueError("the inputs must hold the same number of positions, and at least one")
    return inputs, counts.pop()


def connect(address: str | None) -> contextlib.AbstractContextManager[Any]:
    if address is None:
        return local_cluster(WORKER_ENVIRONMENT)
    import ray

    return ray.init(
        address, runtime_env={"env_vars": WORKER_ENVIRONMENT}, logging_level=logging.WARNING
    )


def run(arguments: argparse.Namespace) -> None:
    inputs, count = open_inputs(arguments.input)
    winofuse.Model(arguments.net)  # a bad file fails here, before a cluster starts
    network = Path(arguments.net).read_bytes() if Path(arguments.net).is_file() else arguments.net
    options = winofuse.Options(precision=arguments.precision, max_batch=arguments.batch)
    with connect(arguments.address):
        workers = start_workers(network, options)
        write(evaluate(workers, inputs, arguments.chunk), count, arguments.output)
    for worker in workers:
        print(f"{worker.name}: {worker.positions} positions")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("net", help="a network file, demo or random:SPEC")
    parser.add_argument("--input", action="append", required=True, metavar="NAME=F.npy")
    parser.add_argument("--output", type=Path, required=True, metavar="DIR")
    parser.add_argument("--address", help="of a running cluster; default: start one here")
    parser.add_argument("--precision", choices=["auto", "fp32", "fp16"], default="auto")
    parser.add_argument("--batch", type=positive, default=256, help="default 256")
    parser.add_argument("--chunk", type=positive, default=4096, help="positions in one message")
    try:
        run(parser.parse_args())
    except (winofuse.Error, OSError, RuntimeError, TypeError, ValueError) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
