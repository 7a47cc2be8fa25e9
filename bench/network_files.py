"""Network files of any size, as lists of parts. All blocks are one object, to be packed once."""

import random
import struct
from collections.abc import Callable

Parts = list[bytes]

PATTERN_VALUES = 1 << 16  # longer than gzip's window
_random = random.Random(1)
_values = [_random.gauss(0, 0.02) for _ in range(PATTERN_VALUES)]
_floats = struct.pack(f"<{PATTERN_VALUES}f", *_values)
_halves = struct.pack(f"<{PATTERN_VALUES}e", *_values)
_words = "".join(f"{value:+.4f} " for value in _values).encode()


def _tile(pattern: bytes, count: int) -> bytes:
    whole, rest = divmod(count, PATTERN_VALUES)
    return pattern * whole + pattern[: rest * len(pattern) // PATTERN_VALUES]


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number * 8) + varint(value)
    return _wrap(number, [value])[0] + value


def _wrap(number: int, parts: Parts) -> Parts:
    return [varint(number * 8 + 2) + varint(sum(map(len, parts))), *parts]


def lc0(filters: int, blocks: int) -> Parts:
    def pair(number: int, inputs: int, outputs: int) -> bytes:
        return b"".join(
            field(number + i, field(3, _tile(_halves, count)) + field(4, 2))
            for i, count in enumerate([inputs * outputs, outputs])
        )

    conv = pair(1, 9 * filters, filters)
    weights = [
        field(1, pair(1, 9 * 112, filters)),
        *[field(2, field(1, conv) + field(2, conv))] * blocks,
        field(11, conv) + field(3, pair(1, 9 * filters, 80)),
        field(6, pair(1, filters, 1)) + pair(7, 64, 128) + pair(9, 128, 1),
    ]
    kinds = field(1, 1) + field(3, 3) + field(4, 2) + field(5, 1)
    head = b"\x0d\xc0\x01\0\0" + field(3, field(2, 33)) + field(4, field(2, kinds))
    return [head, *_wrap(10, weights)]


def katago(filters: int, blocks: int) -> Parts:
    def record(header: str, count: int) -> bytes:
        return f"{header}\n@BIN@".encode() + _tile(_floats, count) + b"\n"

    def conv(size: int, inputs: int, outputs: int) -> bytes:
        return record(f"conv {size} {size} {inputs} {outputs} 1 1", size * size * inputs * outputs)

    def matrix(inputs: int, outputs: int) -> bytes:
        return record(f"matrix {inputs} {outputs}", inputs * outputs)

    def dense(inputs: int, outputs: int) -> bytes:
        return matrix(inputs, outputs) + record(f"bias {outputs}", outputs)

    def norm(width: int) -> bytes:
        return record(f"norm {width} 1 0 0", width) + record("", width) + b"relu\n"

    head = f"net 8 22 19 trunk {blocks} {filters} 1 1 1 1\n".encode()
    block = b"ordinary_block block\n" + (norm(filters) + conv(3, filters, filters)) * 2
    policy = conv(1, filters, 8) * 2 + norm(8) + matrix(24, 8) + norm(8) + conv(1, 8, 1)
    value = conv(1, filters, 8) + norm(8) + dense(24, 8) + b"relu\n" + dense(8, 3) + dense(8, 4)
    return [
        head + conv(3, 22, filters) + matrix(19, filters),
        *[block] * blocks,
        norm(filters) + b"policy\n" + policy + matrix(24, 1) + b"value\n" + value + conv(1, 8, 1),
    ]


def leela_zero(filters: int, blocks: int) -> Parts:
    def dense(inputs: int, outputs: int) -> bytes:
        return _tile(_words, inputs * outputs) + b"\n" + _tile(_words, outputs) + b"\n"

    def conv(inputs: int, outputs: int) -> bytes:
        return dense(inputs, outputs) + (b"1 " * outputs + b"\n") * 2

    return [
        b"1\n" + conv(9 * 18, filters),
        *[conv(9 * filters, filters) * 2] * blocks,
        conv(filters, 2) + dense(722, 362) + conv(filters, 1) + dense(361, 256) + dense(256, 1),
    ]


def onnx_node(operator: str, inputs: list[str], output: str, more: bytes = b"") -> bytes:
    names = b"".join(field(1, name.encode()) for name in inputs)
    return field(1, names + field(2, output.encode()) + field(4, operator.encode()) + more)


def onnx_model(channels: int, body: Parts, output: str) -> Parts:
    """Its input is x0, on a board of 8x8."""
    dims = b"".join(field(1, field(1, size)) for size in (1, channels, 8, 8))
    port = field(1, b"x0") + field(2, field(1, field(1, 1) + field(2, dims)))
    ports = field(11, port) + field(12, field(1, output.encode()))
    return [field(1, 8), *_wrap(7, [*body, ports]), field(8, field(2, 17))]


def onnx(filters: int, blocks: int) -> Parts:
    pads = field(5, field(1, b"pads") + field(8, 1) * 4)
    shape = field(1, filters) * 2 + field(1, 3) * 2 + field(2, 1)
    weights = field(9, _tile(_floats, 9 * filters * filters))
    body = []
    for i in range(2 * blocks):
        body += _wrap(5, [shape + field(8, f"w{i}".encode()), weights])
        body += [onnx_node("Conv", [f"x{i}", f"w{i}"], f"c{i}", pads)]
        body += [onnx_node("Add", [f"c{i}", f"x{i - 1}"], f"s{i}")] * (i % 2)
        body += [onnx_node("Relu", [f"s{i}" if i % 2 else f"c{i}"], f"x{i + 1}")]
    return onnx_model(filters, body, f"x{2 * blocks}")


WRITERS: dict[str, Callable[[int, int], Parts]] = {
    "lc0": lc0,
    "katago": katago,
    "leela-zero": leela_zero,
    "onnx": onnx,
}
