"""Networks as files describe them."""

from __future__ import annotations

import os
from typing import TypeAlias

from . import _native
from ._errors import InvalidError
from ._options import whole_number

Shape: TypeAlias = tuple[int, ...]
Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview

_DEMO = "random:64x6-se8"
_DEFAULT_HEADS = ("vanilla", "winner")


def _open(source: Source, heads: tuple[str, str]) -> _native.Model:
    if isinstance(source, bytes | bytearray | memoryview):
        return _native.model_load_memory(source, *heads)
    if source == "demo":
        source = _DEMO
    if isinstance(source, str) and source.startswith("random:"):
        if heads != _DEFAULT_HEADS:
            raise InvalidError(f"{source}: only an lc0 file has heads to choose from")
        return _native.model_random(source.removeprefix("random:").encode())
    return _native.model_load(os.fsencode(source), *heads)


def _shapes(tensors: list[tuple[bytes, int, Shape]]) -> dict[str, Shape]:
    return {os.fsdecode(name): dims[:rank] for name, rank, dims in tensors}


class Model:
    """A network that is read, but not compiled: it needs no device.

    `source` is a file's path or its bytes; "demo"; or "random:SPEC", as in "random:256x20-se32".
    Of a multi-head lc0 file, `policy_head` picks "vanilla", "optimistic", "soft" or "opponent", and
    `value_head` picks "winner", "q" or "st".
    """

    format: str
    description: str
    inputs: dict[str, Shape]
    """The shape of one position, by name. Boards are channels, height, width."""
    outputs: dict[str, Shape]
    parameters: int
    flops: int
    """For one position."""
    chess_input_format: int
    """For encode_fen; 0 if this is no chess network."""
    any_board: bool
    """Whether it runs on boards of any size."""
    katago: dict[str, float] | None
    """The fields of wf_katago_info, such as "lead_multiplier"; None for other networks."""
    policy_head: str
    value_head: str

    def __init__(
        self, source: Source, *, policy_head: str = "vanilla", value_head: str = "winner"
    ) -> None:
        self.policy_head, self.value_head = policy_head, value_head
        self._take(_open(source, (policy_head, value_head)))

    def _take(self, handle: _native.Model) -> None:
        self._handle = handle
        info = _native.model_info(handle)
        self.format = info["format"]
        self.description = os.fsdecode(info["description"])
        self.inputs = _shapes(info["inputs"])
        self.outputs = _shapes(info["outputs"])
        self.parameters = info["parameters"]
        self.flops = info["flops"]
        self.chess_input_format = info["chess_input_format"]
        self.any_board = bool(info["any_board"])
        self.katago = info["katago"]

    @property
    def board(self) -> Shape:
        """Height and width; empty if every input is a vector."""
        return next((shape[1:] for shape in self.inputs.values() if len(shape) == 3), ())

    def with_board(self, height: int, width: int) -> Model:
        """The same weights on another board."""
        size = whole_number("the board's height", height), whole_number("the board's width", width)
        resized = object.__new__(Model)
        resized.policy_head, resized.value_head = self.policy_head, self.value_head
        resized._take(_native.model_with_board(self._handle, *size))
        return resized

    def __repr__(self) -> str:
        return f"<winofuse.Model {self.format}: {self.description}>"


def on_board(model: Model, board: Shape) -> Model:
    return model if board == model.board else model.with_board(*board)
