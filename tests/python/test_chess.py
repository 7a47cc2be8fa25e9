"""Chess positions from Python, with python-chess as a second opinion on the rules."""

import random
import unittest

import chess
import chess.variant
import numpy as np

import winofuse
from testing import main


def random_game(seed, plies):
    """Every other game is Chess960. Castling and taking a move back are made likely."""
    dice = random.Random(seed)
    board = chess.Board.from_chess960_pos(dice.randrange(960)) if seed % 2 else chess.Board()
    while len(board.move_stack) < plies and (moves := list(board.legal_moves)):
        undone = [chess.Move(m.to_square, m.from_square) for m in board.move_stack[-2:-1]]
        liked = [move for move in moves if board.is_castling(move) or move in undone]
        board.push(dice.choice(liked if liked and dice.random() < 0.5 else moves))
        yield board


def history_planes(board):
    """The first 104 planes of format 1, for as many positions as the game has."""
    board, us, slots = board.copy(), board.turn, []
    while len(slots) < 8:
        masks = [
            board.pieces_mask(kind, side) for side in (us, not us) for kind in chess.PIECE_TYPES
        ]
        slots.append([mask if us == chess.WHITE else chess.flip_vertical(mask) for mask in masks])
        slots[-1].append(chess.BB_ALL if board.is_repetition(2) else 0)
        if not board.move_stack:
            break
        board.pop()
    return np.array(slots, np.uint64).ravel()


class Chess(unittest.TestCase):
    def test_whole_games_agree_with_python_chess(self):
        repetitions = castlings = 0
        for seed in range(8):
            for board in random_game(seed, 120):
                position, expected = winofuse.encode_fen(board), history_planes(board)
                self.assertEqual(set(position.moves), {m.uci() for m in board.legal_moves})
                self.assertEqual(position.in_check, board.is_check())
                self.assertEqual(position.packed["value"][109], board.halfmove_clock)
                np.testing.assert_array_equal(position.packed["mask"][: len(expected)], expected)
                repetitions += bool(expected[12])
                castlings += any(map(board.is_castling, board.legal_moves))
        self.assertGreater(min(repetitions, castlings), 0)

    def test_a_board_is_its_root_and_its_moves(self):
        fen = "r3k2r/8/8/8/4P3/8/8/R3K2R b KQkq e3 0 9"
        board = chess.Board(fen)
        for move in ("O-O-O", "Kf1"):
            board.push_san(move)
        text = winofuse.encode_fen(f"{fen} moves e8c8 e1f1", 2)
        self.assertEqual(winofuse.encode_fen(board, 2).packed.tobytes(), text.packed.tobytes())
        self.assertEqual(len(board.move_stack), 2)

    def test_names_of_castling(self):
        fen = "4k3/8/8/8/8/8/8/4K2R w K -"
        index = winofuse.encode_fen(fen).moves["e1g1"]
        self.assertEqual(winofuse.encode_fen(fen, chess960=True).moves["e1h1"], index)
        self.assertEqual(winofuse.encode_fen(chess.Board(fen, chess960=True)).moves["e1h1"], index)

    def test_a_list(self):
        positions = ["startpos moves e2e4", chess.Board(), "4k3/8/8/8/8/8/8/r3K3 w - - hmvc 7;"]
        batch = winofuse.encode_fen(iter(positions), 4)
        singles = [winofuse.encode_fen(position, 4) for position in positions]
        self.assertEqual((batch.planes.shape, batch.planes.dtype), ((3, 112, 8, 8), np.float32))
        np.testing.assert_array_equal(batch.planes, [single.planes for single in singles])
        self.assertEqual(batch.moves, [single.moves for single in singles])
        self.assertEqual(batch.in_check, [False, False, True])
        self.assertEqual(np.argwhere(batch.planes[2, 5]).tolist(), [[0, 4]])
        np.testing.assert_array_equal(batch.planes[2, 109], np.float32(0.07))

        net = winofuse.load("random:8x1-se4", "reference", input_type="packed")
        self.assertEqual(net(batch.packed)["policy"].shape, (3, 1858))
        self.assertEqual(winofuse.encode_fen([]).planes.shape, (0, 112, 8, 8))

    def test_refusals(self):
        cases = [
            (["startpos", "startpos moves e2e5"], winofuse.InvalidError, "position 1: .*'e2e5'"),
            (["startpos", None], TypeError, "position 1: .*not NoneType"),
            (b"startpos", TypeError, "not bytes"),
            (chess.variant.AtomicBoard(), winofuse.UnsupportedError, "atomic"),
        ]
        for position, error, cause in cases:
            with self.subTest(cause), self.assertRaisesRegex(error, cause):
                winofuse.encode_fen(position)


if __name__ == "__main__":
    main()
