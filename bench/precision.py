#!/usr/bin/env python3
"""Compares a KataGo network's policy in fp16 and fp8 with that in fp32, over the given positions
in their eight symmetries. It prints the mean KL divergence, and how often the top move is the same.
"""

import argparse
import sys

import numpy as np
from numpy.typing import NDArray

import winofuse
from measuring import existing_file, print_cells, print_heading

Floats = NDArray[np.floating]


def log_policy(net: winofuse.Net, planes: Floats, values: Floats) -> Floats:
    """Over the board's empty points, and the pass."""
    logits = net(planes=planes, globals=values)["policy"][:, 0].astype(np.float64)
    empty = (planes[:, 0] - planes[:, 1] - planes[:, 2]).reshape(len(planes), -1)
    logits[:, :-1][empty == 0] = -1e9
    logits -= logits.max(axis=1, keepdims=True)
    result: Floats = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("net", type=existing_file)
    parser.add_argument("planes", type=existing_file, help=".npy, of square boards")
    parser.add_argument("globals", type=existing_file, help=".npy")
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    given = np.load(args.planes).astype(np.float32)
    turns = [np.rot90(side, k, (2, 3)) for side in (given, given[..., ::-1]) for k in range(4)]
    planes, values = np.concatenate(turns), np.tile(np.load(args.globals), (8, 1))

    exact = log_policy(winofuse.load(args.net, args.device, precision="fp32"), planes, values)
    print_heading(["Precision", "Positions", "KL divergence", "Same top move"])
    for precision in ("fp16", "fp8"):
        ours = log_policy(winofuse.load(args.net, args.device, precision=precision), planes, values)
        divergence = (np.exp(exact) * (exact - ours)).sum(axis=1).mean()
        same = (exact.argmax(axis=1) == ours.argmax(axis=1)).mean()
        print_cells([precision, str(len(planes)), f"{divergence:.1e}", f"{same:.1%}"])
    return 0


if __name__ == "__main__":
    sys.exit(main())
