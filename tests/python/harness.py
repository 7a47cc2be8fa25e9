"""Networks, inputs and expected outputs for the tests of the Python package."""

import functools
import unittest

import numpy as np

import winofuse

TINY = "random:8x1-se4"
OTHER_WEIGHTS = "random:8x1-se4-seed7"
TOLERANCES = {"fp32": 2e-4, "fp16": 2e-2}

# Few distinct kernels, because PoCL takes a second for each.
QUICK = {"max_batch": 4, "algorithm": "direct", "precision": "fp32"}


def random_planes(count, shape=(112, 8, 8)):
    """Zeros and ones, which every input type can hold."""
    return (np.random.default_rng(count).random((count, *shape)) < 0.1).astype(np.float32)


def go_inputs(count, height, width):
    planes = random_planes(count, (22, height, width))
    planes[:, 0] = 1
    return {"planes": planes, "globals": np.random.default_rng(1).random((count, 19), np.float32)}


@functools.cache
def reference(source=TINY):
    return winofuse.load(source, "reference")


class DlpackOnly:
    """A tensor of which nothing is known but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class NetTest(unittest.TestCase):
    def assert_outputs(self, outputs, expected, tolerance=TOLERANCES["fp32"], to_host=np.asarray):
        self.assertEqual(list(outputs), list(expected))
        for name, wanted in expected.items():
            got = to_host(outputs[name])
            self.assertEqual((got.dtype, got.shape), (np.float32, wanted.shape), name)
            error = np.linalg.norm(got - wanted)
            self.assertLessEqual(error, tolerance * np.linalg.norm(wanted), name)
