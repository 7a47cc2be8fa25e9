"""What is not supported, what is damaged, and weights in other files."""

import gzip
import os

import numpy as np
import onnx
from onnx import TensorProto

from networks import SE_FORMS, tower
from onnx_harness import OnnxTest
from test_operators import BOARD, single
from testing import main, run
from writer import Model


class UnsupportedTest(OnnxTest):
    def test_all_are_listed_at_once(self):
        m = Model(*BOARD)
        x = m.Atan(m.Relu(m.x))
        x = m.MaxPool(x, kernel_shape=[2, 2], dilations=[1, 2], shift=1)
        x = m.Atan(m.Relu(m.Resize(x)))
        x = m.Relu(m.QAttention(m.Tanh(x), domain="com.microsoft"), slope=1)
        self.assert_not_loaded(
            m.finish(x),
            r"model.onnx: unsupported operators: Atan \(nodes 1 'n1', 5\); "
            r"MaxPool with dilations=2, shift \(node 2 'n2'\); Resize \(node 3 'n3'\); "
            r"com.microsoft.QAttention \(node 7 'n7'\); Relu with slope \(node 8 'n8'\)\n",
        )

    def test_a_long_list_gives_up_detail_before_names(self):
        names = "Asin Acos Atan Hardmax LRN Col2Im Det DFT RNN LSTM GRU TopK If Loop Scan NonZero "
        names += "Unique Compress Resize MaxUnpool RoiAlign CumSum"
        m = Model(*BOARD)
        x = m.x
        for name in names.split() * 5:
            x = getattr(m, name)(x)
        self.assert_not_loaded(m.finish(x), *(rf"{n} \({i}\)" for i, n in enumerate(names.split())))

    def test_a_list_that_cannot_fit_says_so(self):
        m = Model(*BOARD)
        x = m.x
        for i in range(200):
            x = getattr(m, f"Unknown{i}")(x)
        self.assert_not_loaded(m.finish(x), r"Unknown0 \(0\).*; and others\n")

    def test_shapes_of_what_was_refused_add_nothing(self):
        m = Model(*BOARD)
        x = m.Atan(m.x)
        root = m.Sqrt(m.Cast(m.Gather(m.Shape(x), 1), to=TensorProto.FLOAT))
        y = m.Mul(x, m.Tanh(m.Softplus(m.Div(x, root))))
        self.assert_not_loaded(m.finish(y), r"operators: Atan \(node 0 'n0'\)\n")

    def test_uses_of_known_operators(self):
        def batch(m):
            return m.Gather(m.Shape(m.x), 0)

        def trained_norm(m):
            return m.BatchNormalization(m.x, *np.ones((4, 4)), training_mode=1)

        for words, case in [
            ("Softmax across the batch", lambda m: m.Softmax(m.x, axis=0)),
            ("ReduceMean across the batch", lambda m: m.ReduceMean(m.x)),
            ("Reshape across the batch", lambda m: m.Reshape(m.x, [4, -1])),
            ("Mul across the batch", lambda m: m.Mul(m.x, m.Transpose(m.x, perm=[1, 0, 2, 3]))),
            (
                "MatMul across the batch",
                lambda m: m.MatMul(flat := m.Flatten(m.x), m.Transpose(flat)),
            ),
            ("Pad across the batch", lambda m: m.Pad(m.x, [1, 0, 0, 0, 0, 0, 0, 0])),
            ("Range over the batch", lambda m: m.Add(m.x, m.Range(0, batch(m), 1))),
            ("Einsum with equation=nchw->n", lambda m: m.Einsum(m.x, equation="nchw->n")),
            ("Slice across the batch", lambda m: m.Slice(m.x, [0], [1], [0])),
            ("Concat across the batch", lambda m: m.Concat(m.x, m.x, axis=0)),
            ("Add across the batch", lambda m: m.Add(m.x, m.weights(3, 4, 1, 1))),
            ("Cast of the batch size", lambda m: m.Div(m.x, m.Cast(batch(m), to=1))),
            ("Add on the batch size", lambda m: m.Gather(m.x, m.Add(batch(m), -1), axis=1)),
            ("Expand to the batch size", lambda m: m.Expand(m.x, m.Shape(m.x, end=1))),
            ("Slice by the batch size", lambda m: m.Slice(m.x, [0], m.Shape(m.x, end=1), [1])),
            ("Cast with to=8", lambda m: m.Cast(m.x, to=TensorProto.STRING)),
            ("Conv whose input 1 is not constant", lambda m: m.Conv(m.x, m.x)),
            ("BatchNormalization with training_mode=1", trained_norm),
            ("Dropout in training mode", lambda m: m.Dropout(m.x, 0.5, True)),
            ("Dropout with its optional outputs", lambda m: m.Dropout(m.x, outputs=2)[1]),
        ]:
            with self.subTest(words):
                self.assert_not_loaded(single(case), rf"operators: {words} \(node \d+ 'n\d+'\)\n")

    def test_opsets(self):
        for opset in (6, 99):
            self.assert_not_loaded(single(lambda m: m.x, opset=opset), f"opset {opset} is not supp")

    def test_inputs(self):
        m = Model("channels", 3, 3)
        self.assert_not_loaded(m.finish(m.x), "input 'x': dimension 1 is dynamic")
        self.assert_not_loaded(single(lambda m: m.x, dtype=np.complex64), "'x': .*data type 14")

    def test_an_open_board_that_nothing_fits(self):
        m = Model(1, "height", "width")
        model = m.finish(m.linear(m.Flatten(m.x), 17, 2))
        self.assert_not_loaded(model, "no usual board fits; on 8x8: Gemm .*rows of 64")

    def test_an_output_with_the_batch_elsewhere(self):
        self.assert_not_loaded(
            single(lambda m: m.Transpose(m.x)), "'y': its batch is not its first"
        )

    def test_a_small_file_cannot_take_much_memory(self):
        m = Model(*BOARD)
        huge = m.ConstantOfShape([1 << 14, 4, 1 << 7, 1 << 7])
        self.assert_not_loaded(m.finish(m.Conv(m.x, huge)), "ConstantOfShape .*far more memory")

    def test_a_small_file_cannot_take_much_time(self):
        m = Model(*BOARD)
        x = m.ConstantOfShape([1 << 24])
        self.assert_not_loaded(m.finish(m.Add(m.x, m.Neg(x))), "Neg .*far more memory or time")


