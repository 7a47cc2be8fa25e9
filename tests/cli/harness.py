"""Runs the program as a user would. CTest names the programs in the environment."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np

PROGRAM = os.environ["WINOFUSE"]
FAULTY_PROGRAM = os.environ["WINOFUSE_FAULTY"]
SKIPPED_STATUS = 77

TINY = "random:8x1-se4"
REFERENCE = ("--device", "reference")
START_FEN = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"
TOLERANCES = {"fp32": 2e-4, "fp16": 2e-2}


def winofuse(*arguments, env=None, fault=None, **options):
    """`fault` is one of those in faulty_device.c."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run(
        [FAULTY_PROGRAM if fault else PROGRAM, *map(str, arguments)],
        env=os.environ | (env or {}) | {"WINOFUSE_FAULT": fault or ""},
        encoding="utf-8",
        errors="surrogateescape",
        check=False,
        **options,
    )


def parse_json(text):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return json.loads(text.encode(), parse_constant=refuse)


def random_planes(count):
    """Zeros and ones, which every type of file and every input type can hold."""
    return (np.random.default_rng(count).random((count, 112, 8, 8)) < 0.1).astype(np.float32)


def relative_error(got, expected):
    return np.linalg.norm(got.astype(np.float64) - expected) / np.linalg.norm(expected)


def first_opencl_device():
    """Skips the test if there is none, unless the environment requires one."""
    for device in parse_json(winofuse("devices", "--json").stdout)["devices"]:
        if device["id"].startswith("opencl:"):
            return device
    if os.environ.get("WINOFUSE_REQUIRE_TOOLS") == "1":
        raise AssertionError("there is no OpenCL device, and WINOFUSE_REQUIRE_TOOLS is 1")
    raise unittest.SkipTest("there is no OpenCL device")


class ProgramTest(unittest.TestCase):
    def setUp(self):
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        self.folder = Path(temporary.name)
        self.output = self.folder / "out"

    def succeed(self, *arguments, **options):
        """Returns stdout. A success says nothing on stderr, unless that is a terminal."""
        result = winofuse(*arguments, **options)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def succeed_json(self, *arguments, **options):
        return parse_json(self.succeed(*arguments, "--json", **options))

    def assert_refused(self, result, *causes, status=1):
        """One line on stderr that matches every pattern in `causes`, and no result."""
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertFalse(result.stdout)
        self.assertRegex(result.stderr, r"\Awinofuse: .+\n\Z")
        for cause in causes:
            self.assertRegex(result.stderr, cause)

    def write(self, name, content):
        path = self.folder / name
        path.write_bytes(content)
        return path

    def save(self, array):
        path = self.folder / "planes.npy"
        np.save(path, array)
        return path

    def run_arguments(self, network, planes):
        """`planes` is an array or the path of a file."""
        path = self.save(planes) if isinstance(planes, np.ndarray) else planes
        return ("run", network, "--input", f"planes={path}", "--output", self.output)

    def load_outputs(self):
        return {path.stem: np.load(path) for path in self.output.iterdir()}

    def assert_outputs(self, expected, tolerance=TOLERANCES["fp32"]):
        outputs = self.load_outputs()
        self.assertEqual(outputs.keys(), expected.keys())
        for name, got in outputs.items():
            self.assertEqual((got.dtype, got.shape), (np.float32, expected[name].shape), name)
            self.assertLessEqual(relative_error(got, expected[name]), tolerance, name)


def main():
    """A file in which anything was skipped counts as a skip, never as a pass."""
    result = unittest.main(exit=False, verbosity=2).result
    sys.exit(1 if not result.wasSuccessful() else SKIPPED_STATUS if result.skipped else 0)
