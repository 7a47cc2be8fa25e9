#!/usr/bin/env python3
"""Measures winofuse and lc0 on the same network files, and prints a Markdown table.

Batches of up to 16 have one batch in flight: lc0 with one thread, against our median latency.
Larger ones take lc0's best setting, against our rate with every slot in flight. Both times run
from host memory to host memory. Options after `--` go to `winofuse bench`.
"""

import argparse
import json
import shlex
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from lc0_peer import LARGEST_BATCH, PEERS, Forecast, Lc0, Setting
from measuring import MeasurementError, duration, existing_file, output_of, print_cells

LARGEST_LATENCY_BATCH = 16
SMALL_NETWORK_FLOPS = 1e9

# First guesses about lc0. They set the length of its first run and never reach the table.
GUESSED_SPEED_RATIO = 1.5
GUESSED_START_S = 1.5
GUESSED_LOAD_BYTES_PER_S = 50e6


@dataclass
class Row:
    """Positions per second for one network and batch size."""

    network: str
    batch: int
    winofuse: dict[str, float] = field(default_factory=dict)  # by device
    lc0: dict[str, float] = field(default_factory=dict)  # by setting

    def best_setting(self) -> str | None:
        return max(self.lc0, key=self.lc0.__getitem__, default=None)

    def ratios(self) -> dict[str, float]:
        if not self.lc0:
            return {}
        return {device: rate / max(self.lc0.values()) for device, rate in self.winofuse.items()}


class Comparison:
    def __init__(self, args: argparse.Namespace, extra_options: Sequence[str]) -> None:
        self.args = args
        self.extra_options = extra_options
        self.command = shlex.join(sys.argv)
        self.lc0 = Lc0(args.lc0, PEERS[args.peer], args.seconds, args.timeout)
        self.rows: list[Row] = []
        self.devices: dict[str, dict[str, Any]] = {}
        self.winofuse_runs: list[dict[str, Any]] = []
        self.errors: list[str] = []

    def record_error(self, context: str, error: MeasurementError) -> None:
        self.errors.append(f"{context}: {error}")
        print(f"compare_lc0: {self.errors[-1]}", file=sys.stderr, flush=True)

    def measure_ours(self, network: Path, device: str, rows: dict[int, Row]) -> None:
        command = [
            str(self.args.winofuse),
            "bench",
            str(network),
            f"--device={device}",
            f"--batch={','.join(map(str, rows))}",
            f"--seconds={self.args.seconds}",
            "--json",
            *self.extra_options,
        ]
        result = json.loads(output_of(command, self.args.timeout))
        self.winofuse_runs.append(result)
        self.devices[device] = result["device"] | {"precision": result["options"]["precision"]}
        for timing in result["rows"]:
            batch = timing["batch"]
            rate = timing["positions_per_s"]
            if batch <= LARGEST_LATENCY_BATCH:
                rate = batch * 1e6 / timing["latency_us"]
            rows[batch].winofuse[device] = rate

    def throughput_settings(self) -> Sequence[Setting]:
        """For the network that we measured last."""
        peer = self.lc0.peer
        if self.args.lc0_settings:
            return list(self.args.lc0_settings)
        small = self.winofuse_runs[-1]["flops"] < SMALL_NETWORK_FLOPS
        return peer.settings + (peer.small_network_settings if small else ())

    def measure_lc0(self, network: Path, rows: dict[int, Row]) -> None:
        forecast = Forecast(
            GUESSED_START_S + network.stat().st_size / GUESSED_LOAD_BYTES_PER_S,
            {size: min(row.winofuse.values()) / GUESSED_SPEED_RATIO for size, row in rows.items()},
        )
        small = [size for size in rows if size <= LARGEST_LATENCY_BATCH]
        large = [size for size in rows if size > LARGEST_LATENCY_BATCH]
        jobs = [(Setting(1), small)] if small else []
        if large:
            jobs += [(setting, large) for setting in self.throughput_settings()]
        for setting, sizes in jobs:
            try:
                for size, rate in self.lc0.measure(network, setting, sizes, forecast).items():
                    rows[size].lc0[str(setting)] = rate
            except MeasurementError as error:
                self.record_error(f"{network.name}, lc0 setting {setting}", error)
            self.save()

    def measure(self, network: Path) -> list[Row]:
        """We go first: if that fails on every device, no time is spent on lc0."""
        name = network.name.removesuffix(".gz").removesuffix(".pb")
        rows = {size: Row(name, size) for size in self.args.batch}
        self.rows += rows.values()
        for device in self.args.device:
            try:
                self.measure_ours(network, device, rows)
            except MeasurementError as error:
                self.record_error(f"{network.name} on {device}", error)
            self.save()
        if all(row.winofuse for row in rows.values()):
            self.measure_lc0(network, rows)
        return list(rows.values())

    def save(self) -> None:
        """Rewrites the JSON file whole, so that a run that is cut short keeps its figures."""
        if not self.args.json:
            return
        figures = {
            "command": self.command,
            "peer": self.args.peer,
            "lc0_version": self.lc0.version,
            "devices": self.devices,
            "rows": [asdict(row) | {"ratios": row.ratios()} for row in self.rows],
            "errors": self.errors,
            "winofuse_runs": self.winofuse_runs,
            "lc0_runs": self.lc0.runs,
        }
        temporary = self.args.json.with_name(self.args.json.name + ".part")
        temporary.write_text(json.dumps(figures, indent=1) + "\n")
        temporary.replace(self.args.json)