class DamageTest(OnnxTest):
    def test_faults_name_their_node(self):
        for words, case in [
            (r"Conv \(node 0 'n0'\): its weights must be", lambda m: m.conv(m.x, 3, 2)),
            (r"Gemm \(node 1 'n1'\): rows of 120", lambda m: m.linear(m.Flatten(m.x), 99, 2)),
            ("Reshape .*cannot reshape 120 values to 7", lambda m: m.Reshape(m.x, [0, 7])),
            ("Add .*6 do not broadcast", lambda m: m.Add(m.x, m.weights(5))),
            ("Gather .*index 4 is outside", lambda m: m.Gather(m.x, [4], axis=1)),
            ("Softmax .*no axis 4", lambda m: m.Softmax(m.x, axis=4)),
            ("Relu .*'nothing' is not defined", lambda m: m.Relu("nothing")),
            ("Relu .*'n0.0' is used before", lambda m: m.Relu("n0.0")),
            ("Add .*input 1 is missing", lambda m: m.Add(m.x)),
            ("Mul .*NaN or infinity", lambda m: m.Mul(m.x, [np.nan] * 6)),
            ("output 'y': it does not depend on the input", lambda m: m.Neg([1.0])),
        ]:
            with self.subTest(words):
                self.assert_not_loaded(single(case), words)

    def test_a_short_tensor(self):
        model = single(lambda m: m.conv(m.x, 4, 2))
        model.graph.initializer[0].raw_data = bytes(8)
        self.assert_not_loaded(model, "initializer 'c0': it has 8 bytes, but its shape needs 288")

    def test_a_truncated_file(self):
        path = self.save(tower((6, 7)))
        path.write_bytes(path.read_bytes()[:-999])
        self.assert_not_loaded(path, "ONNX model is truncated")

    def test_gzip(self):
        path = self.save(tower((6, 7)))
        expected = self.info(path)
        path.write_bytes(gzip.compress(path.read_bytes()))
        self.assertEqual(self.info(path), expected)


