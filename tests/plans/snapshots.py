"""Compares digests of many plans with snapshots.txt, or with --update rewrites that file.

A line has a network, a device, and over all options two digests: of the kernels' names and
defines, and of everything else that `print_plans --full` prints.
"""

import hashlib
import os
import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from networks import SE_FORMS, attention_policy, leela, resnet, tower
from testing import run

RECORD = Path(__file__).with_name("snapshots.txt")
NETWORKS = [
    "random:64x3-se8",
    "random:256x2-se32",
    "random:512x1-se32-mish",
    "random:tf256x1",
    "random:go128x1-nested1",
    "katago:og(og)",
    "case:board_19x19",
    "case:board_9x56",
    "case:tower_mixed_64x8",
    "case:tower_mixed_shared",
    "case:wino_in_seam",
    "case:wino_gemm_wide",
    "case:pointwise",
    "case:masked_pool",
]
EXPORTS = {
    "onnx:tower": lambda: tower((9, 9), se=SE_FORMS[1], pre=True),
    "onnx:attention-policy": lambda: leela(8, 1, policy=attention_policy),
    "onnx:resnet": lambda: resnet(64, (1, 1), 16, bottleneck=True),
}


def digest(lines):
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:12]


def snapshot(name, network):
    parts = defaultdict(lambda: ([], []))
    text = run(os.environ["WINOFUSE_PRINT_PLANS"], "--full", network, "all:all")
    for line in text.splitlines():
        if line.startswith("== "):
            kernels, rest = parts[line[3:].split(":")[0]]
        (kernels if re.match(r" +\d+  \w+ GROUP=", line) else rest).append(line)
    return [f"{name} {device} {digest(a)} {digest(b)}" for device, (a, b) in parts.items()]


def snapshots():
    lines = [line for name in NETWORKS for line in snapshot(name, name)]
    with tempfile.TemporaryDirectory() as folder:
        for name, make in EXPORTS.items():
            path = Path(folder, "model.onnx")
            path.write_bytes(make().SerializeToString())
            lines += snapshot(name, path)
    return lines


if __name__ == "__main__":
    found = snapshots()
    if sys.argv[1:] == ["--update"]:
        RECORD.write_text("\n".join(found) + "\n")
    changed = sorted(set(found) ^ set(RECORD.read_text().splitlines()))
    if changed:
        print("\n".join(changed))
        sys.exit(
            "These plans have changed. Compare `print_plans --full NET DEVICE:all` before and "
            "after, and if that is intended, build the target `snapshots`."
        )
