"""`run` and `chess` against what lc0 itself computed, if $WINOFUSE_SHARED holds the goldens."""

import os
from pathlib import Path

import numpy as np

from harness import REFERENCE, ProgramTest, main

GOLDENS = Path(os.environ.get("WINOFUSE_SHARED", "")) / "goldens"


class Goldens(ProgramTest):
    def case(self, name):
        """The case's folder, and the paths that its case.txt gives."""
        folder = GOLDENS / name
        if not (folder / "case.txt").exists():
            self.skipTest(f"there is no {folder}")
        lines = (folder / "case.txt").read_text().splitlines()
        return folder, {key: folder / value for key, value in (s.split(" = ", 1) for s in lines)}

    def test_run(self):
        folder, paths = self.case("lc0-se-conv-wdl-mlh")
        expected = {path.suffixes[0][1:]: np.load(path) for path in folder.glob("expected.*.npy")}
        arguments = self.run_arguments(paths["net"], paths["input.planes"])
        for input_type in ("float32", "packed"):
            self.succeed(*arguments, *REFERENCE, "--batch=7", "--input-type", input_type)
            self.assert_outputs(expected)

    def test_chess(self):
        for name in ("lc0-maia-1100", "lc0-maia-1900", "lc0-canonical-input"):
            folder, paths = self.case(name)
            for line in (folder / "moves.txt").read_text().splitlines():
                fen, listed = line.split(" | ")
                with self.subTest(case=name, fen=fen):
                    text = self.succeed("chess", paths["net"], fen, *REFERENCE)
                    got, expected = text.split("value")[0].split(), listed.split()
                    self.assertEqual(got[::2], expected[::2])
                    np.testing.assert_allclose(
                        np.array(got[1::2], float), np.array(expected[1::2], float), atol=2e-4
                    )


if __name__ == "__main__":
    main()
