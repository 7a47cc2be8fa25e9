"""A small image network and masked policies on OpenCL, against onnxruntime."""

import numpy as np
from onnx import TensorProto

from networks import resnet
from onnx_harness import OnnxTest
from program import first_opencl_device
from testing import main
from writer import Model

LOWEST = float(np.finfo(np.float32).min)
MASKS = {
    "where": lambda m, x, mask: m.Where(m.Greater(mask, 0.0), x, -np.inf),
    "subtracted": lambda m, x, mask: m.Sub(x, m.Mul(m.Sub(1.0, mask), 1e9)),
    "blended": lambda m, x, mask: m.Add(m.Mul(x, mask), m.Mul(m.Sub(mask, 1.0), 1e9)),
    "logarithm": lambda m, x, mask: m.Add(x, m.Max(m.Log(mask), LOWEST)),
}


def masked_policy(apply):
    m = Model(9)
    logits = apply(m, m.linear(m.x, 9, 7), m.input("mask", 7))
    return m.finish({"logits": logits, "log": m.LogSoftmax(logits), "policy": m.Softmax(logits)})


def on_device(precision):
    return "--device", first_opencl_device()["id"], "--precision", precision, "--gemm", "native"


class DeviceTest(OnnxTest):
    def test_image_network(self):
        self.assert_agrees(resnet(24, (1, 1), 8), tolerance=2e-4, options=on_device("fp32"))

    def test_fills_are_no_overflow(self):
        for name, apply in MASKS.items():
            with self.subTest(name):
                self.assert_agrees(masked_policy(apply), tolerance=2e-2, options=on_device("fp16"))

    def test_a_fill_whose_size_matters_is_one(self):
        for reader in [
            lambda m, x: m.linear(x, 7, 7),
            lambda m, x: m.Cast(m.Greater(m.LogSoftmax(x), -1e8), to=TensorProto.FLOAT),
        ]:
            model = masked_policy(lambda m, *rest, f=reader: f(m, MASKS["where"](m, *rest)))
            with self.assertRaisesRegex(AssertionError, "fp32"):
                self.evaluate(self.save(model), [np.ones((1, 9)), np.eye(1, 7)], on_device("fp16"))


if __name__ == "__main__":
    main()
