"""Runs ONNX models with the program and with onnxruntime."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

from program import REFERENCE, ProgramCase, relative_error, winofuse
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

    def assert_not_loaded(self, model, *causes):
        path = model if isinstance(model, Path) else self.save(model)
        self.assert_refused(winofuse("info", path), *causes)


def skip_file(reason):
    print(f"skipped: {reason}")
    sys.exit(SKIPPED_STATUS)
