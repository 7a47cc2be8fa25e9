#!/usr/bin/env python3
"""Derives the time of a tower on GeForce cards from their specifications. It measures nothing.

docs/devices.md has the assumptions, which are the same for each scheme.
"""

from typing import NamedTuple

from measuring import print_cells

BATCH = 256
TOWERS = ((256, 20), (512, 40))
REACHED = 0.9  # of the matrix units' peak
L2_BYTES_PER_CYCLE = 16  # for each multiprocessor
SEAM_CYCLES = 2400 / 128  # of winograd1d, for each channel of a position, as on an H100
FOLD_COST = 0.75  # of one matrix instruction


class Card(NamedTuple):
    name: str
    multiprocessors: int
    ghz: float
    tflops: float  # with fp16 sums
    gb_per_s: float
    l2_mb: float

    def seconds(self, multiply_adds: float, moved: float, held: float) -> float:
        """Of a kernel that moves so many bytes, where a layer's data is `held` bytes."""
        l2 = L2_BYTES_PER_CYCLE * self.multiprocessors * self.ghz
        bandwidth = l2 if held <= self.l2_mb * 2**20 else self.gb_per_s
        return max(2e-12 * multiply_adds / (REACHED * self.tflops), 1e-9 * moved / bandwidth)


CARDS = (
    Card("RTX 2070S", 40, 1.77, 73, 448, 4),
    Card("RTX 3060", 28, 1.78, 51, 360, 3),
    Card("RTX 4090", 128, 2.52, 330, 1008, 72),
    Card("RTX 5090", 170, 2.41, 419, 1792, 96),
)


def two_kernels(card: Card, filters: int, folding: float) -> float:
    """One layer of F(4x4,3x3): the products, and then the seam."""
    values, weights = BATCH * filters, 72 * filters**2
    held = 704 * values + weights
    products = card.seconds(144 * filters * values * (1 + folding), 576 * values + weights, held)
    return products + card.seconds(0, 704 * values, held)


def one_kernel(card: Card, filters: int) -> float:
    """One layer of winograd1d, whose matrix units rest during the seam."""
    values, weights = BATCH * filters, 36 * filters**2
    moved = 512 * values + weights
    seam = 1e-9 * SEAM_CYCLES * values / (card.multiprocessors * card.ghz)
    return card.seconds(276 * filters * values * (1 + FOLD_COST / 12), moved, moved) + seam


def main() -> None:
    print_cells(["Card", "Network", "lc0's scheme", "`winograd1d`", "`winograd`", "Speed"])
    print_cells(["---", "---", *["--:"] * 4])
    for card in CARDS:
        for filters, blocks in TOWERS:
            theirs = two_kernels(card, filters, 0)
            ours = one_kernel(card, filters), two_kernels(card, filters, FOLD_COST / 8)
            times = [f"{2e3 * blocks * layer:.1f}" for layer in (theirs, *ours)]
            print_cells([card.name, f"{filters}x{blocks}", *times, f"{theirs / min(ours):.2f}"])


if __name__ == "__main__":
    main()
