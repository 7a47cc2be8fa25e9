"""Measures KataGo, with any backend, by its `benchmark` command."""

import argparse
import re
import tempfile
from pathlib import Path

from measuring import MeasurementError, counts, last_words, run_program

THREADS = 256
POSITIONS = 3


def add_search_arguments(parser: argparse.ArgumentParser, visits: str) -> None:
    add = parser.add_argument
    add("--visits", type=counts, default=visits, help="to try; default: %(default)s")
    add("--servers", type=counts, default="1,2", help="server threads to try; default: %(default)s")


def search_rates(
    command: list[object], visits: int, servers: int, keys: list[str], timeout_s: float
) -> dict[str, float]:
    """The server threads divide the largest batch between them, as KataGo advises. That also
    shortens its CUDA backend's warm-up, which runs every batch size on every server thread."""
    keys = ["rules=tromp-taylor", f"numSearchThreads={THREADS}", *keys]
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "benchmark.cfg")
        config.write_text("\n".join([*keys, f"numNNServerThreadsPerModel={servers}", ""]))
        command = [*command, "-config", config, "-t", THREADS, "-n", POSITIONS, "-v", visits]
        command += ["-fixed-batch-size", max(1, THREADS // servers)]
        process = run_program([str(word) for word in command], timeout_s)
    found = re.findall(r"(visits/s|nnEvals/s) = (\d+\.?\d*)", process.stdout)
    rates = {name: float(rate) for name, rate in found}  # the last of each is the whole run's
    if "nnEvals/s" not in rates:
        raise MeasurementError(f"KataGo gave no figure: {last_words(process)}")
    return rates


def best_rate(
    args: argparse.Namespace, program: Path, network: Path, name: str, keys: list[str]
) -> tuple[float, str]:
    """The best "visits/s" or "nnEvals/s" of the settings in `args`, and its setting."""
    command: list[object] = [program, "benchmark", "-model", network]
    return max(
        (search_rates(command, visits, servers, keys, args.timeout)[name], f"{visits}, {servers}")
        for visits in args.visits
        for servers in args.servers
    )
