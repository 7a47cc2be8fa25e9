"""A script written against winofuse 0.1.0. NEVER EDIT IT: it stands for users' scripts, so if it
stops passing, the package has broken its promise. A later release gets a file of its own. It uses
public names alone, and relies on no wording of a message. Without a device, it exits with 77."""

import gzip
import json
import subprocess
import sys
import tempfile
import unittest
import warnings
from concurrent.futures import ThreadPoolExecutor
from os import environ
from pathlib import Path

import numpy as np

import winofuse

CHESS = "random:8x1-se4"
START = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"
OPTIONS = {"max_batch": 4, "precision": "fp32", "matrix": "off"}
TUNING = """winofuse-tuning 1
device {}
network input 112x8x8, 7 convolutions with 15872 weights
options precision=fp32 matrix=off fusion=auto gemm=auto algorithm=auto
batches 3 to 4
driver {}
settings algorithm=direct
"""


def stones(*shape):
    return (np.random.default_rng(0).random(shape) < 0.2).astype(np.float32)


class Leela:
    """A Leela Zero network of 4 filters and one block on 5x5: its file, and its arithmetic."""

    def __init__(self, seed):
        random = np.random.default_rng(seed)

        def layer(*shape):
            return [random.normal(0, 0.3, size).round(3) for size in (shape, shape[0])]

        def unit(*shape):
            return [*layer(*shape), np.full(shape[0], 0.1), np.full(shape[0], 2.0)]

        tower = [unit(4, 18, 3, 3), unit(4, 4, 3, 3), unit(4, 4, 3, 3)]
        self.layers = [*tower, unit(2, 4, 1, 1), layer(26, 50)]
        self.layers += [unit(1, 4, 1, 1), layer(256, 25), layer(1, 256)]
        lines = [" ".join(map(str, array.ravel())) for each in self.layers for array in each]
        self.file = "\n".join(["1", *lines, ""]).encode()

    def apply(self, index, x):
        weights, bias, *norm = self.layers[index]
        if not norm:
            return x.reshape(len(x), -1) @ weights.T + bias
        edge = (weights.shape[-1] // 2,) * 2
        padded = np.pad(x, [(0, 0), (0, 0), edge, edge])
        windows = np.lib.stride_tricks.sliding_window_view(padded, weights.shape[2:], (2, 3))
        y = np.einsum("nchwij,ocij->nhwo", windows, weights) + bias
        return ((y - norm[0]) / np.sqrt(norm[1] + 1e-5)).transpose(0, 3, 1, 2)

    def __call__(self, planes):
        def relu(index, x, skip=0):
            return np.maximum(self.apply(index, x) + skip, 0)

        x = relu(0, planes)
        x = relu(2, relu(1, x), skip=x)
        return {"policy": self.apply(4, relu(3, x)), "value": self.apply(7, relu(6, relu(5, x)))}


class Release(unittest.TestCase):
    def setUp(self):
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        self.folder = Path(temporary.name)

    def assert_same(self, outputs, expected):
        self.assertEqual(list(outputs), list(expected))
        for name, array in outputs.items():
            self.assertEqual((array.dtype, array.shape), (np.float32, expected[name].shape))
            limit = 2e-4 * np.linalg.norm(expected[name])
            self.assertLess(np.linalg.norm(array - expected[name]), limit, name)

    def test_model(self):
        path = self.folder / "leela.gz"
        path.write_bytes(gzip.compress(Leela(1).file))
        for source in path, str(path), Leela(1).file:
            model = winofuse.Model(source)
            self.assertEqual((model.format, model.board), ("leela-zero", (5, 5)))
            self.assertEqual(model.inputs, {"planes": (18, 5, 5)})
            self.assertEqual(model.outputs, {"policy": (26,), "value": (1,)})
        self.assertEqual((model.any_board, model.chess_input_format), (False, 0))
        self.assertTrue(model.description and model.parameters > 0 and model.flops > 0)
        self.assertEqual(model.with_board(5, 5).inputs, model.inputs)
        self.assertEqual(winofuse.Model("demo").format, "lc0")
        self.assertRegex(winofuse.__version__, r"^\d+\.\d+\.\d+")

    def test_net(self):
        leela, planes = Leela(1), stones(7, 18, 5, 5)
        net = winofuse.load(leela.file, "reference", board=5, max_batch=3, slots=2, wait="sleep")
        self.assertIsInstance(net, winofuse.Net)
        self.assertEqual((net.inputs, net.outputs), (net.model.inputs, net.model.outputs))
        self.assertEqual((net.device.id, net.device.kind), ("reference", "reference"))
        expected = leela(planes)
        self.assert_same(net(planes), expected)
        self.assert_same(net(planes=planes.astype(bool).tolist()), expected)
        with ThreadPoolExecutor(3) as threads:
            for i, alone in enumerate(threads.map(net, planes)):
                self.assert_same(alone, {name: array[i] for name, array in expected.items()})

        net.set_weights(Leela(2).file)
        self.assert_same(net(planes), Leela(2)(planes))

        options = winofuse.Options(layout="nhwc", input_type="uint8")
        last = winofuse.load(winofuse.Model(leela.file), winofuse.devices()[-1], **options)
        self.assert_same(last(planes.transpose(0, 2, 3, 1)), expected)

    def test_chess(self):
        net = winofuse.load(CHESS, "reference")
        position = winofuse.encode_fen(START, net.model.chess_input_format)
        self.assertIsInstance(position, winofuse.ChessPosition)
        self.assertEqual((len(position.moves), position.moves["e2e4"]), (20, 322))
        self.assertFalse(position.in_check)
        self.assertEqual(position.packed.dtype, winofuse.PACKED_PLANE)
        self.assertEqual(position.planes[0].sum(axis=1).tolist(), [0, 8, 0, 0, 0, 0, 0, 0])
        packed = winofuse.load(CHESS, "reference", input_type="packed")
        self.assert_same(packed(position.packed), net(position.planes))

    def test_errors(self):
        for name, builtin in [
            ("InvalidError", ValueError),
            ("FileError", OSError),
            ("OutOfMemoryError", MemoryError),
            ("UnsupportedError", RuntimeError),
            ("DriverError", RuntimeError),
            ("NotFiniteError", FloatingPointError),
        ]:
            self.assertLessEqual({winofuse.Error, builtin}, set(getattr(winofuse, name).__mro__))
        self.assertRaises(winofuse.FileError, winofuse.load, self.folder / "absent", "reference")
        self.assertRaises(winofuse.InvalidError, winofuse.Model, Leela(1).file[:1000])
        self.assertRaises(winofuse.InvalidError, winofuse.encode_fen, "8/8 w")

        leela, planes = Leela(1), stones(3, 18, 5, 5)
        net = winofuse.load(leela.file, "reference")
        self.assertRaises(winofuse.InvalidError, net, planes[:, 1:])
        self.assertRaises(winofuse.InvalidError, net.set_weights, CHESS)
        planes[2] = np.nan
        with self.assertRaises(winofuse.NotFiniteError) as caught:
            net(planes)
        self.assertEqual((caught.exception.positions, caught.exception.driver_code), ([2], 0))
        finite = {name: array[:2] for name, array in caught.exception.outputs.items()}
        self.assert_same(finite, leela(planes[:2]))

    def test_program(self):
        def program(*words):
            command = [environ["WINOFUSE"], *words, "--device", "reference"]
            return subprocess.run(command, cwd=self.folder, capture_output=True, check=False)

        leela, planes = Leela(1), stones(3, 18, 5, 5)
        (self.folder / "net").write_bytes(leela.file)
        np.save(self.folder / "in.npy", planes)
        self.assertEqual(
            program("run", "net", "--input=planes=in.npy", "--output=to").returncode, 0
        )
        written = {name: np.load(self.folder / f"to/{name}.npy") for name in ("policy", "value")}
        self.assert_same(written, leela(planes))

        timed = program("bench", "net", "--batch", "1,2", "--seconds", "0.01", "--json")
        rows = json.loads(timed.stdout)["rows"]
        self.assertEqual([row["batch"] for row in rows], [1, 2])
        for key in "positions_per_s", "latency_us", "p10_us", "p90_us":
            self.assertGreater(rows[0][key], 0)
        only_move = program("chess", CHESS, "7k/8/8/8/8/8/6q1/7K w - - 0 1").stdout
        self.assertEqual(only_move.split()[:3], [b"h1g2", b"1.0000", b"value"])
        self.assertEqual([program("info", x).returncode for x in ("absent", "--absent")], [1, 2])

    def test_device(self):
        device = winofuse.devices()[0]
        if device.kind == "reference":
            self.skipTest("there is no device")
        self.assertIsInstance(device, winofuse.DeviceInfo)
        self.assertTrue(device.memory_bytes > 0 and device.compute_units > 0)
        planes, tuning = stones(6, 112, 8, 8), self.folder / "tuning.txt"
        tuning.write_text(TUNING.format(device.name, device.driver))
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            net = winofuse.load(CHESS, tuning=tuning, **OPTIONS)
        self.assertEqual((net.device, net.precision), (device, "fp32"))
        self.assertTrue(net.describe())
        self.assert_same(net(planes), winofuse.load(CHESS, "reference")(planes))

        tuning.write_text(TUNING.format("Another Card", device.driver))
        with self.assertWarns(RuntimeWarning):
            winofuse.load(CHESS, device.id, tuning=tuning, **OPTIONS)


if __name__ == "__main__":
    outcome = unittest.main(exit=False).result
    sys.exit(1 if not outcome.wasSuccessful() else 77 if outcome.skipped else 0)
