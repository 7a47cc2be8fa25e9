#!/usr/bin/env python3
"""Measures winofuse's OpenCL CPU devices, lc0's `blas` backend and onnxruntime, in fp32.

All run on the cores that this process may use, and take turns for several rounds. Each figure is
the best round of the best setting, in positions per second. It prints a Markdown table.
"""

import argparse
import json
import math
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

from lc0_peer import parse_rates
from measuring import MeasurementError, output_of, print_cells

TIMEOUT_S = 600
PEERS = ("lc0 blas", "onnxruntime")
CORES = len(os.sched_getaffinity(0))


def winofuse_rate(args: argparse.Namespace, network: Path, device: str) -> float:
    options = [f"--device={device}", f"--batch={args.batch}", f"--seconds={args.seconds}"]
    command = [args.winofuse, "bench", network, "--precision=fp32", "--json", *options]
    return float(json.loads(output_of(command, TIMEOUT_S))["rows"][0]["positions_per_s"])


def lc0_batches_rate(args: argparse.Namespace, network: Path, batches: int) -> float:
    """lc0 keeps its BLAS to one thread, so each core gets a batch of its own."""
    command = [args.lc0, "backendbench", f"--weights={network}", "--backend=blas"]
    command += [f"--threads={CORES}", f"--batches={batches}"]
    command += [f"--start-batch-size={args.batch}", f"--max-batch-size={args.batch}"]
    rates = parse_rates(output_of(command, TIMEOUT_S))
    if args.batch not in rates:
        raise MeasurementError("lc0 gave no figure; was it built with the blas backend?")
    return rates[args.batch]


def lc0_rate(args: argparse.Namespace, network: Path) -> float:
    guess = lc0_batches_rate(args, network, 2 * CORES)
    turns = max(2, math.ceil(args.seconds * guess / args.batch / CORES))
    return max(guess, lc0_batches_rate(args, network, turns * CORES))


def session_rate(args: argparse.Namespace, model: Path, callers: int) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES // callers
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    port = session.get_inputs()[0]
    planes = np.random.default_rng(1).random((args.batch, *port.shape[1:])) < 0.2
    feed = {port.name: planes.astype(np.float32)}

    def call_repeatedly(_: int) -> float:
        session.run(None, feed)
        began, positions = time.perf_counter(), 0
        while time.perf_counter() < began + args.seconds:
            session.run(None, feed)
            positions += args.batch
        return positions / (time.perf_counter() - began)

    with ThreadPoolExecutor(callers) as pool:
        return sum(pool.map(call_repeatedly, range(callers)))


def onnxruntime_rate(args: argparse.Namespace, model: Path) -> float:
    """The better of one batch on all cores, and a batch on each."""
    return max(session_rate(args, model, callers) for callers in {1, CORES})


def measure(args: argparse.Namespace, network: Path, folder: Path) -> dict[str, float]:
    model = folder / "network.onnx"
    model.unlink(missing_ok=True)
    output_of([args.lc0, "leela2onnx", f"--input={network}", f"--output={model}"], TIMEOUT_S)
    if not model.exists():
        raise MeasurementError(f"lc0 could not convert {network}")
    runners: dict[str, Callable[[], float]] = {
        PEERS[0]: partial(lc0_rate, args, network),
        PEERS[1]: partial(onnxruntime_rate, args, model),
    }
    runners |= {device: partial(winofuse_rate, args, network, device) for device in args.devices}
    rounds = [{name: run() for name, run in runners.items()} for _ in range(args.rounds)]
    return {name: max(rates[name] for rates in rounds) for name in runners}


def compare(args: argparse.Namespace, folder: Path) -> None:
    print(f"Batch {args.batch} on {CORES} cores, onnxruntime {onnxruntime.__version__}\n")
    print_cells(["Network", *PEERS, *args.devices])
    print_cells(["---"] * (1 + len(PEERS) + len(args.devices)))
    for network in args.networks:
        rates = measure(args, network, folder)
        best = max(rates[peer] for peer in PEERS)
        ours = [f"{rates[device]:,.0f} ({rates[device] / best:.2f}x)" for device in args.devices]
        print_cells([network.name, *(f"{rates[peer]:,.0f}" for peer in PEERS), *ours])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="+", type=Path, help="lc0 network files")
    parser.add_argument("--lc0", type=Path, required=True, help="built with the blas backend")
    parser.add_argument("--winofuse", type=Path, default=Path("build/winofuse"))
    parser.add_argument("--devices", type=lambda text: text.split(","), default=["opencl:0"])
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=2, help="of each measurement")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if min(args.batch, args.seconds, args.rounds) <= 0:
        parser.error("--batch, --seconds and --rounds must be positive")
    try:
        with tempfile.TemporaryDirectory() as folder:
            compare(args, Path(folder))
    except MeasurementError as error:
        print(f"compare_cpu: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
