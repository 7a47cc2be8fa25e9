"""Networks as files describe them."""

from __future__ import annotations

import os
import pickle
from pathlib import Path
from typing import Any, TypeAlias

from . import _native, _snapshot
from ._errors import InvalidError
from ._options import whole_number

Shape: TypeAlias = tuple[int, ...]
Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview

_Step: TypeAlias = tuple[Any, ...]  # the name of a native function, and what it takes after a model

_DEMO = "random:64x6-se8"
_DEFAULT_HEADS = ("vanilla", "winner")


def _open(
    source: Source, heads: tuple[str, str]
) -> tuple[_native.Model, _snapshot.Snapshot | None]:
    if isinstance(source, bytes | bytearray | memoryview):
        return _native.model_load_memory(source, *heads), _snapshot.Snapshot(bytes(source), {})
    if source == "demo":
        source = _DEMO
    if isinstance(source, str) and source.startswith("random:"):
        if heads != _DEFAULT_HEADS:
            raise InvalidError(f"{source}: only an lc0 file has heads to choose from")
        spec = source.removeprefix("random:").encode()
        return _native.model_random(spec), _snapshot.Snapshot(source, {})
    path = Path(os.fsdecode(source))
    before = _snapshot.stamp(path)
    handle = _native.model_load(os.fsencode(source), *heads)
    return handle, _snapshot.take(path, before, _native.model_info(handle)["format"] == "onnx")


def _shapes(tensors: list[tuple[bytes, int, Shape]]) -> dict[str, Shape]:
    return {os.fsdecode(name): dims[:rank] for name, rank, dims in tensors}


class Model:
    """A network that is read, but not compiled: it needs no device.

    `source` is a file's path or its bytes; "demo"; or "random:SPEC", as in "random:256x20-se32".
    Of a multi-head lc0 file, `policy_head` picks "vanilla", "optimistic", "soft" or "opponent", and
    `value_head` picks "winner", "q" or "st".

    It can be pickled, with all that was chosen for it. For that, it keeps its file's bytes.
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
        self._steps: tuple[_Step, ...] = ()
        handle, self._snapshot = _open(source, (policy_head, value_head))
        self._take(handle)

    def __getstate__(self) -> tuple[Any, ...]:
        if not self._snapshot:
            raise pickle.PicklingError(
                "this Model's file was a pipe, or changed as it was read; make it from bytes"
            )
        return self._snapshot, self.policy_head, self.value_head, self._steps, self.board

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        snapshot, self.policy_head, self.value_head, self._steps, board = state
        with snapshot.restored() as source:
            model = self._read_alike(source, board)
        self._snapshot = snapshot
        self._take(model._handle)

    def _read_alike(self, source: Source | Model, board: Shape) -> Model:
        """Reads a file with this model's heads, and gives it the board, outputs and moves."""
        if not isinstance(source, Model):
            source = Model(source, policy_head=self.policy_head, value_head=self.value_head)
        if source.any_board and board:
            source = on_board(source, board)
        for step in () if source._steps else self._steps:
            source = source._after(step)
        return source

    def _derive(self, handle: _native.Model, steps: tuple[_Step, ...]) -> Model:
        derived = object.__new__(Model)
        derived.policy_head, derived.value_head = self.policy_head, self.value_head
        derived._snapshot, derived._steps = self._snapshot, steps
        derived._take(handle)
        return derived

    def _after(self, step: _Step) -> Model:
        handle = getattr(_native, step[0])(self._handle, *step[1:])
        return self._derive(handle, (*self._steps, step))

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
        self._channels_last = bool(info["channels_last"])
        self.katago = info["katago"]

    @property
    def board(self) -> Shape:
        """Height and width; empty if every input is a vector."""
        shape = next((shape for shape in self.inputs.values() if len(shape) == 3), ())
        return shape[:2] if self._channels_last else shape[1:]

    def with_board(self, height: int, width: int) -> Model:
        """The same weights on another board."""
        size = whole_number("the board's height", height), whole_number("the board's width", width)
        return self._derive(_native.model_with_board(self._handle, *size), self._steps)

    def with_outputs(self, *names: str) -> Model:
        """The same weights with only these outputs. The other heads are not computed."""
        return self._after(("model_with_outputs", [os.fsencode(name) for name in names]))

    def with_moves(
        self, max_moves: int = 256, *, temperature: float = 0, output: str = "policy"
    ) -> Model:
        """The same weights, but only the legal moves' part of `output` leaves the device.

        A last input, "moves", takes `max_moves` indices into that output for each position, with -1
        in the unused places. The output then has their logits, and -1e9 there; or with a
        `temperature`, the softmax of logits / temperature, and 0 there.
        """
        most = whole_number("max_moves", max_moves)
        return self._after(("model_with_moves", os.fsencode(output), most, temperature))

    def __repr__(self) -> str:
        return f"<winofuse.Model {self.format}: {self.description}>"


def on_board(model: Model, board: Shape) -> Model:
    return model if board == model.board else model.with_board(*board)
