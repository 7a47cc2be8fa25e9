"""An exception for each of the library's statuses."""

from typing import Any, NoReturn


class Error(Exception):
    """Any failure. Its message names the cause."""

    __module__ = "winofuse"

    driver_code: int = 0
    """The OpenCL or CUDA error code, or 0."""


class InvalidError(Error, ValueError):
    """A wrong argument, or a damaged or foreign file."""

    __module__ = "winofuse"


class UnsupportedError(Error, RuntimeError):
    """Well formed, but this library or this device cannot do it."""

    __module__ = "winofuse"


class OutOfMemoryError(Error, MemoryError):
    """On the host or on the device."""

    __module__ = "winofuse"


class DriverError(Error, RuntimeError):
    """A driver or its compiler failed."""

    __module__ = "winofuse"


class FileError(Error, OSError):
    """A file could not be read."""

    __module__ = "winofuse"


class NotFiniteError(Error, FloatingPointError):
    """Some positions' outputs hold NaN or infinity: fp16 overflowed, or their inputs held some."""

    __module__ = "winofuse"

    outputs: dict[str, Any]
    """What the call would have returned. The other positions are right."""

    positions: list[int]
    """The indices of those that are not finite."""


_BY_STATUS: dict[int, type[Error]] = {
    1: InvalidError,
    2: UnsupportedError,
    3: OutOfMemoryError,
    4: DriverError,
    5: FileError,
    7: NotFiniteError,
}


def fail(status: int, message: str, driver_code: int) -> NoReturn:
    """Raises the exception for a wf_error."""
    error = _BY_STATUS.get(status, Error)(message)
    error.driver_code = driver_code
    raise error
