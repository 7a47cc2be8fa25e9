"""Whole networks: their results against onnxruntime, and their plans."""

import itertools

import numpy as np

from networks import ACTIVATIONS, SE_FORMS, attention_policy, leela, resnet, tower
from onnx_harness import OnnxTest, plan_lines
from program import REFERENCE
from testing import main

BOARDS = [(6, 7), (8, 8), (9, 9), (15, 15), (19, 19)]


def field(number, data):
    """Of a protobuf message, with its length in three bytes."""
    size = len(data)
    return bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + data


class TowerTest(OnnxTest):
    def test_boards_and_opsets(self):
        opsets, forms = itertools.cycle(range(13, 21)), itertools.cycle([None, *SE_FORMS])
        for pre, board in itertools.product([False, True], BOARDS):
            opset, se = next(opsets), next(forms)
            with self.subTest(board=board, pre=pre, opset=opset, se=se):
                path = self.assert_agrees(tower(board, se=se, pre=pre, opset=opset))
                self.assert_fused(path)

    def test_every_spelling_of_an_activation_gives_the_same_passes(self):
        for name, spellings in ACTIVATIONS.items():
            plans = []
            for act in spellings:
                with self.subTest(name, spelling=len(plans)):
                    path = self.assert_agrees(tower((6, 7), act, SE_FORMS[0], opset=18))
                    self.assertRegex(self.info(path)["description"], f"2 SE, {name}$")
                    self.assert_fused(path)
                    plans.append(plan_lines(path))
                    self.assertEqual(plans[-1], plans[0])

    def test_every_form_of_se_gives_the_same_passes(self):
        expected = plan_lines(self.save(tower((8, 8), se=SE_FORMS[0])))
        for se, batch in itertools.product(SE_FORMS, ["batch", 1, 4]):
            with self.subTest(se=se, batch=batch):
                path = self.assert_agrees(tower((8, 8), se=se, batch=batch))
                self.assertEqual(plan_lines(path), expected)

    def test_a_fixed_batch_is_no_limit(self):
        planes = np.random.default_rng(3).standard_normal((5, 5, 6, 7))
        expected = self.evaluate(self.save(tower((6, 7), se=SE_FORMS[1])), [planes])
        for batch in (1, 4):
            got = self.evaluate(self.save(tower((6, 7), se=SE_FORMS[1], batch=batch)), [planes])
            for a, b in zip(got, expected, strict=True):
                np.testing.assert_array_equal(a, b)

    def test_half_precision_weights(self):
        model = tower((9, 9), ACTIVATIONS["Mish"][0], SE_FORMS[2], dtype=np.float16)
        self.assert_fused(self.assert_agrees(model, tolerance=5e-3))


class LeelaTest(OnnxTest):
    def test_the_passes_are_those_of_the_lc0_file(self):
        for spec, model in [
            ("64x3", leela(64, 3)),
            ("256x2-se32", leela(256, 2, 32)),
            ("128x3-se16-mish", leela(128, 3, 16, ACTIVATIONS["Mish"][1], opset=18)),
        ]:
            with self.subTest(spec):
                self.assertEqual(plan_lines(self.save(model)), plan_lines(f"random:{spec}"))

    def test_ports_are_named_as_in_the_lc0_file(self):
        got, native = self.info(self.assert_agrees(leela(8, 1, 4))), self.info("random:8x1-se4")
        for key in ("inputs", "outputs", "parameters", "flops"):
            self.assertEqual(got[key], native[key])

    def test_inside_an_lc0_file(self):
        """It says which output is which, and how positions are encoded."""
        model = leela(8, 1)
        planes = [np.ones((1, 112, 8, 8))]
        expected = self.evaluate(self.save(model), planes)
        model.graph.output[1].name = model.graph.node[-2].output[0] = "outcome"
        inside = field(1, model.SerializeToString()) + field(5, b"outcome")
        inside += field(7, b"/output/mlh")
        path = self.folder / "net.pb"
        path.write_bytes(
            b"\x0d\xc0\x01\0\0" + field(4, field(2, b"\x08\x01\x18\x05")) + field(11, inside)
        )
        self.assertEqual(self.info(path)["outputs"], self.info("random:8x1")["outputs"])
        np.testing.assert_array_equal(self.evaluate(path, planes)[1], expected[1])
        self.assertRegex(
            self.succeed("chess", path, "startpos", *REFERENCE), r"^[a-h][12][a-h][34] "
        )

    def test_attention_policy(self):
        for opset in (13, 17):
            with self.subTest(opset=opset):
                path = self.assert_agrees(leela(8, 1, policy=attention_policy, opset=opset))
                lines = plan_lines(path, ["portable"])
                gathers = [line for line in lines if line.startswith("gather 1")]
                self.assertEqual(set(gathers), {"gather 1858"})
                self.assertEqual(len(gathers), 2 * lines.count("add 1858"))
                self.assertFalse([line for line in lines if line.startswith("scale and bias")])


class ImageTest(OnnxTest):
    def test_resnet_18_and_50_at_an_eighth_of_their_width(self):
        for depths, bottleneck in [((2, 2, 2, 2), False), ((3, 4, 6, 3), True)]:
            with self.subTest(depths=depths):
                self.assert_fused(self.assert_agrees(resnet(70, depths, 8, bottleneck)))

    def test_the_branch_takes_a_downsampling_skip(self):
        lines = plan_lines(self.save(resnet(64, (1, 1), 8)), ["portable"])
        self.assertEqual([line for line in lines if "1x1" in line and "skip" in line], [])
        self.assertTrue([line for line in lines if "16 skip" in line])


if __name__ == "__main__":
    main()
