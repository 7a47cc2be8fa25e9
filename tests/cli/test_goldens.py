"""The program against what lc0, KataGo and Leela Zero computed, if $WINOFUSE_SHARED has that.
tests/host runs every golden in full, so these take one of each kind that the program treats
differently."""

import os
from pathlib import Path

import numpy as np

from harness import START_FEN, ProgramTest
from program import REFERENCE, winofuse
from testing import main

GOLDENS = Path(os.environ.get("WINOFUSE_SHARED", "")) / "goldens"


class Goldens(ProgramTest):
    def case(self, name):
        """The case's folder, and the paths that its case.txt gives."""
        folder = GOLDENS / name
        if not (folder / "case.txt").exists():
            self.skipTest(f"there is no {folder}")
        lines = (folder / "case.txt").read_text().splitlines()
        return folder, {key: folder / value for key, value in (s.split(" = ", 1) for s in lines)}

    def assert_runs(self, name, *options, count=None):
        """`count` keeps to the case's first positions."""
        folder, paths = self.case(name)
        arguments = ["run", paths["net"], "--output", self.folder / name, *REFERENCE, *options]
        for key in (key for key in paths if key.startswith("input.")):
            path = self.folder / f"{key}.npy"
            np.save(path, np.load(paths[key])[:count])
            arguments += ["--input", f"{key.removeprefix('input.')}={path}"]
        self.succeed(*arguments)
        self.output = self.folder / name
        files = folder.glob("expected.*.npy")
        self.assert_outputs({path.suffixes[0][1:]: np.load(path)[:count] for path in files})

    def test_run(self):
        for input_type in ("float32", "packed"):
            self.assert_runs("lc0-se-conv-wdl-mlh", "--batch=7", "--input-type", input_type)

    def test_go_networks_take_their_board_from_the_planes(self):
        self.assert_runs("katago-v16-text")
        self.assert_runs("katago-v17-meta", "--input-type=uint8", "--batch=4")
        self.assert_runs("lz-small", "--batch=1", count=2)

    def test_board_option(self):
        katago = self.case("katago-v17-meta")[1]["net"]
        for board, shape in (([], [22, 19, 19]), (["--board=7x9"], [22, 7, 9])):
            info = self.succeed_json("info", katago, *board)
            self.assertEqual((info["any_board"], info["inputs"][0]["shape"]), (True, shape))
        self.assertRegex(self.succeed("info", katago, "--board=9"), r"policy \(N, 4, 82\)")
        for board, input_type in (("5", "packed"), ("9x8", "uint8")):
            options = (*REFERENCE, "--board", board, "--batch=4")
            bench = self.succeed_json("bench", katago, *options, "--seconds=0.001")
            self.assertEqual(bench["options"]["input_type"], input_type)
        check = self.succeed_json("check", katago, *options, "--precision=fp32", "--fusion=on")
        self.assertTrue(check["ok"])

    def test_go_networks_refuse_what_does_not_fit(self):
        katago, leela = (self.case(name)[1]["net"] for name in ("katago-v16-text", "lz-small"))
        self.assert_refused(winofuse("chess", katago, START_FEN), "not a chess network.*katago")
        self.assert_refused(winofuse("info", leela, "--board=9"), "19x19")
        small = self.run_arguments(leela, np.zeros((1, 18, 9, 9), np.float32))
        self.assert_refused(winofuse(*small), r"needs \(N, 18, 19, 19\)")
        no_globals = self.run_arguments(katago, np.zeros((1, 22, 9, 9), np.float32))
        self.assert_refused(winofuse(*no_globals), r"--input globals=FILE, of shape \(N, 19\)")

    def test_chess(self):
        for name in ("lc0-maia-1900", "lc0-canonical-input"):
            folder, paths = self.case(name)
            for line in (folder / "moves.txt").read_text().splitlines()[::8]:
                fen, listed = line.split(" | ")
                with self.subTest(case=name, fen=fen):
                    text = self.succeed("chess", paths["net"], fen, *REFERENCE)
                    got, expected = text.split("value")[0].split(), listed.split()
                    self.assertEqual(got[::2], expected[::2])
                    np.testing.assert_allclose(
                        np.array(got[1::2], float), np.array(expected[1::2], float), atol=2e-4
                    )

    def test_chess_with_a_history_and_chess960(self):
        for name in ("chess-history", "chess-960"):
            folder, paths = self.case(f"../cases/{name}")
            for line in (folder / "moves.txt").read_text().splitlines():
                game, listed = line.split(" | ")
                report = self.succeed_json("chess", paths["net"], game, "--top=256", *REFERENCE)
                got = {move["move"]: move["probability"] for move in report["moves"]}
                for move, expected in zip(listed.split()[::2], listed.split()[1::2], strict=True):
                    self.assertAlmostEqual(got[move], float(expected), delta=0.003, msg=game)


if __name__ == "__main__":
    main()
