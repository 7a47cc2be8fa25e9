"""Chess positions for lc0 and Maia networks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._options import PACKED_PLANE, whole_number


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
        bits = self.packed["mask"][:, None] >> np.arange(64, dtype=np.uint64) & np.uint64(1)
        return np.where(bits, self.packed["value"][:, None], np.float32(0)).reshape(-1, 8, 8)


def encode_fen(fen: str, input_format: int = 1) -> ChessPosition:
    """Encodes a position as lc0 does. `input_format` is the model's chess_input_format."""
    planes, moves, in_check = _native.chess_encode(fen, whole_number("input_format", input_format))
    return ChessPosition(np.frombuffer(planes, PACKED_PLANE), dict(moves), bool(in_check))
