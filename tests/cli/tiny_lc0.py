"""A one-block lc0 network with classical heads: its file, and its outputs computed in numpy."""

import struct

import numpy as np

FILTERS = 4
RESIDUAL, TRANSFORMER = 3, 6


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Each field is a number and either an integer or bytes."""
    return b"".join(
        varint(number * 8) + varint(value)
        if isinstance(value, int)
        else varint(number * 8 + 2) + varint(len(value)) + value
        for number, value in fields
    )


def layer(values):
    float32_encoding = 4
    return message((3, values.astype("<f4").tobytes()), (4, float32_encoding))


def relu(x):
    return np.maximum(x, 0)


class TinyLc0:
    def __init__(self):
        shapes = {
            "input": (FILTERS, 112, 3, 3),
            "first": (FILTERS, FILTERS, 3, 3),
            "second": (FILTERS, FILTERS, 3, 3),
            "policy_conv": (2, FILTERS, 1, 1),
            "policy": (1858, 2 * 64),
            "value_conv": (2, FILTERS, 1, 1),
            "value_hidden": (8, 2 * 64),
            "value": (1, 8),
        }
        rng = np.random.default_rng(1)
        self.weights, self.biases = {}, {}
        for name, shape in shapes.items():
            deviation = np.prod(shape[1:]) ** -0.5
            self.weights[name] = rng.normal(0, deviation, shape).astype(np.float32)
            self.biases[name] = rng.uniform(0.1, 0.3, shape[0]).astype(np.float32)

    def encode(self, structure=RESIDUAL, input_format=1, q_head=False):
        """The value head "q", if it is asked for, gives the opposite of the default one."""

        def pair(name, first_field):
            weights, bias = layer(self.weights[name]), layer(self.biases[name])
            return (first_field, weights), (first_field + 1, bias)

        def conv(name):
            return message(*pair(name, 1))

        weights = message(
            (1, conv("input")),
            (2, message((1, conv("first")), (2, conv("second")))),
            (3, conv("policy_conv")),
            *pair("policy", 4),
            (6, conv("value_conv")),
            *pair("value_hidden", 7),
            *pair("value", 9),
        )
        if q_head:
            hidden = (11, conv("value_conv")), *pair("value_hidden", 3)
            opposite = (5, layer(-self.weights["value"])), (6, layer(-self.biases["value"]))
            heads = (1, message(*hidden, *pair("value", 5))), (2, message(*hidden, *opposite))
            weights += message((44, message(*heads)))
        network_format = message((1, input_format), (3, structure), (4, 1), (5, 1))
        magic = b"\x0d" + struct.pack("<I", 0x1C0)
        version = message((2, 33))
        return magic + message((3, version), (4, message((2, network_format))), (10, weights))

    def conv(self, name, x):
        weights = self.weights[name]
        reach = weights.shape[-1] // 2
        padded = np.pad(x, [(0, 0), (0, 0), (reach, reach), (reach, reach)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, weights.shape[2:], axis=(2, 3))
        return np.einsum("nirfab,oiab->norf", windows, weights) + self.biases[name][:, None, None]

    def dense(self, name, x):
        return x.reshape(len(x), -1) @ self.weights[name].T + self.biases[name]

    def forward(self, planes):
        x = relu(self.conv("input", planes.astype(np.float64)))
        x = relu(x + self.conv("second", relu(self.conv("first", x))))
        hidden = relu(self.dense("value_hidden", relu(self.conv("value_conv", x))))
        return {
            "policy": self.dense("policy", relu(self.conv("policy_conv", x))),
            "value": np.tanh(self.dense("value", hidden)),
        }
