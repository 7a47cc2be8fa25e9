#!/usr/bin/env python3
"""Measures winofuse and lc0 on the same network files, and prints a Markdown table.

Small batches have one batch in flight: lc0 with one thread, against our median latency. Larger
ones take lc0's best setting, against our rate with every slot in flight. On transformers, lc0 runs
with `fused_mha` true and false. Both times run from host memory to host memory. Options after `--`
go to `winofuse bench`.
"""

import argparse
import json
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from lc0_peer import LARGEST_BATCH, PEERS, Forecast, Lc0, Setting
from measuring import (
    DEVICE_HELP,
    MeasurementError,
    duration,
    existing_file,
    network_name,
    print_cells,
    print_heading,
    rate_and_ratio,
    winofuse_bench,
)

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
        options = [f"--batch={','.join(map(str, rows))}", *self.extra_options]
        result = winofuse_bench(self.args, network, device, options)
        self.winofuse_runs.append(result)
        self.devices[device] = result["device"] | {"precision": result["options"]["precision"]}
        for timing in result["rows"]:
            batch = timing["batch"]
            rate = timing["positions_per_s"]
            if batch <= self.args.one_in_flight:
                rate = batch * 1e6 / timing["latency_us"]
            rows[batch].winofuse[device] = rate

    def throughput_settings(self) -> Sequence[Setting]:
        """For the network that we measured last."""
        peer = self.lc0.peer
        if self.args.lc0_settings:
            return list(self.args.lc0_settings)
        small = self.winofuse_runs[-1]["flops"] < SMALL_NETWORK_FLOPS
        return peer.settings + (peer.small_network_settings if small else ())

    def attention_choices(self) -> list[bool | None]:
        """Of fused_mha, for the network that we measured last."""
        transformer = "transformer" in self.winofuse_runs[-1]["description"]
        return [True, False] if transformer and self.lc0.peer.backend == "cuda-fp16" else [None]

    def try_settings(
        self, network: Path, settings: Sequence[Setting], rows: Sequence[Row], forecast: Forecast
    ) -> Setting | None:
        """Returns the best of them at the last of the rows."""
        for setting in dict.fromkeys(settings):
            try:
                rates = self.lc0.measure(network, setting, [row.batch for row in rows], forecast)
                for row in rows:
                    row.lc0[str(setting)] = rates[row.batch]
            except MeasurementError as error:
                self.record_error(f"{network.name}, lc0 setting {setting}", error)
            self.save()
        best = rows[-1].best_setting()
        return Setting.parse(best) if best else None

    def measure_lc0(self, network: Path, rows: Sequence[Row]) -> Iterator[Row]:
        forecast = Forecast(
            GUESSED_START_S + network.stat().st_size / GUESSED_LOAD_BYTES_PER_S,
            {row.batch: next(iter(row.winofuse.values())) / GUESSED_SPEED_RATIO for row in rows},
        )
        small = [row for row in rows if row.batch <= self.args.one_in_flight]
        large = rows[len(small) :]
        choices = self.attention_choices()
        if small:
            settings = [Setting(1, fused_mha=fused) for fused in choices]
            best = self.try_settings(network, settings, small, forecast)
            choices = [best.fused_mha] if best and self.args.quick else choices
            yield from small
        settings = [
            replace(setting, fused_mha=fused) if setting.fused_mha is None else setting
            for setting in self.throughput_settings()
            for fused in choices
        ]
        for group in filter(None, [large[:1], large[1:]] if self.args.quick else [large]):
            best = self.try_settings(network, settings, group, forecast)
            settings = [best] if best else settings
            yield from group

    def measure(self, network: Path) -> Iterator[Row]:
        """We go first: if that fails on every device, no time is spent on lc0."""
        rows = {size: Row(network_name(network), size) for size in self.args.batch}
        self.rows += rows.values()
        for device in self.args.device:
            try:
                self.measure_ours(network, device, rows)
            except MeasurementError as error:
                self.record_error(f"{network.name} on {device}", error)
            self.save()
        if all(row.winofuse for row in rows.values()):
            return self.measure_lc0(network, list(rows.values()))
        return iter(rows.values())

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


def print_row(row: Row, devices: Sequence[str]) -> None:
    best = row.best_setting()
    cells = [row.network, str(row.batch), f"{row.lc0[best]:,.0f}" if best else "-", best or "-"]
    for device in devices:
        cells += rate_and_ratio(row.winofuse.get(device), row.lc0[best] if best else None)
    print_cells(cells)


def print_notes(comparison: Comparison) -> None:
    print(
        f"\nPositions per second. Batches of up to {comparison.args.one_in_flight} have one batch "
        "in flight. lc0's setting is its thread count, with `m` for `multi_stream=true`, and `f` "
        "or `u` for `fused_mha` true or false.\n"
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
    add("--device", action="append", help=f"{DEVICE_HELP}; default: auto")
    add(
        "--one-in-flight",
        type=int,
        default=16,
        metavar="BATCH",
        help="up to this size; default: %(default)s",
    )
    add(
        "--quick",
        action="store_true",
        help="keep the fused_mha that wins at the last small batch, and the setting that wins at "
        "the first large one",
    )
    add("--peer", choices=PEERS, default="cuda-fp16", help="default: %(default)s")
    add(
        "--lc0-settings",
        type=setting_list,
        metavar="LIST",
        help="thread counts to try at large batches, with m for multi_stream; default: 2,2m,4m, "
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
    ours = [cell for device in args.device for cell in (f"winofuse `{device}`", "Ratio")]
    print_heading(["Network", "Batch", f"lc0 `{args.peer}`", "Its setting", *ours])
    for network in args.networks:
        for row in comparison.measure(network):
            print_row(row, args.device)
    print_notes(comparison)
    return 1 if comparison.errors else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
