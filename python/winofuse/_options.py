"""The options of a net, and their values in wf_net_params."""

import operator
from typing import Any, Literal, TypedDict, get_args

import numpy as np

from ._errors import InvalidError

PACKED_PLANE = np.dtype([("mask", np.uint64), ("value", np.float32)])
"""A plane that holds `value` where bit `row * width + column` of `mask` is set, else 0."""

NO_SLOTS = 2**32 - 1


class Options(TypedDict, total=False):
    """The fields of wf_net_params, in its order. Each one's first name is its default."""

    max_batch: int
    slots: int
    input_type: Literal["float32", "float16", "uint8", "packed"]
    precision: Literal["auto", "fp32", "fp16", "fp8"]
    fusion: Literal["auto", "on", "off"]
    gemm: Literal["auto", "native", "clblast", "cublas", "half"]
    algorithm: Literal["auto", "direct", "winograd", "winograd1d"]
    matrix: Literal["auto", "off", "sm75", "sm80", "sm90", "rdna3", "rdna4", "xmx8", "xmx16"]
    layout: Literal["nchw", "nhwc"]
    transfer: Literal["auto", "pageable", "pinned", "mapped", "host-ptr", "svm", "nv-pinned"]
    wait: Literal["auto", "spin", "sleep"]
    self_check: Literal["on", "off", "fresh"]
    max_pinned_bytes: int
    sums: Literal["auto", "fp32", "fp16"]


def choices(name: str) -> tuple[str, ...]:
    """The names of an enum's values, in order; none for a number."""
    return get_args(Options.__annotations__[name])


def whole_number(name: str, value: Any, largest: int = 2**31 - 1) -> int:
    if not hasattr(value, "__index__") or not 1 <= operator.index(value) <= largest:
        too_large = hasattr(value, "__index__") and value > largest
        problem = "is too large" if too_large else "must be a whole number above 0"
        raise InvalidError(f"{name} {problem}: {value!r}")
    return operator.index(value)


def _encode_one(name: str, value: Any) -> int:
    if name not in Options.__annotations__:
        known = ", ".join(Options.__annotations__)
        raise TypeError(
            f"there is no option '{name}'; the options are device, board, tuning, {known}"
        )
    if name == "max_pinned_bytes":
        return whole_number(name, value, 2**63 - 1)
    if not choices(name):
        return whole_number(name, value)
    if value not in choices(name):
        raise InvalidError(f"{name} must be one of {', '.join(choices(name))}, not {value!r}")
    return choices(name).index(value)


def encode(options: Options) -> dict[str, int]:
    """A number for every field, in order."""
    given = {name: _encode_one(name, value) for name, value in options.items()}
    return dict.fromkeys(Options.__annotations__, 0) | given
