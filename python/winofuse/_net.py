"""A network that is ready to call."""

from __future__ import annotations

import contextlib
import math
import operator
import os
import threading
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import locate
from ._compiled import Compiled, Port, input_ports
from ._device import Device, DeviceInfo, Site, site_of
from ._errors import InvalidError
from ._model import Model, Shape, Source, on_board
from ._options import NO_SLOTS, Options, encode

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Call = tuple[Compiled, int, list[Shape]]  # the net, the number of positions, the outputs' shapes
_MOST_CHECKED = 4096
_shape_of = operator.attrgetter("shape")


def _resembles(shape: Shape, other: Shape) -> bool:
    """A model may declare one plane as [H][W], or a vector as [C][1][1]."""
    return [n for n in shape if n != 1] == [n for n in other if n != 1]


class Net:
    """A model compiled for a device; `load` makes one. Any number of threads may call it."""

    def __init__(
        self, model: Model, device: Site, options: Options, tuning: bytes | None = None
    ) -> None:
        self._params = encode(options)
        self._tuning = tuning
        self._model = model
        self._device = Device(device)
        self._follows_arrays = device == "auto"
        self._lock = threading.Lock()  # held to compile, and to change weights

        self._home = Compiled(self._device, model, self._params, tuning)
        self._names = tuple(model.inputs)
        self._output_names = tuple(model.outputs)
        self._board = model.board
        self._nets: dict[tuple[Site | None, Shape], Compiled] = {}
        self._checked: dict[object, _Call] = {}
        self._add(self._home, self._board)

        # The input that tells the board's size. Packed planes do not.
        boards = [i for i, port in enumerate(self._home.inputs) if len(port.shape) == 3]
        self._board_input = boards[0] if boards and model.any_board else None
        self._channels_last = options.get("layout") == "nhwc" or model._channels_last

    @property
    def model(self) -> Model:
        return self._model

    @property
    def device(self) -> DeviceInfo:
        """Where arrays in the host's memory are evaluated."""
        return self._device.info

    @property
    def precision(self) -> str:
        """What "auto" came to: "fp32" or "fp16"; or "fp8" if that was asked for."""
        return self._home.precision

    @property
    def inputs(self) -> dict[str, Shape]:
        """The shape of one position, by name, in the net's layout and input type."""
        return {port.name: port.shape for port in self._home.inputs}

    @property
    def outputs(self) -> dict[str, Shape]:
        return {port.name: port.shape for port in self._home.outputs}

    def describe(self) -> str:
        """The plans, with one line for each pass."""
        return self._home.plans

    def __repr__(self) -> str:
        return f"<winofuse.Net on {self.device.id}, {self.precision}: {self._model.description}>"

    @overload
    def __call__(
        self, /, *arrays: NDArray[Any], **named: NDArray[Any]
    ) -> dict[str, NDArray[np.float32]]: ...

    @overload
    def __call__(self, /, *arrays: object, **named: object) -> dict[str, Any]: ...

    def __call__(self, /, *arrays: Any, **named: Any) -> dict[str, Any]:
        """Evaluates any number of positions, or one without the batch axis.

        Inputs come in the model's order, or by name. The outputs are float32, and of the inputs'
        kind: numpy arrays, pyopencl arrays, or CUDA tensors that stay on their device.
        """
        if named or len(arrays) != len(self._names):
            arrays = self._in_order(arrays, named)
        kind, site, first = locate(arrays[0], self._device.site)
        inputs = [first]
        for i in range(1, len(arrays)):
            other_kind, other_site, array = locate(arrays[i], self._device.site)
            if other_kind is not kind or other_site != site:
                raise InvalidError(
                    f"inputs '{self._names[0]}' and '{self._names[i]}' must be arrays of one "
                    "library, on one device and in one context"
                )
            inputs.append(array)

        key = (site, *map(_shape_of, inputs))
        net, count, shapes = self._checked.get(key) or self._check(key, site, inputs)
        outputs = kind.run(net, count, list(map(kind.convert, inputs, net.inputs)), shapes)
        return dict(zip(self._output_names, outputs, strict=True))

    def set_weights(self, source: Source | Model) -> None:
        """Takes the weights of a network of the same structure, and compiles nothing.

        Any other network raises InvalidError, and weights that need fp32 raise UnsupportedError in
        fp16. The old weights then stay. It gets the heads, outputs and moves of this net.
        """
        model = self._model._read_alike(source, self._board)
        self._home.refuse_child()
        with self._lock, contextlib.ExitStack() as undo:
            for net, board in {net: board for (_, board), net in self._nets.items()}.items():
                resized = on_board(model, board) if model.any_board else model
                _native.net_set_weights(net.handle, resized._handle)
                undo.callback(
                    _native.net_set_weights, net.handle, on_board(self._model, board)._handle
                )
            undo.pop_all()
            self._model = on_board(model, self._board)

    def _in_order(self, arrays: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        rest = self._names[len(arrays) :]
        if len(arrays) + len(named) == len(self._names) and all(name in named for name in rest):
            return (*arrays, *[named[name] for name in rest])
        problems = [
            *(f"there is no input '{name}'" for name in named if name not in self._names),
            *(f"input '{name}' is given twice" for name in named if name not in rest),
            *(f"input '{name}' is missing" for name in rest if name not in named),
            f"{len(arrays)} inputs are too many",
        ]
        raise TypeError(f"{problems[0]}; this network takes {', '.join(self._names)}")

    def _check(self, key: object, site: Site | None, inputs: list[Any]) -> _Call:
        """What a call with inputs of these shapes comes to. The next such call only looks it up."""
        board = self._board_of(inputs)
        net = self._nets.get((site, board)) or self._compile(site, board, inputs)
        batch = self._batch_of(inputs, net.inputs)
        call = net, math.prod(batch), [batch + port.shape for port in net.outputs]
        if len(self._checked) >= _MOST_CHECKED:
            self._checked.clear()
        self._checked[key] = call
        return call

    def _board_of(self, inputs: list[Any]) -> Shape:
        """A shape that no board would fit is left for the usual board's check to refuse."""
        if self._board_input is None:
            return self._board
        shape = tuple(inputs[self._board_input].shape)[-3:]
        axis, board = (-1, shape[:2]) if self._channels_last else (0, shape[1:])
        channels = self._home.inputs[self._board_input].shape[axis]
        if channels == 1 and len(inputs[self._board_input].shape) == 3 and shape[axis] != 1:
            return shape[1:]  # [N][H][W]
        return board if len(shape) == 3 and shape[axis] == channels else self._board

    def _batch_of(self, inputs: list[Any], ports: list[Port]) -> Shape:
        """Checks the shapes, and returns what stands before a position's: (count,) or ()."""
        first = tuple(inputs[0].shape)
        single = all(array.shape == port.shape for array, port in zip(inputs, ports, strict=True))
        batched = not single and _resembles(first[1:], ports[0].shape)
        batch = first[:1] if batched else first[: -len(ports[0].shape)][:1]
        for i, port in enumerate(ports):
            shape = tuple(inputs[i].shape)
            if shape[: len(batch)] != batch or not _resembles(shape[len(batch) :], port.shape):
                count = ("N",) if i == 0 else batch
                expected = ", ".join(map(str, count + port.shape))
                note = f", to go with '{ports[0].name}'" if i else ""
                raise InvalidError(
                    f"input '{port.name}' has shape {tuple(inputs[i].shape)}; "
                    f"expected ({expected}){note}"
                )
        return batch

    def _add(self, net: Compiled, board: Shape) -> None:
        self._nets[net.device.site, board] = net
        if net.device is self._device:
            self._nets[None, board] = net

    def _device_at(self, site: Site | None) -> Device:
        if site is None:
            return self._device
        for net in self._nets.values():
            if net.device.site == site:
                return net.device
        if not self._follows_arrays and not self._device.has(site):
            where = site if isinstance(site, str) else Device(site).info.id
            raise InvalidError(f"the inputs are on {where}, but the net is on {self.device.id}")
        return Device(site)

    def _compile(self, site: Site | None, board: Shape, inputs: list[Any]) -> Compiled:
        """A net for a board or a context that is met for the first time."""
        self._home.refuse_child()
        with self._lock:
            if (site, board) not in self._nets:
                model = on_board(self._model, board)
                self._batch_of(inputs, input_ports(model, self._params))  # before the slow part
                device = self._device_at(site)
                no_slots = {} if device is self._device else {"slots": NO_SLOTS}
                self._add(Compiled(device, model, self._params | no_slots, self._tuning), board)
            return self._nets[site, board]


def load(
    source: Source | Model,
    device: object = "auto",
    *,
    board: int | tuple[int, int] | None = None,
    tuning: str | os.PathLike[str] | None = None,
    policy_head: str | None = None,
    value_head: str | None = None,
    **options: Unpack[Options],
) -> Net:
    """Reads a network and compiles it.

    `source` is a file's path or its bytes, "demo", "random:SPEC" or a Model. `device` is an id or
    an item of `devices()`, a pyopencl queue or context, or a torch.device. `board` is the size, or
    the height and width, to compile for first; a KataGo network compiles others as it meets them.
    `tuning` is a file from `winofuse tune`, or "" for none; by default it is the program's own,
    or else a short timing at the first load on a GPU of unknown speed.
    `policy_head` and `value_head` are as for Model.
    Whatever the library has to give up, a tuning or a wrong kernel, is a RuntimeWarning.
    """
    asked = {"policy_head": policy_head, "value_head": value_head}
    heads = {kind: name for kind, name in asked.items() if name is not None}
    model = source if isinstance(source, Model) else Model(source, **heads)
    for kind, name in heads.items():
        if getattr(model, kind) != name:
            raise InvalidError(f"{kind} is {name!r}, but the Model was read with another")
    if board is not None:
        model = model.with_board(*(board if isinstance(board, tuple | list) else (board, board)))
    return Net(model, site_of(device), options, None if tuning is None else os.fsencode(tuning))
