"""Chess positions for lc0 and Maia networks."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol, overload

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import Error, UnsupportedError
from ._options import PACKED_PLANE, whole_number

_PLANES = 112
_MAX_MOVES = 256


class Board(Protocol):
    """What is used of python-chess's Board, so that the package need not import it."""

    chess960: bool
    move_stack: list[Any]

    def root(self) -> Any: ...


def _unpack(packed: NDArray[np.void]) -> NDArray[np.float32]:
    ranks = packed["mask"].astype("<u8")[..., None].view(np.uint8)
    bits = np.unpackbits(ranks[..., None], axis=-1, bitorder="little")
    planes: NDArray[np.float32] = bits * packed["value"][..., None, None]
    return planes


def _pad(positions: list[dict[str, int]]) -> NDArray[np.float32]:
    indices = np.full((len(positions), _MAX_MOVES), -1, np.float32)
    for row, moves in zip(indices, positions, strict=True):
        row[: len(moves)] = list(moves.values())
    return indices


@dataclass(frozen=True, eq=False)
class ChessPosition:
    packed: NDArray[np.void]
    """112 of PACKED_PLANE, for a net whose input_type is "packed"."""
    moves: dict[str, int]
    """The legal moves, such as "e2e4", each with the index of its logit in the policy."""
    in_check: bool

    @property
    def planes(self) -> NDArray[np.float32]:
        """Of shape (112, 8, 8)."""
        return _unpack(self.packed)

    @property
    def indices(self) -> NDArray[np.float32]:
        """The "moves" input of Model.with_moves, in the order of `moves`. Of shape (256,)."""
        return _pad([self.moves]).ravel()


@dataclass(frozen=True, eq=False)
class ChessBatch:
    """The fields of ChessPosition for N positions."""

    packed: NDArray[np.void]
    """Of shape (N, 112)."""
    moves: list[dict[str, int]]
    in_check: list[bool]

    @property
    def planes(self) -> NDArray[np.float32]:
        """Of shape (N, 112, 8, 8)."""
        return _unpack(self.packed)

    @property
    def indices(self) -> NDArray[np.float32]:
        """Of shape (N, 256)."""
        return _pad(self.moves)


def _is_position(thing: object) -> bool:
    return isinstance(thing, str) or hasattr(thing, "move_stack")


def _text(board: Board) -> str:
    if (variant := getattr(board, "uci_variant", "chess")) != "chess":
        raise UnsupportedError(f"the board is of the variant {variant}, not of chess or Chess960")
    fen = board.root().fen(shredder=board.chess960, en_passant="fen")
    return " ".join([fen, "moves", *(move.uci() for move in board.move_stack)])


def _encode(position: Any, input_format: int, chess960: bool) -> ChessPosition:
    if not _is_position(position):
        raise TypeError(f"a position is a str or a chess.Board, not {type(position).__name__}")
    if not isinstance(position, str):
        position, chess960 = _text(position), chess960 or position.chess960
    planes, moves, in_check = _native.chess_encode(position, input_format, chess960)
    return ChessPosition(np.frombuffer(planes, PACKED_PLANE), dict(moves), bool(in_check))


@overload
def encode_fen(  # type: ignore[overload-overlap]  # a str is an iterable of str too
    fen: str | Board, input_format: int = 1, *, chess960: bool = False
) -> ChessPosition: ...


@overload
def encode_fen(
    fen: Iterable[str | Board], input_format: int = 1, *, chess960: bool = False
) -> ChessBatch: ...


def encode_fen(
    fen: Any, input_format: int = 1, *, chess960: bool = False
) -> ChessPosition | ChessBatch:
    """Encodes a position and its history as lc0 does, or a list of them.

    A position is a FEN, an EPD line or "startpos", which may go on with "moves e2e4 ...", or a
    python-chess Board with its move stack. `input_format` is the model's chess_input_format. With
    `chess960`, or a Board that has it, castling is always named as the king taking its rook.
    """
    input_format = whole_number("input_format", input_format)
    if _is_position(fen) or isinstance(fen, bytes) or not isinstance(fen, Iterable):
        return _encode(fen, input_format, chess960)
    positions = []
    for index, position in enumerate(fen):
        try:
            positions.append(_encode(position, input_format, chess960))
        except (Error, TypeError) as error:
            raise type(error)(f"position {index}: {error}") from None
    packed = np.frombuffer(bytearray().join(p.packed.data for p in positions), PACKED_PLANE)
    return ChessBatch(
        packed.reshape(-1, _PLANES), [p.moves for p in positions], [p.in_check for p in positions]
    )
