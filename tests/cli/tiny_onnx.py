"""ONNX models of one operator for each output, written without the onnx package."""

from tiny_lc0 import message

IMAGE = (3, 24, 20)


def port(name):
    float32 = 1
    dims = [message((2, b"N")), *(message((1, size)) for size in IMAGE)]
    tensor = message((1, float32), (2, message(*((1, dim) for dim in dims))))
    return message((1, name.encode()), (2, message((1, tensor))))


def model(outputs):
    """`outputs` gives, for each name, the operator that makes it from the input `planes`."""
    nodes = [message((1, b"planes"), (2, k.encode()), (4, v.encode())) for k, v in outputs.items()]
    graph = message(
        *((1, node) for node in nodes),
        (2, b"test"),
        (11, port("planes")),
        *((12, port(name)) for name in outputs),
    )
    return message((1, 8), (7, graph), (8, message((2, 17))))
