"""The self-play example at a tiny size. Optional: it needs PyTorch."""

import importlib.util
import re
import sys
import unittest

from testing import SOURCE, main, run


@unittest.skipUnless(importlib.util.find_spec("torch"), "there is no PyTorch")
class SelfPlay(unittest.TestCase):
    def play(self, *options):
        size = ("--device=reference", "--generations=2", "--games=8", "--playouts=4")
        output = run(sys.executable, SOURCE / "examples/self_play.py", *size, *options)
        rows = re.findall(r"loss ([\d.]+);.* (\d+) won, (\d+) drawn, (\d+) lost", output)
        self.assertEqual([sum(map(int, row[1:])) for row in rows], [8, 8])
        return float(rows[-1][0])

    def test_training_lowers_the_loss(self):
        self.assertLess(self.play("--steps=20"), 0.8 * self.play("--steps=1"))


if __name__ == "__main__":
    main()
