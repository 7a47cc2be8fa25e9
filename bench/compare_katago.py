#!/usr/bin/env python3
"""Measures winofuse and KataGo on the same network files, and prints a Markdown table.

KataGo's figure is `nnEvals/s` of its benchmark with 256 search threads, at the best of the
settings given. It includes the search. Ours is positions per second of `winofuse bench`, from host
memory to host memory, with every slot in flight.
"""

import argparse
import sys
from pathlib import Path

from katago_peer import add_search_arguments, best_rate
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


def measure(args: argparse.Namespace, network: Path) -> bool:
    """We go first: if that fails on every device, no time is spent on KataGo."""
    ours: dict[str, float] = {}
    peer, setting = None, "-"
    for device in args.device:
        try:
            result = winofuse_bench(args, network, device, [f"--batch={args.batch}"])
            ours[device] = result["rows"][0]["positions_per_s"]
        except MeasurementError as error:
            print(f"compare_katago: {network.name} on {device}: {error}", file=sys.stderr)
    try:
        if ours:
            peer, setting = best_rate(args, args.katago, network, "nnEvals/s", [])
    except MeasurementError as error:
        print(f"compare_katago: {network.name}: {error}", file=sys.stderr)
    cells = [cell for device in args.device for cell in rate_and_ratio(ours.get(device), peer)]
    print_cells([network_name(network), f"{peer:,.0f}" if peer else "-", setting, *cells])
    return peer is not None and len(ours) == len(args.device)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("networks", nargs="+", type=existing_file, metavar="NET", help="KataGo network files")
    add("--winofuse", required=True, type=existing_file, metavar="PATH", help="our program")
    add("--katago", required=True, type=existing_file, metavar="PATH", help="the KataGo program")
    add("--device", action="append", help=f"{DEVICE_HELP}; default: auto")
    add("--batch", type=int, default=128, help="ours; default: %(default)s")
    add_search_arguments(parser, visits="3000,30000")
    add("--seconds", type=duration, default=1.0, help="for our figures; default: %(default)s")
    add("--timeout", type=duration, default=600, help="for each process; default: %(default)s s")
    args = parser.parse_intermixed_args()
    args.device = list(dict.fromkeys(args.device or ["auto"]))

    ours = [cell for device in args.device for cell in (f"winofuse `{device}`", "Ratio")]
    print_heading(["Network", "KataGo", "Its visits, server threads", *ours])
    measured = [measure(args, network) for network in args.networks]
    return 0 if all(measured) else 1


if __name__ == "__main__":
    sys.exit(main())
