"""What a Model tells of its file, and its pickles."""

import json
import os
import pickle
import sys
import unittest

import numpy as np
import onnx
from onnx import helper, numpy_helper

import winofuse
from harness import TINY, NetTest, go_inputs, random_planes
from testing import main, run, temporary_folder
from tiny_katago import tiny_katago
from tiny_lc0 import TinyLc0


class Facts(unittest.TestCase):
    def test_katagos_multipliers_are_those_that_the_program_prints(self):
        path = temporary_folder(self.addCleanup) / "net.txt"
        path.write_bytes(tiny_katago())
        katago = winofuse.Model(path).with_board(9, 9).katago
        self.assertEqual(list(katago.values()), [8, False, 20, 20, 20, 20, 40, 0.25, 30])
        printed = json.loads(run(os.environ["WINOFUSE"], "info", path, "--json"))
        self.assertEqual(printed["katago"], katago)
        self.assertIsNone(winofuse.Model(TINY).katago)


class Pickles(NetTest):
    def setUp(self):
        self.folder = temporary_folder(self.addCleanup)

    def assert_survives(self, model, **inputs):
        copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model))))
        self.assertEqual((repr(copy), copy.inputs), (repr(model), model.inputs))
        original, copied = (winofuse.load(each, "reference") for each in (model, copy))
        self.assert_outputs(copied(**inputs), original(**inputs), 0)

    def test_a_random_network_and_a_chosen_head(self):
        file = bytearray(TinyLc0().encode(q_head=True))
        models = winofuse.Model(TINY), winofuse.Model(file, value_head="q")
        file.clear()
        for model in models:
            self.assert_survives(model, planes=random_planes(2))

    def test_another_board_after_the_file_has_been_written_over(self):
        path = self.folder / "net.txt"
        path.write_bytes(tiny_katago())
        model = winofuse.Model(path).with_board(5, 7)
        path.write_bytes(tiny_katago(seed=1))
        self.assert_survives(model, **go_inputs(1, 5, 7))

    def test_external_weights_go_along_and_no_other_file_does(self):
        x, y = (helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, ["n", 32]) for n in "xy")
        weights = numpy_helper.from_array(random_planes(32, (32,)), "w")
        node = helper.make_node("MatMul", ["x", "w"], ["y"])
        graph = helper.make_graph([node], "net", [x], [y], [weights])
        proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
        helper.set_model_props(proto, {"location": "../notes"})
        (self.folder / "notes").write_bytes(b"not for the pickle")
        path, location = self.folder / "model/net.onnx", "weights/" + "w" * 150
        (path.parent / "weights").mkdir(parents=True)
        onnx.save(proto, path, save_as_external_data=True, location=location)
        model = winofuse.Model(path)
        (path.parent / location).unlink()
        self.assert_survives(model, planes=np.ones(32, np.float32))
        self.assertNotIn(b"not for the pickle", pickle.dumps(model))

    def test_another_process_reads_it(self):
        path = self.folder / "model.pickle"
        path.write_bytes(pickle.dumps(model := winofuse.Model(tiny_katago())))
        script = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')))"
        self.assertEqual(run(sys.executable, "-c", script, path), f"{model}\n")

    def test_a_pipe_loads_but_is_not_pickled(self):
        reader, writer = os.pipe()
        self.addCleanup(os.close, reader)
        with os.fdopen(writer, "wb") as stream:
            stream.write(tiny_katago())
        model = winofuse.Model(f"/dev/fd/{reader}")
        self.assertRaisesRegex(pickle.PicklingError, "pipe", pickle.dumps, model)


if __name__ == "__main__":
    main()
