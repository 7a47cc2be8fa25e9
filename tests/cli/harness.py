"""What the tests of the program's commands share: networks, positions and their files."""

import numpy as np

from program import ProgramCase, relative_error

TINY = "random:8x1-se4"
START_FEN = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"
TOLERANCES = {"fp32": 2e-4, "fp16": 2e-2}


def random_planes(count):
    """Zeros and ones, which every type of file and every input type can hold."""
    return (np.random.default_rng(count).random((count, 112, 8, 8)) < 0.1).astype(np.float32)


class ProgramTest(ProgramCase):
    def setUp(self):
        super().setUp()
        self.output = self.folder / "out"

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