def print_heading(peer: str, devices: Sequence[str]) -> None:
    cells = ["Network", "Batch", f"lc0 `{peer}`", "Its setting"]
    for device in devices:
        cells += [f"winofuse `{device}`", "Ratio"]
    print_cells(cells)
    print_cells(["---", *["---:"] * (len(cells) - 1)])


def print_row(row: Row, devices: Sequence[str]) -> None:
    best = row.best_setting()
    ratios = row.ratios()
    cells = [row.network, str(row.batch), f"{row.lc0[best]:,.0f}" if best else "-", best or "-"]
    for device in devices:
        cells.append(f"{row.winofuse[device]:,.0f}" if device in row.winofuse else "-")
        cells.append(f"**{ratios[device]:.2f}x**" if device in ratios else "-")
    print_cells(cells)


def print_notes(comparison: Comparison) -> None:
    print(
        f"\nPositions per second. Batches of up to {LARGEST_LATENCY_BATCH} have one batch in "
        "flight. lc0's setting is its thread count, with `m` for `multi_stream=true`.\n"
    )
    for name, device in comparison.devices.items():
        print(f"- `{name}`: {device['name']}, {device['driver']}, {device['precision']}")
    print(f"- lc0 {comparison.lc0.version}")
    print(f"- Command: `{comparison.command}`")
    for error in comparison.errors:
        print(f"- Failed: {error}")


def batch_list(text: str) -> list[int]:
    sizes = sorted({int(word) for word in text.split(",")})
    if sizes[0] < 1 or sizes[-1] > LARGEST_BATCH:
        raise argparse.ArgumentTypeError(f"lc0 measures batches from 1 to {LARGEST_BATCH}")
    return sizes


def setting_list(text: str) -> list[Setting]:
    return [Setting.parse(word) for word in text.split(",")]


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("networks", nargs="+", type=existing_file, metavar="NET", help="lc0 network files")
    add("--winofuse", required=True, type=existing_file, metavar="PATH", help="our program")
    add("--lc0", required=True, type=existing_file, metavar="PATH", help="the lc0 program")
    add("--batch", type=batch_list, default="1,16,256,1024", help="default: %(default)s")
    add("--device", action="append", help="a winofuse device; repeatable; default: auto")
    add("--peer", choices=PEERS, default="cuda-fp16", help="default: %(default)s")
    add(
        "--lc0-settings",
        type=setting_list,
        metavar="LIST",
        help="thread counts to try above batch 16, with m for multi_stream; default: 2,2m,4m, "
        "and 8m for networks under 1 GFLOP; 4 for the opencl peer",
    )
    add("--seconds", type=duration, default=1.0, help="for each figure; default: %(default)s")
    add("--timeout", type=duration, default=600, help="for each process; default: %(default)s s")
    add("--json", type=Path, metavar="FILE", help="write every figure here, as it is measured")
    args = parser.parse_intermixed_args(argv)
    args.device = list(dict.fromkeys(args.device or ["auto"]))
    if args.json and (
        args.json.is_symlink()
        or not args.json.parent.is_dir()
        or (args.json.exists() and not args.json.is_file())
    ):
        parser.error(f"--json needs a regular file in an existing folder, not {args.json}")
    return args


def main(argv: list[str]) -> int:
    split = argv.index("--") if "--" in argv else len(argv)
    args = parse_arguments(argv[:split])
    if any(option.startswith(("--batch", "--device")) for option in argv[split:]):
        print("compare_lc0: --batch and --device belong before the --", file=sys.stderr)
        return 2
    comparison = Comparison(args, argv[split + 1 :])
    print_heading(args.peer, args.device)
    for network in args.networks:
        for row in comparison.measure(network):
            print_row(row, args.device)
    print_notes(comparison)
    return 1 if comparison.errors else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
