"""What ONNX brings to the program: images, and outputs of any name."""

import numpy as np

from harness import ProgramTest
from program import REFERENCE
from testing import main
from tiny_onnx import IMAGE, model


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
