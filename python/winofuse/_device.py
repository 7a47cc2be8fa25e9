"""Devices: listed, opened, or adopted from pyopencl."""

import os
import sys
from dataclasses import dataclass
from typing import TypeAlias

from . import _native
from ._errors import InvalidError, UnsupportedError

# Where device memory is valid: an id such as "cuda:0", or a cl_context and its cl_device_id.
Site: TypeAlias = str | tuple[int, int]

_KINDS = ("reference", "cpu", "integrated gpu", "discrete gpu")


@dataclass(frozen=True)
class DeviceInfo:
    id: str
    """For `load`: "reference", "opencl:0", "cuda:0"."""
    name: str
    driver: str
    kind: str
    """One of "reference", "cpu", "integrated gpu" and "discrete gpu"."""
    memory_bytes: int
    compute_units: int


def _info(row: "_native.DeviceRow") -> DeviceInfo:
    device_id, name, driver, kind, memory_bytes, compute_units = row
    return DeviceInfo(
        device_id, os.fsdecode(name), os.fsdecode(driver), _KINDS[kind], memory_bytes, compute_units
    )


def devices() -> list[DeviceInfo]:
    """The usable devices, fastest first. The last is the reference, which is slow and exact."""
    return [_info(row) for row in _native.device_list()]


class Device:
    """An open device. It keeps its context alive, so no other can take that one's address."""

    def __init__(self, site: Site) -> None:
        if isinstance(site, str):
            self.handle = _native.device_open(site)
        else:
            self.handle = _native.device_adopt_cl(*site)
        self.info = _info(_native.device_info(self.handle))
        self.site: Site = _native.device_get_cl(self.handle) or self.info.id

    def has(self, site: Site) -> bool:
        """Whether `site` is on this device, in whatever context."""
        if isinstance(site, str) or isinstance(self.site, str):
            return site == self.site
        return site[1] == self.site[1]


def refuse_rocm() -> UnsupportedError:
    """The ROCm builds of PyTorch and CuPy call their devices "cuda" too."""
    return UnsupportedError(
        "this is a ROCm device, whose memory winofuse cannot share; "
        "load the net on 'auto' or 'opencl:N', and pass it arrays in the host's memory"
    )


def torch_site(index: int | None) -> Site:
    torch = sys.modules["torch"]
    if torch.version.hip:
        raise refuse_rocm()
    return f"cuda:{torch.cuda.current_device() if index is None else index}"


def site_of(device: object) -> Site:
    """Reads the user's choice of a device."""
    if isinstance(device, DeviceInfo):
        return device.id
    cl, torch = sys.modules.get("pyopencl"), sys.modules.get("torch")
    if cl and isinstance(device, cl.CommandQueue):
        return device.context.int_ptr, device.device.int_ptr
    if cl and isinstance(device, cl.Context):
        if len(device.devices) > 1:
            raise InvalidError("this context has several devices; pass a queue on one of them")
        return device.int_ptr, device.devices[0].int_ptr
    if torch and isinstance(device, torch.device) and device.type == "cuda":
        return torch_site(device.index)
    if not isinstance(device, str):
        raise TypeError(
            f"device must be an id such as 'cuda:0', or a pyopencl queue or context, not {device!r}"
        )
    return device
