"""What a Model tells of its file."""

import json
import os
import unittest

import winofuse
from harness import TINY
from testing import main, run, temporary_folder
from tiny_katago import tiny_katago


class Facts(unittest.TestCase):
    def test_katagos_multipliers_are_those_that_the_program_prints(self):
        path = temporary_folder(self.addCleanup) / "net.txt"
        path.write_bytes(tiny_katago())
        katago = winofuse.Model(path).with_board(9, 9).katago
        self.assertEqual(list(katago.values()), [8, False, 20, 20, 20, 20, 40, 0.25, 30])
        printed = json.loads(run(os.environ["WINOFUSE"], "info", path, "--json"))
        self.assertEqual(printed["katago"], katago)
        self.assertIsNone(winofuse.Model(TINY).katago)


if __name__ == "__main__":
    main()
