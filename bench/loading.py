"""usage: loading.py [BUILD_FOLDER [sizes|plans|refusals]...]

CPU time and peak memory of `winofuse info` on gzipped networks of the usual size and of ten times
that, of planning them, and of refusing files past the limits. It needs 3 GB of memory and 1 GB of
temporary files.
"""

import functools
import gzip
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from network_files import WRITERS, Parts, field, onnx_model, onnx_node

SIZES = [(256, 20), (256, 200), (810, 20)]  # filters and blocks
MEBIBYTE = 1 << 20

# A child's peak memory starts from its parent's, so a small process stands between the two.
MEASURE = """import os, sys
_, status, used = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(status, used.ru_utime + used.ru_stime, used.ru_maxrss)"""


def pack(parts: Parts) -> Parts:
    return list(map(functools.cache(lambda part: gzip.compress(part, 1)), parts))


def measure(label: str, command: list[str], path: Path, refused: bool = False) -> None:
    words = [sys.executable, "-S", "-c", MEASURE, *command]
    result = subprocess.run(words, capture_output=True, text=True, check=True)
    status, seconds, kib = map(float, result.stdout.splitlines()[-1].split())
    if status != (256 if refused else 0):
        sys.exit(f"{label}: unexpected status {status}: {result.stderr}")
    cause = result.stderr.rpartition(f"{path}: ")[2].strip()
    megabytes = path.stat().st_size / 1e6
    print(
        f"{label:34} {megabytes:9.2f} {seconds:8.3f} {kib * 1024 / 1e6:8.0f}  {cause}", flush=True
    )


def write(path: Path, parts: Parts) -> None:
    with path.open("wb") as file:
        file.writelines(parts)


def onnx_chain(operator: str, count: int) -> Parts:
    nodes = [onnx_node(operator, [f"x{i}"], f"x{i + 1}") for i in range(count)]
    return onnx_model(1, nodes, f"x{count}")


def onnx_blowup() -> Parts:
    """A few hundred bytes that ask for much arithmetic on constants."""
    size = field(5, field(1, b"value_ints") + field(8, 1 << 22))
    nodes = [onnx_node("Constant", [], "size", size), onnx_node("ConstantOfShape", ["size"], "c0")]
    nodes += [onnx_node("Mish", [f"c{i}"], f"c{i + 1}") for i in range(40)]
    return onnx_model(1, nodes, "x0")


def past_the_limits() -> Iterator[tuple[str, Parts]]:
    bombs = {
        "lc0": (b"\x0d\xc0\x01\0\0\x12\xff\xff\xff\xff\x7f", b"\0\0"),
        "katago": (b"net 8 22 19 trunk 1 1 1 1 1 1 conv 1 1 16384 16384 1 1 ", b"0 "),
        "leela-zero": (b"1\n", b"0 "),
        "onnx": (b"\x08\x08\x3a\xff\xff\xff\xff\x7f", b"\x0a\0"),
    }
    for name, (head, filling) in bombs.items():
        bomb = pack([head, *[filling * (MEBIBYTE // 2)] * 8192])
        yield f"{name}, 8 GiB bomb", bomb
        yield f"{name}, the same gzipped twice", pack([b"".join(bomb)])
    yield "lc0, 1,025 blocks", WRITERS["lc0"](8, 1025)
    yield "katago, 9,000 blocks", WRITERS["katago"](8, 9000)
    yield "katago, 65,537 channels", [b"net 8 22 19 trunk 1 1 1 1 1 1 conv 3 3 22 65537 1 1 "]
    yield "leela-zero, 9,000 blocks", WRITERS["leela-zero"](8, 9000)
    yield "onnx, 70,000 layers", onnx_chain("Tanh", 70000)
    yield "onnx, 300,000 names", onnx_chain("Identity", 300000)
    yield "onnx, endless folding", onnx_blowup()


def main(build: Path, sections: list[str], path: Path) -> None:
    info = [str(build / "winofuse"), "info", str(path)]
    print(f"{'case':34} {'file_MB':>9} {'cpu_s':>8} {'peak_MB':>8}")
    for name, writer in WRITERS.items():
        for filters, blocks in SIZES if "sizes" in sections else []:
            write(path, pack(writer(filters, blocks)))
            measure(f"{name}, {filters}x{blocks}", info, path)
        for blocks in [100, 1000] if "plans" in sections else []:
            write(path, writer(16, blocks))
            command = [str(build / "print_plans"), str(path), "portable", "h100"]
            measure(f"{name}, 16x{blocks}, planned", command, path)
    if "refusals" in sections:
        for label, parts in past_the_limits():
            write(path, parts)
            measure(label, info, path, refused=True)
        with path.open("wb") as file:
            file.truncate(5 << 30)
        measure("5 GiB", info, path, refused=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(
            Path(sys.argv[1] if sys.argv[1:] else "build"),
            sys.argv[2:] or ["sizes", "plans", "refusals"],
            Path(folder, "network"),
        )
