"""Runs the program as a user would. CTest names it in the environment."""

import json
import os
import subprocess
import unittest

import numpy as np

from testing import missing, temporary_folder

PROGRAM = os.environ["WINOFUSE"]
REFERENCE = ("--device", "reference")


def winofuse(*arguments, env=None, fault=None, **options):
    """`fault` is one of those in tests/cli/faulty_device.c."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run(
        [os.environ["WINOFUSE_FAULTY"] if fault else PROGRAM, *map(str, arguments)],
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


def relative_error(got, expected):
    return np.linalg.norm(got.astype(np.float64) - expected) / np.linalg.norm(expected)


def masked_error(got, expected):
    """Leaves out the moves that both mask, with a value of -10,000 or less."""
    masked = (expected <= -1e4) & (got <= -1e4) & np.isfinite(got)
    got, expected = got[~masked], expected[~masked]
    return 0.0 if np.array_equal(got, expected) else relative_error(got, expected)


def first_opencl_device():
    """Skips the test if there is none, unless the environment requires one."""
    for device in parse_json(winofuse("devices", "--json").stdout)["devices"]:
        if device["id"].startswith("opencl:"):
            return device
    return missing("OpenCL device")


class ProgramCase(unittest.TestCase):
    def setUp(self):
        self.folder = temporary_folder(self.addCleanup)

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
