"""Nets that give only the legal moves' part of the policy, or only some outputs."""

import pickle

import numpy as np

import winofuse
from harness import OTHER_WEIGHTS, QUICK, TINY, NetTest, go_inputs, reference
from testing import main
from tiny_katago import tiny_katago

BATCH = winofuse.encode_fen(
    ["startpos", "R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - -", "7k/5Q2/6K1/8/8/8/8/8 b - -"]
)


def probabilities(source):
    expected = np.zeros((3, 256), np.float32)
    logits = reference(source)(BATCH.planes)["policy"]
    for i, moves in enumerate(BATCH.moves):
        weights = np.exp(logits[i, list(moves.values())] / 2)
        expected[i, : len(moves)] = weights / weights.sum()
    return {"policy": expected}


class Moves(NetTest):
    def setUp(self):
        self.model = winofuse.Model(TINY).with_outputs("policy").with_moves(temperature=2)

    def test_probabilities_on_every_device(self):
        self.assertEqual([len(moves) for moves in BATCH.moves], [20, 218, 0])
        for device in winofuse.devices():
            with self.subTest(device.id):
                net = winofuse.load(self.model, device, **QUICK)
                self.assertNotIn("value", net.describe())
                self.assert_outputs(net(BATCH.planes, BATCH.indices), probabilities(TINY))
                for bad in (1858, 0.5, np.nan, np.inf):
                    moves = BATCH.indices
                    moves[1, 255] = bad
                    with self.assertRaisesRegex(winofuse.NotFiniteError, r"\(1\).*no index"):
                        net(BATCH.planes, moves)

    def test_pickles_and_new_weights_keep_the_choices(self):
        net = winofuse.load(pickle.loads(pickle.dumps(self.model)), "reference")
        self.assert_outputs(net(BATCH.planes, BATCH.indices), probabilities(TINY))
        net.set_weights(OTHER_WEIGHTS)
        self.assert_outputs(net(BATCH.planes, BATCH.indices), probabilities(OTHER_WEIGHTS))

    def test_go_logits_follow_the_board(self):
        model = winofuse.Model(tiny_katago())
        inputs = go_inputs(1, 3, 4)
        whole = winofuse.load(model, "reference")(**inputs)
        net = winofuse.load(model.with_moves(3).with_outputs("value", "policy"), "reference")
        policy = np.append(whole["policy"][0, 0, [12, 5]], np.float32(-1e9))
        outputs = net(**inputs, moves=np.array([[12, 5, -1]]))
        self.assertEqual(list(outputs), ["value", "policy"])
        np.testing.assert_array_equal(outputs["policy"], [policy])
        np.testing.assert_array_equal(outputs["value"], whole["value"])

    def test_refusals(self):
        with self.assertRaisesRegex(winofuse.InvalidError, "no output 'value', only 'policy'"):
            self.model.with_outputs("value")
        with self.assertRaisesRegex(winofuse.InvalidError, "max_moves"):
            self.model.with_moves(-1)


if __name__ == "__main__":
    main()
