"""`chess` on the reference device."""

import numpy as np

from harness import START_FEN, TINY, ProgramTest
from program import REFERENCE, winofuse
from testing import main
from tiny_lc0 import TinyLc0


class Chess(ProgramTest):
    def report(self, fen, *options, network=TINY):
        return self.succeed_json("chess", network, fen, *REFERENCE, *options)

    def probabilities(self, fen, *options, network=TINY):
        moves = self.report(fen, "--top=256", *options, network=network)["moves"]
        return {move["move"]: move["probability"] for move in moves}

    def test_text_is_moves_then_value_then_moves_left(self):
        report = self.report(START_FEN)
        self.assertEqual(len(report["moves"]), 5)
        self.assertAlmostEqual(report["win"] + report["draw"] + report["loss"], 1, places=5)
        self.assertAlmostEqual(report["value"], report["win"] - report["loss"])
        lines = ["{move} {probability:.4f}".format(**move) for move in report["moves"]]
        lines += [
            "value {value:.4f} (win {win:.4f}, draw {draw:.4f}, loss {loss:.4f})".format(**report),
            "moves left {moves_left:.1f} plies".format(**report),
        ]
        self.assertEqual(self.succeed("chess", TINY, START_FEN, *REFERENCE).splitlines(), lines)

    def test_a_scalar_value(self):
        network = TinyLc0()
        network.weights["value"][:] = 0
        network.biases["value"][:] = np.arctanh(-0.25)
        text = self.succeed("chess", self.write("net", network.encode()), START_FEN, *REFERENCE)
        self.assertEqual(text.splitlines()[5:], ["value -0.2500"])

    def test_legal_moves_share_the_probability_best_first(self):
        probabilities = list(self.probabilities(START_FEN).values())
        self.assertEqual(len(probabilities), 20)
        self.assertAlmostEqual(sum(probabilities), 1)
        self.assertEqual(probabilities, sorted(probabilities, reverse=True))

    def test_temperature(self):
        plain = self.probabilities(START_FEN)
        total = sum(p**0.5 for p in plain.values())
        for move, p in self.probabilities(START_FEN, "--temperature=2").items():
            self.assertAlmostEqual(p, plain[move] ** 0.5 / total)
        cold = self.probabilities(START_FEN, "--temperature=1e-300")
        self.assertEqual((list(cold), max(cold.values())), (list(plain), 1))

    def test_names_of_promotions_and_castling(self):
        white = self.probabilities("k7/4P3/8/8/8/8/8/4K2R w K - 0 1")
        self.assertLessEqual({"e7e8q", "e7e8r", "e7e8b", "e7e8n", "e1g1"}, white.keys())
        self.assertFalse({"e7e8", "e1h1"} & white.keys())
        self.assertIn("e8c8", self.probabilities("r3k3/8/8/8/8/8/8/7K b q - 0 1"))

    def test_finished_games(self):
        mate = "rnb1kbnr/pppp1ppp/8/4p3/6Pq/5P2/PPPPP2P/RNBQKBNR w KQkq - 1 3"
        stalemate = "7k/5Q2/6K1/8/8/8/8/8 b - - 0 1"
        for fen, word, value in ((mate, "checkmate", -1), (stalemate, "stalemate", 0)):
            report = self.report(fen)
            self.assertEqual((report["game_over"], report["moves"]), (word, []))
            self.assertEqual(report["value"], value)
            self.assertRegex(self.succeed("chess", TINY, fen, *REFERENCE), rf"\A{word}\nvalue ")

    def test_the_history_counts(self):
        fen = "rnbqkbnr/pppp1ppp/8/4p3/4P3/8/PPPP1PPP/RNBQKBNR w KQkq - 0 2"
        alone, played = self.probabilities(fen), self.probabilities("startpos moves e2e4 e7e5")
        self.assertEqual(played.keys(), alone.keys())
        self.assertNotEqual(played, alone)
        self.assertEqual(played, self.probabilities(f"{START_FEN} moves e2e4 e7e5"))

    def test_input_types_agree(self):
        fen = "r3k2r/8/8/8/8/8/8/R3K2R b Kq - 17 40"
        packed = self.probabilities(fen)
        for name in ("float32", "float16", "uint8"):
            self.assertEqual(self.probabilities(fen, "--input-type", name), packed)

    def test_the_file_chooses_the_input_format(self):
        fen = "r3k2r/8/8/8/8/8/8/R3K2R w KQkq - 17 40"
        values = {
            self.report(fen, network=self.write("net", TinyLc0().encode(input_format=n)))["value"]
            for n in (1, 2, 4)
        }
        self.assertEqual(len(values), 3)

    def test_illegal_positions(self):
        cases = [
            ("", "FEN"),
            ("hello", "FEN"),
            ("startpos moves e2e4 e2e4", "move 2"),
            ("8/8/8/8/8/8/8/8 w - - 0 1", "king"),
            ("k7/8/8/8/8/8/8/K6P w - - 0 1", "pawn"),
            ("k7/8/8/8/8/8/8/R6K w - - 0 1", "check"),
        ]
        for fen, cause in cases:
            with self.subTest(fen=fen):
                self.assert_refused(winofuse("chess", TINY, fen, *REFERENCE), cause)

    def test_a_non_finite_output(self):
        result = winofuse("chess", TINY, START_FEN, *REFERENCE, fault="nan-move")
        self.assert_refused(result, "not finite")


if __name__ == "__main__":
    main()