class ExternalTest(OnnxTest):
    def setUp(self):
        super().setUp()
        self.path = self.folder / "net" / "model.onnx"
        self.data = self.path.with_name("weights.bin")
        self.path.parent.mkdir()
        model = tower((6, 7), se=SE_FORMS[0])
        onnx.save(model, self.path, save_as_external_data=True, location=self.data.name)

    def point_to(self, value, key="location"):
        model = onnx.load(self.path, load_external_data=False)
        for tensor in model.graph.initializer:
            for entry in tensor.external_data:
                entry.value = str(value) if entry.key == key else entry.value
        self.path.write_bytes(model.SerializeToString())

    def test_beside_the_model(self):
        self.assertGreater(self.data.stat().st_size, self.path.stat().st_size)
        self.assert_agrees(self.path)

    def test_in_a_subfolder_and_through_links_that_stay_inside(self):
        planes = [np.ones((1, 5, 6, 7))]
        expected = self.evaluate(self.path, planes)
        (self.path.parent / "data").mkdir()
        (self.path.parent / "data" / "link").symlink_to("../weights.bin")
        (self.folder / "alias").symlink_to("net")
        self.point_to("./data/link")
        got = self.evaluate(self.folder / "alias" / "model.onnx", planes)
        np.testing.assert_array_equal(got[0], expected[0])

    def test_never_from_outside(self):
        (self.folder / "net2").mkdir()
        outside = self.data.rename(self.folder / "net2" / "weights.bin")
        self.data.symlink_to(outside)
        (self.path.parent / "up").symlink_to("..")
        for location in [outside, "../net2/weights.bin", "weights.bin", "up/net2/weights.bin"]:
            with self.subTest(location):
                self.point_to(location)
                self.assert_not_loaded(self.path, "must lie inside the model's folder")

    def test_missing_short_and_odd_files(self):
        self.data.write_bytes(bytes(100))
        self.assert_not_loaded(self.path, "'weights.bin' is truncated: it has 100 bytes")
        self.data.unlink()
        self.assert_not_loaded(
            self.path, "initializer 'c.*cannot open .*'weights.bin': No such file"
        )
        os.mkfifo(self.data)
        self.assert_not_loaded(self.path, "'weights.bin' is not a regular file")

    def test_the_same_bytes_cannot_be_read_without_end(self):
        m = Model(*BOARD)
        for i in range(400):
            m.initializers.append(TensorProto(name=f"w{i}", dims=[1 << 18], data_type=1))
            m.initializers[-1].data_location = TensorProto.EXTERNAL
            m.initializers[-1].external_data.add(key="location", value="./" * i + self.data.name)
        self.data.write_bytes(bytes(1 << 20))
        self.assert_not_loaded(self.save(m.finish(m.x), "net/model.onnx"), "far more memory")

    def test_not_for_a_model_in_memory(self):
        self.assertIn(
            "so load the model by its path", run(os.environ["WINOFUSE_LOAD_MEMORY"], self.path)
        )

    def test_bad_ranges(self):
        self.point_to(4, "length")
        self.assert_not_loaded(self.path, "4 external bytes, but its shape needs")
        self.point_to(-4, "offset")
        self.assert_not_loaded(self.path, "'-4' is no offset or length")


if __name__ == "__main__":
    main()
