#!/usr/bin/env python3
"""Measures winofuse and PyTorch on the same networks in fp16, and prints a Markdown table.

PyTorch has cuDNN's benchmark mode, channels-last tensors and CUDA graphs, and its data stays on the
GPU. Our times run from host memory to host memory. Each side is measured with one batch in flight
and with four. Before that, our outputs are compared with those of PyTorch in fp32.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from measuring import MeasurementError, duration, existing_file, output_of, print_cells
from torch_peer import IN_FLIGHT, NETWORKS

MODES = ("eager", "compiled")
TOLERANCE = 2e-2
CHECKED_POSITIONS = 3  # the last of the largest batch
TIMEOUT_S = 600

Rates = dict[str, float]  # "alone" and "best"


class Peer:
    """A torch_peer.py that prepares itself in the background."""

    def __init__(self, name: str, batch: int, mode: str, seconds: float) -> None:
        script = Path(__file__).with_name("torch_peer.py")
        self.process = subprocess.Popen(
            [sys.executable, str(script), name, str(batch), mode, str(seconds)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def wait_until_ready(self) -> None:
        assert self.process.stdout
        self.process.stdout.readline()

    def measure(self) -> dict[str, Any]:
        """Empty if it failed; it has then said why."""
        text = self.process.communicate("go\n", TIMEOUT_S)[0]
        return dict(json.loads(text)) if self.process.returncode == 0 else {}


def run_ours(args: argparse.Namespace, device: str, *words: str | Path) -> str:
    return output_of([args.winofuse, *words, f"--device={device}", "--precision=fp16"], TIMEOUT_S)


def write_network(args: argparse.Namespace, name: str, folder: Path) -> None:
    """Leaves the file, its inputs and the outputs to expect in the folder."""
    network = NETWORKS[name]
    model, inputs = network.build(), network.sample(max(args.batch))
    folder.mkdir()
    network.save(network, model, folder / "net")
    expected = model(*(tensor[-CHECKED_POSITIONS:] for tensor in inputs))
    for port, tensor in zip((*network.inputs, *network.outputs), (*inputs, *expected), strict=True):
        np.save(folder / f"{port}.npy", tensor.numpy())


def largest_error(args: argparse.Namespace, folder: Path, device: str) -> float:
    network, results = NETWORKS[folder.name], folder / device
    inputs = [f"--input={port}={folder / port}.npy" for port in network.inputs]
    run_ours(args, device, "run", folder / "net", *inputs, "--output", results)
    errors = []
    for port in network.outputs:
        expected = np.load(folder / f"{port}.npy").ravel()
        got = np.load(results / f"{port}.npy")[-CHECKED_POSITIONS:].ravel()
        errors.append(np.linalg.norm(got - expected) / np.linalg.norm(expected))
    return float(np.max(errors))


def measure_ours(args: argparse.Namespace, folder: Path, device: str) -> dict[int, Rates]:
    options = [f"--batch={','.join(map(str, args.batch))}", f"--seconds={args.seconds}", "--json"]
    text = run_ours(args, device, "bench", folder / "net", f"--slots={IN_FLIGHT}", *options)
    rates = {}
    for row in json.loads(text)["rows"]:
        alone = row["batch"] * 1e6 / row["latency_us"]
        rates[row["batch"]] = {"alone": alone, "best": max(alone, row["positions_per_s"])}
    return rates


def print_rows(name: str, batch: int, theirs: list[dict[str, Any]], ours: list[Rates]) -> None:
    for key, in_flight in ("alone", "1"), ("best", f"up to {IN_FLIGHT}"):
        cells = [name, str(batch), in_flight]
        cells += [f"{rates[key]:,.0f}" if rates else "-" for rates in theirs]
        baseline = max(rates[key] for rates in theirs) if all(theirs) else None
        for rates in ours:
            ratio = f"**{rates[key] / baseline:.2f}**" if baseline else "-"
            cells += [f"{rates[key]:,.0f}", ratio]
        print_cells(cells)


def compare(args: argparse.Namespace, peers: dict[tuple[str, int, str], Peer], work: Path) -> bool:
    for name in args.networks:
        write_network(args, name, work / name)
    runs = [(name, device) for name in args.networks for device in args.device]
    with ThreadPoolExecutor() as pool:
        errors = list(pool.map(lambda run: largest_error(args, work / run[0], run[1]), runs))
    for peer in peers.values():
        peer.wait_until_ready()

    heading = ["Network", "Batch", "In flight", "PyTorch", "`torch.compile`"]
    heading += [cell for device in args.device for cell in (f"`{device}`", "Ratio")]
    print_cells(heading)
    print_cells(["---", *["---:"] * (len(heading) - 1)])
    results = []
    for name in args.networks:
        ours = [measure_ours(args, work / name, device) for device in args.device]
        for batch in args.batch:
            theirs = [peers[name, batch, mode].measure() for mode in MODES]
            print_rows(name, batch, theirs, [rates[batch] for rates in ours])
            results += theirs
    print("\nPositions per second. Ratios are to the faster of PyTorch's two columns.\n")
    for version in {result["version"] for result in results if result}:
        print(f"- {version}")
    for (name, device), error in zip(runs, errors, strict=True):
        print(f"- Largest relative error of {name} on `{device}`: {error:.1e}")
    return all(results) and all(error <= TOLERANCE for error in errors)


def batch_list(text: str) -> list[int]:
    return sorted({int(word) for word in text.split(",")})


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("networks", nargs="+", choices=NETWORKS, metavar="NET", help=", ".join(NETWORKS))
    add("--winofuse", required=True, type=existing_file, metavar="PATH", help="our program")
    add("--batch", type=batch_list, default="16,128", help="default: %(default)s")
    add("--device", action="append", help="a winofuse device; repeatable; default: auto")
    add("--seconds", type=duration, default=1.0, help="for each figure; default: %(default)s")
    args = parser.parse_args()
    args.device = list(dict.fromkeys(args.device or ["auto"]))
    args.networks = list(dict.fromkeys(args.networks))
    jobs = [(name, batch, mode) for name in args.networks for batch in args.batch for mode in MODES]
    peers = {job: Peer(*job, args.seconds) for job in jobs}
    try:
        with tempfile.TemporaryDirectory() as work:
            return 0 if compare(args, peers, Path(work)) else 1
    except MeasurementError as error:
        print(f"compare_torch: {error}", file=sys.stderr)
        return 1
    finally:
        for peer in peers.values():
            peer.process.kill()


if __name__ == "__main__":
    sys.exit(main())
