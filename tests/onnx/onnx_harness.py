"""Writes ONNX models, and runs them with the program and with onnxruntime."""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

PROGRAM = os.environ["WINOFUSE"]
SKIPPED_STATUS = 77
REFERENCE = ("--device", "reference")
DEVICES = ("portable", "h100")  # of print_plans.c
# Passes that a fused residual network has no use for.
UNFUSED = r"activation \d|scale and bias|add \d|gate \d|shift \d|multiply|slice \d|concatenate"


class Model:
    """Any operator is a method: `m.Relu(x)`. Inputs are names, arrays, lists or numbers."""

    def __init__(self, *dims, opset=17, batch="batch", dtype=np.float32, name="x"):
        self.opset, self.batch, self.dtype = opset, batch, dtype
        self.random = np.random.default_rng(1)
        self.nodes, self.initializers, self.inputs = [], [], []
        self.x = self.input(name, *dims)

    def input(self, name, *dims):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))
        self.inputs.append(helper.make_tensor_value_info(name, element, [self.batch, *dims]))
        return name

    def constant(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(self.dtype) if array.dtype.kind == "f" else array
        name = f"c{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def __getattr__(self, operator):
        def add(*inputs, outputs=1, **attributes):
            name = f"n{len(self.nodes)}"
            results = [f"{name}.{i}" for i in range(outputs)]
            names = [self.constant(value) for value in inputs]
            self.nodes.append(helper.make_node(operator, names, results, name, **attributes))
            return results if outputs > 1 else results[0]

        return add

    def weights(self, *dims, fan_in=1):
        return self.random.standard_normal(dims) / np.sqrt(fan_in)

    def conv(self, x, inputs, outputs, size=3, stride=1, bias=True):
        terms = [self.weights(outputs, inputs, size, size, fan_in=inputs * size * size)]
        terms += [self.weights(outputs) / 4] * bias
        return self.Conv(x, *terms, pads=[size // 2] * 4, strides=[stride] * 2)

    def norm(self, x, channels):
        gamma, variance = self.random.uniform(0.5, 1.2, (2, channels))
        beta, mean = self.weights(2, channels) / 4
        return self.BatchNormalization(x, gamma, beta, mean, variance, epsilon=1e-3)

    def linear(self, x, inputs, outputs):
        """As PyTorch writes it."""
        weights = self.weights(outputs, inputs, fan_in=inputs)
        return self.Gemm(x, weights, self.weights(outputs) / 4, transB=1)

    def matmul(self, x, inputs, outputs):
        """As lc0 writes it."""
        product = self.MatMul(x, self.weights(inputs, outputs, fan_in=inputs))
        return self.Add(product, self.weights(outputs) / 4)

    def mean(self, x, axes, keepdims):
        if self.opset >= 18:
            return self.ReduceMean(x, axes, keepdims=keepdims)
        return self.ReduceMean(x, axes=axes, keepdims=keepdims)

    def finish(self, outputs):
        """`outputs` is one value, or a dict of them by name."""
        outputs = outputs if isinstance(outputs, dict) else {"y": outputs}
        nodes = self.nodes + [helper.make_node("Identity", [v], [k]) for k, v in outputs.items()]
        ports = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(nodes, "test", self.inputs, ports, self.initializers)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def winofuse(*arguments):
    command = [PROGRAM, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, errors="replace", check=False, timeout=600)


def plan_lines(network, devices=DEVICES):
    """The passes and kernels of all plans, without their order."""
    command = [os.environ["WINOFUSE_PRINT_PLANS"], str(network), *devices]
    text = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return sorted(re.sub(r"^ +\d+ +| +kernel \d+$", "", line) for line in text.splitlines())


def relative_error(got, expected):
    expected = expected.astype(np.float64)
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def open_session(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


class OnnxTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        self.folder = Path(temporary.name)

    def save(self, model, name="model.onnx"):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(model.SerializeToString())
        return path

    def succeed(self, *arguments):
        result = winofuse(*arguments)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def info(self, path):
        return json.loads(self.succeed("info", path, "--json"))

    def evaluate(self, path, inputs, options=REFERENCE):
        """The outputs in the model's order."""
        info = self.info(path)
        arguments = [*options, "--output", self.folder / "out"]
        for port, values in zip(info["inputs"], inputs, strict=True):
            file = self.folder / f"{port['name']}.npy"
            np.save(file, values.reshape(len(values), *port["shape"]).astype(np.float32))
            arguments += ["--input", f"{port['name']}={file}"]
        self.succeed("run", path, *arguments)
        return [np.load(self.folder / "out" / f"{port['name']}.npy") for port in info["outputs"]]

    def assert_agrees(self, model, positions=3, tolerance=1e-5, options=REFERENCE):
        """Compares a model or a file with onnxruntime, and returns the file's path."""
        path = model if isinstance(model, Path) else self.save(model)
        session = open_session(path)
        random, feeds = np.random.default_rng(2), {}
        for port in session.get_inputs():
            positions = port.shape[0] if isinstance(port.shape[0], int) else positions
            dtype = np.float16 if "16" in port.type else np.float32
            feeds[port.name] = random.standard_normal((positions, *port.shape[1:])).astype(dtype)
        outputs = self.evaluate(path, list(feeds.values()), options)
        for got, expected in zip(outputs, session.run(None, feeds), strict=True):
            if 2 <= expected.ndim <= 4 and len(expected) == positions:
                self.assertEqual(got.shape, expected.shape)
            self.assertLessEqual(relative_error(got.ravel(), expected.ravel()), tolerance)
        return path

    def assert_fused(self, path):
        self.assertEqual([line for line in plan_lines(path) if re.match(UNFUSED, line)], [])

    def assert_refused(self, model, *causes):
        """One line that matches every pattern in `causes`, which it returns."""
        result = winofuse("info", model if isinstance(model, Path) else self.save(model))
        self.assertEqual((result.returncode, result.stdout), (1, ""), result.stderr)
        self.assertRegex(result.stderr, r"\Awinofuse: .+\n\Z")
        for cause in causes:
            self.assertRegex(result.stderr, cause)
        return result.stderr

    def opencl_device(self):
        for device in json.loads(self.succeed("devices", "--json"))["devices"]:
            if device["id"].startswith("opencl:"):
                return device["id"]
        self.assertNotEqual(os.environ.get("WINOFUSE_REQUIRE_TOOLS"), "1", "no OpenCL device")
        return self.skipTest("there is no OpenCL device")


def skip_file(reason):
    print(f"skipped: {reason}")
    sys.exit(SKIPPED_STATUS)


def main():
    """A file in which anything was skipped counts as a skip, never as a pass."""
    result = unittest.main(exit=False, verbosity=2).result
    sys.exit(1 if not result.wasSuccessful() else SKIPPED_STATUS if result.skipped else 0)
