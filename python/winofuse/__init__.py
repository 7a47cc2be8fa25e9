"""Residual convolution networks on OpenCL and CUDA.

net = winofuse.load("maia-1900.pb.gz")
outputs = net(planes)  # {"policy": ..., "value": ...}
"""

from . import _native
from ._batcher import Batcher
from ._chess import ChessBatch, ChessPosition, encode_fen
from ._device import DeviceInfo, devices
from ._errors import (
    DriverError,
    Error,
    FileError,
    InvalidError,
    NotFiniteError,
    OutOfMemoryError,
    UnsupportedError,
)
from ._model import Model
from ._net import Net, load
from ._options import PACKED_PLANE, Options
from ._pool import DeviceStats, Pool

__version__: str = _native.version

__all__ = [
    "PACKED_PLANE",
    "Batcher",
    "ChessBatch",
    "ChessPosition",
    "DeviceInfo",
    "DeviceStats",
    "DriverError",
    "Error",
    "FileError",
    "InvalidError",
    "Model",
    "Net",
    "NotFiniteError",
    "Options",
    "OutOfMemoryError",
    "Pool",
    "UnsupportedError",
    "devices",
    "encode_fen",
    "load",
]
