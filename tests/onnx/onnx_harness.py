"""Runs ONNX models with the program and with onnxruntime."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

from program import REFERENCE, ProgramCase, masked_error, winofuse
from testing import SKIPPED_STATUS

DEVICES = ("portable", "h100")  # of print_plans.c
# Passes that a fused residual network has no use for.
UNFUSED = r"activation \d|scale and bias|add \d|gate \d|shift \d|multiply|slice \d|concatenate"


def plan_lines(network, devices=DEVICES):
    """The passes and kernels of all plans, without their order."""
    command = [os.environ["WINOFUSE_PRINT_PLANS"], str(network), *devices]
    text = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return sorted(re.sub(r"^ +\d+ +| +kernel \d+$", "", line) for line in text.splitlines())


def open_session(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def sample(random, port, shape):
    """Integers are 0 to 2. An input whose name says that it masks is mostly ones."""
    dtype = np.dtype(port.type[7:-1].replace("float", "f4").replace("f416", "f2"))
    if dtype.kind == "b" or "mask" in port.name:
        values = random.random(shape) < 0.7
        values.reshape(len(values), -1)[:, 0] = True
        return values.astype(dtype)
    values = random.standard_normal(shape) if dtype.kind == "f" else random.integers(0, 3, shape)
    return values.astype(dtype)


class OnnxTest(ProgramCase):
    maxDiff = None

    def save(self, model, name="model.onnx"):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(model.SerializeToString())
        return path

    def info(self, path):
        return self.succeed_json("info", path)

    def evaluate(self, path, inputs, options=REFERENCE):
        """The outputs in the model's order."""
        info = self.info(path)
        arguments = [*options, "--output", self.folder / "out"]
        for port, values in zip(info["inputs"], inputs, strict=True):
            file = self.folder / f"{port['name']}.npy"
            np.save(file, values)
            arguments += ["--input", f"{port['name']}={file}"]
        self.succeed("run", path, *arguments)
        return [np.load(self.folder / "out" / f"{port['name']}.npy") for port in info["outputs"]]

    def assert_agrees(self, model, positions=3, tolerance=1e-5, options=REFERENCE, board=None):
        """Compares a model or a file with onnxruntime, and returns the file's path."""
        path = model if isinstance(model, Path) else self.save(model)
        session = open_session(path)
        random, feeds = np.random.default_rng(2), {}
        for port in session.get_inputs():
            positions = port.shape[0] if isinstance(port.shape[0], int) else positions
            dims = [board[n] if isinstance(n, str) else n for n in port.shape[1:]]
            feeds[port.name] = sample(random, port, (positions, *dims))
        outputs = self.evaluate(path, list(feeds.values()), options)
        for got, expected in zip(outputs, session.run(None, feeds), strict=True):
            if 2 <= expected.ndim <= 4 and len(expected) == positions:
                self.assertEqual(got.shape, expected.shape)
            self.assertLessEqual(masked_error(got.ravel(), expected.ravel()), tolerance)
        return path

    def assert_fused(self, path):
        self.assertEqual([line for line in plan_lines(path) if re.match(UNFUSED, line)], [])

    def assert_not_loaded(self, model, *causes):
        path = model if isinstance(model, Path) else self.save(model)
        self.assert_refused(winofuse("info", path), *causes)


def skip_file(reason):
    print(f"skipped: {reason}")
    sys.exit(SKIPPED_STATUS)
