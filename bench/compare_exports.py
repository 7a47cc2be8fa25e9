#!/usr/bin/env python3
"""Measures PyTorch's exports of 10 blocks of 128 filters on 8x8, in fp16 at batch 256.

Towers with other activations and a masked policy are compared with the plain ReLU tower, and
inverted residual blocks with torch.compile. The methods are those of compare_torch.py.
"""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compare_torch import TOLERANCE, Peer, Rates, largest_error, measure_ours, write_network
from measuring import MeasurementError, duration, existing_file, print_cells

BATCH = 256
NAMES = ("relu", "relu-masked", "gelu-masked", "leaky-masked", "hardswish-masked", "inverted")


def print_row(name: str, device: str, rates: Rates, baseline: Rates, notes: list[str]) -> None:
    cells = [name, device]
    for key in ("alone", "best"):
        cells += [f"{rates[key]:,.0f}", f"**{rates[key] / baseline[key]:.2f}**"]
    print_cells(cells + notes)


def compare(args: argparse.Namespace, peer: Peer, work: Path) -> bool:
    for name in NAMES:
        write_network(args, name, work / name)
    runs = [(name, device) for device in args.device for name in NAMES]
    with ThreadPoolExecutor() as pool:
        errors = list(pool.map(lambda run: largest_error(args, work / run[0], run[1]), runs))
    peer.wait_until_ready()
    compiled = peer.measure()
    if not compiled:
        raise MeasurementError("torch.compile failed")

    print_cells(["Network", "On", "1 in flight", "Ratio", "Up to 4", "Ratio", "To", "Error"])
    print_cells(["---", "---", *["---:"] * 4, "---", "---:"])
    ours = {}
    for (name, device), error in zip(runs, errors, strict=True):
        ours[name] = measure_ours(args, work / name, device)[BATCH]
        to, baseline = (
            ("`torch.compile`", compiled) if name == "inverted" else ("relu", ours["relu"])
        )
        print_row(name, f"`{device}`", ours[name], baseline, [to, f"{error:.1e}"])
    print_row("inverted", "`torch.compile`", compiled, compiled, ["-", "-"])
    print(f"\nPositions per second. {compiled['version']}.")
    return all(error <= TOLERANCE for error in errors)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--winofuse", required=True, type=existing_file, metavar="PATH", help="our program")
    add("--device", action="append", help="a winofuse device; repeatable; default: auto")
    add("--seconds", type=duration, default=0.5, help="for each figure; default: %(default)s")
    args = parser.parse_args()
    args.device, args.batch = list(dict.fromkeys(args.device or ["auto"])), [BATCH]
    peer = Peer("inverted", BATCH, "compiled", args.seconds)
    try:
        with tempfile.TemporaryDirectory() as work:
            return 0 if compare(args, peer, Path(work)) else 1
    except MeasurementError as error:
        print(f"compare_exports: {error}", file=sys.stderr)
        return 1
    finally:
        peer.process.kill()


if __name__ == "__main__":
    sys.exit(main())
