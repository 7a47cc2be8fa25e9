"""What the comparisons share: running programs, reading arguments and printing tables."""

import argparse
import subprocess
from collections.abc import Sequence
from pathlib import Path


class MeasurementError(Exception):
    """A program failed, or did not print the figures that it was asked for."""


def run_program(command: Sequence[str], timeout_s: float) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout_s,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise MeasurementError(f"{command[0]} did not finish in {timeout_s:g} s") from error
    except OSError as error:
        raise MeasurementError(f"cannot run {command[0]}: {error.strerror}") from error


def last_words(process: subprocess.CompletedProcess[str]) -> str:
    lines = process.stderr.strip().splitlines()
    return lines[-1] if lines else f"exit status {process.returncode}"


def output_of(command: Sequence[object], timeout_s: float) -> str:
    process = run_program([str(word) for word in command], timeout_s)
    if process.returncode != 0:
        raise MeasurementError(last_words(process))
    return process.stdout


def duration(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise ValueError(text)
    return float(text)


def existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return Path(text).absolute()


def print_cells(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
