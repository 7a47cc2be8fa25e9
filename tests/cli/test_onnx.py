"""What ONNX brings to the program: images, and outputs of any name."""

import numpy as np

from harness import REFERENCE, ProgramTest, main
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


class Onnx(ProgramTest):
    planes = np.random.default_rng(1).normal(size=(2, *IMAGE)).astype(np.float32)

    def network(self, outputs):
        return self.write("net.onnx", model(outputs))

    def test_outputs_stay_in_the_folder(self):
        network = self.network({"../out": "Relu", "/head/out": "Tanh"})
        self.succeed(*self.run_arguments(network, self.planes), *REFERENCE)
        expected = {"out": np.maximum(self.planes, 0), "out_2": np.tanh(self.planes)}
        self.assert_outputs(expected)

    def test_images_go_as_floats(self):
        options = (*REFERENCE, "--batch=2", "--seconds=0.001")
        result = self.succeed_json("bench", self.network({"out": "Relu"}), *options)
        self.assertEqual(result["options"]["input_type"], "float32")


if __name__ == "__main__":
    main()
