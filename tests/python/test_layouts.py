"""The shapes of ONNX models: channels that are last already, and another board."""

import os
import pickle
from pathlib import Path

import numpy as np

import winofuse
from harness import NetTest, random_planes
from testing import main
from writer import Model

FIRST, LAST = [0, 3, 1, 2], [0, 2, 3, 1]
KERAS = Path(os.environ.get("WINOFUSE_SHARED", ""), "cases/onnx-keras-othello-8planes/net.onnx")


def load(channels, make, **options):
    m = Model(4, 4, channels, batch=1)
    return winofuse.load(m.finish(make(m)).SerializeToString(), "reference", **options)


class Layouts(NetTest):
    def assert_refused(self, name, channels, make):
        load(channels, make)
        with self.assertRaisesRegex(winofuse.InvalidError, f"'{name}' has its channels last"):
            load(channels, make, layout="nhwc")

    def test_inputs(self):
        for name, (channels, turn) in {
            "transposed": (4, lambda m: m.Transpose(m.x, perm=FIRST)),
            "rescaled": (4, lambda m: m.Transpose(m.Relu(m.Mul(m.x, 0.5)), perm=FIRST)),
            "cropped": (4, lambda m: m.Transpose(m.Slice(m.x, [1], [4], [2]), perm=FIRST)),
            "dense first": (4, lambda m: m.Transpose(m.matmul(m.x, 4, 4), perm=FIRST)),
            "one plane": (1, lambda m: m.Reshape(m.x, [1, 1, 4, 4])),
        }.items():
            with self.subTest(name):
                self.assert_refused(
                    "planes", channels, lambda m, t=turn, c=channels: m.conv(t(m), c, 2)
                )

    def test_inputs_in_their_declared_shapes(self):
        m = Model(3, 5)
        vector = m.input("turn", 1, 1, 1)
        net = winofuse.load(
            m.finish(m.Mul(m.Unsqueeze(m.x, [1]), vector)).SerializeToString(), "reference"
        )
        planes, turns = random_planes(2, (3, 5)), random_planes(2, (1, 1, 1))
        for given in [(planes, turns), (planes[:, None], turns[:, :, 0, 0])]:
            np.testing.assert_array_equal(net(*given)["y"], planes[:, None] * turns)

    def test_an_open_board_before_the_channels(self):
        m = Model("rows", "columns", 2)
        net = winofuse.load(m.finish(m.Neg(m.x)).SerializeToString(), "reference")
        planes = random_planes(2, (3, 5, 2))
        np.testing.assert_array_equal(net(planes)["y"], -planes)
        self.assertEqual(net.model.with_board(4, 6).board, (4, 6))

    def test_an_open_board(self):
        m = Model("rows", "columns")
        area = m.Cast(m.ReduceProd(m.Shape(m.x, start=1)), to=1)
        model = winofuse.Model(m.finish(m.Mul(m.Flatten(m.x), area)).SerializeToString())
        planes = random_planes(2, (3, 5))
        chosen = model.with_board(3, 5).with_outputs("y")
        self.assertFalse(chosen.any_board)
        for source in (model, pickle.loads(pickle.dumps(chosen))):
            got = winofuse.load(source, "reference")(planes)["y"]
            np.testing.assert_array_equal(got, 15 * planes.reshape(2, 15))

    def test_outputs(self):
        for name, (channels, finish) in {
            "transposed": (4, lambda m, y: y),
            "sigmoid": (4, lambda m, y: m.Sigmoid(y)),
            "softmax": (4, lambda m, y: m.Softmax(y, axis=3)),
            "one plane": (1, lambda m, y: y),
        }.items():
            with self.subTest(name):
                self.assert_refused(
                    "y",
                    4,
                    lambda m, f=finish, c=channels: f(m, m.Transpose(m.conv(m.x, 4, c), perm=LAST)),
                )

    def test_other_rearrangements_are_accepted(self):
        planes = random_planes(2, (4, 4, 4))
        for name, turn in {
            "rows for columns": lambda m, x: m.Transpose(x, perm=[0, 1, 3, 2]),
            "shuffled channels": lambda m, x: m.Gather(x, [2, 0, 3, 1], axis=1),
            "mirrored": lambda m, x: m.Gather(x, [3, 2, 1, 0], axis=3),
        }.items():

            def make(m, turn=turn):
                return turn(m, m.conv(turn(m, m.x), 4, 4))

            with self.subTest(name):
                expected = {"y": load(4, make)(planes)["y"].transpose(LAST)}
                self.assert_outputs(
                    load(4, make, layout="nhwc")(planes.transpose(LAST)), expected, 0
                )

    def test_weights_for_another_board(self):
        other = Model(4, 6, 6, batch=1)
        net = load(4, lambda m: m.conv(m.x, 4, 2))
        with self.assertRaisesRegex(winofuse.InvalidError, "its input .* 4x6x6, .* net's .* 4x4x4"):
            net.set_weights(other.finish(other.conv(other.x, 4, 2)).SerializeToString())

    def test_the_keras_case(self):
        if not KERAS.exists():
            self.skipTest("there are no shared cases")
        with self.assertRaisesRegex(winofuse.InvalidError, "'planes' has its channels last"):
            winofuse.load(KERAS, "reference", layout="nhwc")


if __name__ == "__main__":
    main()
