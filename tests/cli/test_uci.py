"""`uci` on the reference device, with python-chess as the client and with plain text."""

import collections
import math

import chess
import chess.engine

from harness import TINY, ProgramTest
from program import PROGRAM, REFERENCE, winofuse
from testing import main
from tiny_lc0 import TinyLc0

NO_SEARCH = chess.engine.Limit(nodes=1)


class WithPythonChess(ProgramTest):
    def setUp(self):
        super().setUp()
        self.network = self.write("tiny.pb", TinyLc0().encode())
        command = [PROGRAM, "uci", str(self.network), *REFERENCE]
        self.engine = chess.engine.SimpleEngine.popen_uci(command, timeout=300)
        self.addCleanup(self.engine.close)

    def play_out(self, board):
        """python-chess raises at an illegal move, or one that is named in the wrong way."""
        clocks = chess.engine.Limit(white_clock=60, black_clock=60, white_inc=1, black_inc=1)
        while not board.is_game_over():
            board.push(self.engine.play(board, clocks, game=id(board)).move)
        return board.move_stack

    def asked(self, moves, *options):
        game = " ".join(["startpos moves", *map(str, moves)])
        return self.succeed_json("chess", self.network, game, *REFERENCE, *options)

    def test_a_whole_game_of_the_likeliest_moves(self):
        moves = self.play_out(chess.Board())
        for ply in range(1, len(moves), len(moves) // 8):
            self.assertEqual(moves[ply].uci(), self.asked(moves[:ply])["moves"][0]["move"])
        self.engine.quit()
        self.assertEqual(self.engine.returncode.result(), 0)

    def test_the_seed_decides_whole_games_of_chess960(self):
        games = []
        for seed in (1, 2, 1):
            self.engine.configure({"Temperature": "1.5", "Seed": seed})
            games.append(self.play_out(chess.Board.from_chess960_pos(700)))
        self.assertEqual(games[0], games[2])
        self.assertNotEqual(games[0], games[1])

    def test_moves_are_drawn_by_their_probabilities(self):
        self.engine.configure({"Temperature": "0.5", "Seed": 3})
        draws = 200
        played = [self.engine.play(chess.Board(), NO_SEARCH).move.uci() for _ in range(draws)]
        counts = collections.Counter(played)
        for entry in self.asked([], "--temperature=0.5", "--top=20")["moves"]:
            mean = draws * entry["probability"]
            self.assertAlmostEqual(counts[entry["move"]], mean, delta=4 * math.sqrt(mean) + 1)

    def test_castling_and_searchmoves(self):
        for chess960, name in ((False, "e1g1"), (True, "e1h1")):
            board = chess.Board("4k3/8/8/8/8/8/8/4K2R w K -", chess960=chess960)
            castling = board.parse_san("O-O")
            move = self.engine.play(board, NO_SEARCH, root_moves=[castling]).move
            self.assertEqual(move.uci(), name)
            board.push(move)
            self.assertIsNotNone(self.engine.play(board, NO_SEARCH).move)

    def test_finished_games(self):
        for fen, score in (
            ("k1Q5/8/1K6", chess.engine.Mate(0)),
            ("k7/2Q5/1K6", chess.engine.Cp(0)),
        ):
            board = chess.Board(f"{fen}/8/8/8/8/8 b - -")
            result = self.engine.play(board, NO_SEARCH, info=chess.engine.INFO_SCORE)
            self.assertEqual((result.move, result.info["score"].relative), (None, score))


class AsText(ProgramTest):
    def answers(self, *lines, network=TINY):
        return self.succeed("uci", network, *REFERENCE, input="\n".join(lines)).splitlines()

    def test_the_value(self):
        game = "startpos moves e2e4"
        info, best = self.answers("setoption name UCI_ShowWDL value true", f"position {game}", "go")
        report = self.succeed_json("chess", TINY, game, *REFERENCE)
        move, words = report["moves"][0]["move"], info.split()
        self.assertRegex(info, rf"\Ainfo depth 1 nodes 1 score cp -?\d+ wdl( \d+){{3}} pv {move}\Z")
        self.assertEqual(best, f"bestmove {move}")
        expected_score = 1 / (1 + 10 ** (-int(words[7]) / 400))
        self.assertAlmostEqual(2 * expected_score - 1, report["value"], delta=0.002)
        for word, key in zip(words[9:12], ("win", "draw", "loss"), strict=True):
            self.assertAlmostEqual(int(word), 1000 * report[key], delta=1)

    def test_infinite_and_ponder_hold_the_move(self):
        for start, end in (("go infinite", "stop"), ("go ponder wtime 9", "ponderhit")):
            answers = self.answers(start, "isready", end, "stop", "quit", "isready")
            self.assertEqual([line.split()[0] for line in answers], ["info", "readyok", "bestmove"])

    def test_commands_as_programs_and_people_type_them(self):
        clean = [
            "uci",
            "setoption name UCI_ShowWDL value true",
            "position startpos moves e2e4",
            "go",
        ]
        typed = ["\ufeffuci\r", "", "debug on\r setoption  name uci_showwdl\tvalue True \r"]
        typed += ["position  startpos moves\te2e4 \r", "now go depth 20\r\n"]
        self.assertEqual(self.answers(*typed), self.answers(*clean))

    def test_a_mistake_is_named_and_changes_nothing(self):
        clean = self.answers("go")
        cases = [
            ("hello\x1b\u2028", "not a UCI command"),
            ("setoption name Hash value 16", "Hash.*expected name Temperature"),
            ("setoption name Temperature value 0,8", "such as 0.8"),
            ("setoption name Temperature value -1", "not below 0"),
            ("setoption name Seed value 1e99", "whole number"),
            ("setoption name UCI_ShowWDL value yes", "true or false"),
        ]
        for line, cause in cases:
            first, *rest = self.answers(line, "go")
            self.assertRegex(first, f"^info string .*{cause}")
            self.assertEqual(rest, clean)

    def test_a_wrong_position_gets_no_move(self):
        knights = " g1f3 g8f6 f3g1 f6g8"
        cases = [
            ("startpos moves e2e5", "'e2e5', is not legal"),
            ("fen 8/8/8/8/8/8/8/8 w - -", "no king"),
            ("startpos moves" + knights * 5001, "more than 20000 moves"),
            ("startpos moves" + knights * 20000, "longer than 262144 bytes"),
        ]
        for game, cause in cases:
            first, second, *rest = self.answers(f"position {game}", "go", "ucinewgame", "go")
            self.assertRegex(first, f"^info string .*{cause}")
            self.assertEqual((second, rest), ("bestmove (none)", self.answers("go")))

    def test_a_files_name_stays_on_its_line(self):
        answers = self.answers("uci", network=self.write("a\nuciok", TinyLc0().encode()))
        self.assertRegex(answers[0], r"\Aid name winofuse [\d.]+ a uciok\Z")
        self.assertEqual(answers.count("uciok"), 1)

    def test_failures_end_the_program(self):
        self.assert_refused(winofuse("uci", self.folder / "none", input="uci\n"), "none")
        self.assert_refused(winofuse("uci", TINY, "--device=opencl:99", input="isready\n"), "99")
        result = winofuse("uci", TINY, *REFERENCE, input="go", fault="nan-move")
        self.assert_refused(result, "finite")
        self.assert_refused(winofuse("uci", TINY, "--temperature=-1"), "0 or above", status=2)


if __name__ == "__main__":
    main()
