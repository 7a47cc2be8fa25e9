"""Operators in arrangements that fuse with nothing, and the names of ports."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from networks import END, layer_norm, view
from onnx_harness import OnnxTest
from testing import main
from writer import Model

BOARD = (4, 5, 6)
PADS = [0, 0, 1, 0, 0, 0, 0, 2]


def single(case, **options):
    m = Model(*BOARD, **options)
    return m.finish(case(m))


def transposed(m, x):
    return m.Transpose(x, perm=[0, 2, 3, 1])


def channel_mean(m):
    return m.mean(m.x, [1], 1)


def self_attention(m):
    tokens = m.Transpose(view(m, m.x, 4, 30), perm=[0, 2, 1])
    q, k, v = m.Split(m.matmul(tokens, 4, 9), axis=2, outputs=3)
    return m.MatMul(m.Softmax(m.MatMul(q, m.Transpose(k, perm=[0, 2, 1]))), v)


def expand_as_pytorch_does(m):
    shape = m.Concat(m.Shape(m.x, end=1), [-1, 5, 6], axis=0)
    ones = m.ConstantOfShape(m.Shape(shape), value=numpy_helper.from_array(np.array([1])))
    return m.Expand(m.GlobalMaxPool(m.x), m.Where(m.Equal(shape, m.Mul(ones, -1)), ones, shape))


def norm_of_a_shared_convolution(m):
    x = m.conv(m.x, 4, 3)
    return m.Concat(x, m.norm(x, 3), axis=1)


def rows_of_one_layer(m):
    z = m.linear(m.Flatten(m.x), 120, 7)
    return m.Sub(m.Add(m.Slice(z, [0], [6], [1]), m.Slice(z, [6], [7], [1])), m.mean(z, [1], 1))


def chunks(m):
    parts = m.SplitToSequence(m.x, 3, axis=2)
    return m.Concat(m.SequenceAt(parts, -1), m.SequenceAt(parts, 0), axis=2)


def strided_conv(m, rows, columns, **attributes):
    return m.Conv(m.x, m.weights(3, 4, rows, columns), strides=[2, 3], **attributes)


def whole_numbers(m):
    x = m.Cast(m.Mul(m.x, 9.0), to=TensorProto.INT64)
    y = m.Add(m.Div(x, 3), m.Mul(m.Mod(x, -4), m.Cast(m.Cast(x, to=TensorProto.BOOL), to=7)))
    return m.Div(m.Cast(y, to=TensorProto.FLOAT), 2.0)


def one_dimension(m):
    x = m.Conv(view(m, m.x, 4, 30), m.weights(5, 4, 3), pads=[2, 1], strides=[2], dilations=[2])
    return m.MaxPool(m.Conv(x, m.weights(2, 5, 1)), kernel_shape=[2])


def class_token(m):
    batch = m.Shape(m.x, end=1)
    token = m.Expand(m.weights(1, 1, 4), m.Concat(batch, [1, 1], axis=0))
    zeros = m.ConstantOfShape(m.Concat(batch, [2, 4], axis=0))
    tokens = m.Concat(token, m.Transpose(view(m, m.x, 4, 30), perm=[0, 2, 1]), zeros, axis=1)
    return m.matmul(m.Add(tokens, m.weights(33, 4)), 4, 3)


def batch_in_the_middle(m):
    rows = m.Reshape(m.Transpose(view(m, m.x, 4, 30), perm=[2, 0, 1]), [-1, 4])
    heads = m.Reshape(m.linear(rows, 4, 6), [30, -1, 3])
    return m.Reshape(m.Transpose(m.Softmax(heads, axis=0), perm=[1, 0, 2]), [-1, 2, 30, 3])


def moves_by_block(m):
    columns = m.Transpose(m.x, perm=[2, 3, 0, 1])
    picked = m.GatherND(columns, [[4, -1], [0, 2]])
    return m.Transpose(m.ScatterND(columns, [[1, 1], [2, 0]], m.Neg(picked)), perm=[2, 3, 0, 1])


def moves_by_element(m):
    def for_each(values, width):
        return m.Expand(values, m.Concat(m.Shape(m.x, end=1), [width], axis=0))

    picked = m.GatherElements(m.Flatten(m.x), for_each([[7, -1, 7]], 3), axis=1)
    return m.ScatterElements(for_each(-1e9, 5), for_each([[4, 0, 2]], 3), picked, axis=1)


def fused_by_onnxruntime(m):
    ort = {"domain": "com.microsoft"}
    x = m.FusedConv(
        m.x, m.weights(4, 4, 1, 1), "", m.x, activation="Clip", activation_params=[-1.0, 2.0], **ort
    )
    x = m.SkipLayerNormalization(view(m, x, 20, 6), view(m, m.x, 20, 6), *m.weights(3, 6), **ort)
    x = m.Flatten(m.FusedMatMul(m.QuickGelu(x, **ort), m.weights(2, 6), transB=1, alpha=0.5, **ort))
    return m.FusedGemm(x, m.weights(40, 9), activation="LeakyRelu", activation_alpha=0.3, **ort)


CASES = {
    "identity": lambda m: m.Dropout(m.Cast(m.x, to=TensorProto.FLOAT)),
    "uneven padding": lambda m: strided_conv(m, 2, 3, pads=[1, 0, 2, 1]),
    "same upper": lambda m: strided_conv(m, 2, 4, auto_pad="SAME_UPPER"),
    "same lower": lambda m: strided_conv(m, 2, 4, auto_pad="SAME_LOWER"),
    "window as large as the board": lambda m: strided_conv(m, 5, 6, auto_pad="VALID"),
    "shared convolution": norm_of_a_shared_convolution,
    "max pool": lambda m: m.MaxPool(m.x, kernel_shape=[2, 3], strides=[2, 1], pads=[1, 0, 0, 2]),
    "average pool": lambda m: m.AveragePool(m.x, kernel_shape=[3, 3], pads=[1] * 4),
    "padded average": lambda m: m.AveragePool(
        m.x, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1
    ),
    "global pools": lambda m: m.Concat(
        m.GlobalMaxPool(m.x), m.AveragePool(m.x, kernel_shape=[5, 6]), axis=1
    ),
    "mean by axes": lambda m: m.mean(m.mean(m.x, [3], 0), [2], 0),
    "sum and maximum": lambda m: m.Add(m.ReduceSum(m.x, [1, 3]), m.ReduceMax(m.x, axes=[2])),
    "channels last": lambda m: m.linear(m.Flatten(transposed(m, m.x)), 120, 3),
    "convolution of a transpose": lambda m: m.conv(transposed(m, m.x), 5, 2),
    "product along rows": lambda m: m.MatMul(m.x, m.weights(6, 2)),
    "transposed weights": lambda m: m.MatMul(m.Flatten(m.x), m.Transpose(m.weights(3, 120))),
    "repeated inputs": lambda m: m.linear(m.Gather(m.Flatten(m.x), [7] * 120, axis=1), 120, 3),
    "rows of one layer": rows_of_one_layer,
    "attention": self_attention,
    "slices": lambda m: m.Slice(m.x, [-1, 1, 9], [-END, 4, 0], [1, 2, -1], [-2, 1, -2]),
    "channels": lambda m: m.conv(m.Concat(m.Slice(m.x, [1], [3], [1]), m.Relu(m.x), axis=1), 6, 2),
    "boards side by side": lambda m: m.Relu(m.Concat(m.x, m.Tanh(m.x), m.x, axis=3)),
    "gather": lambda m: m.Gather(m.x, [[4, -5], [0, 2]], axis=2),
    "split": lambda m: m.Sub(*m.Split(m.x, axis=3, outputs=2)),
    "chunks": chunks,
    "reshape": lambda m: m.Reshape(m.Reshape(m.x, [-1, 6]), [-1, 2, 60]),
    "squeeze": lambda m: m.Squeeze(m.GlobalAveragePool(m.x)),
    "expand": expand_as_pytorch_does,
    "input scaling": lambda m: m.Div(m.Sub(m.x, m.weights(4, 1, 1)), m.weights(1, 4, 1, 1)),
    "a bias for each point": lambda m: m.conv(m.Sub(m.weights(5, 6), m.x), 4, 2),
    "a constant that widens": lambda m: m.Mul(channel_mean(m), m.weights(3, 1, 1)),
    "folded arithmetic": lambda m: m.Mul(
        m.x, m.Sqrt(m.Cast(m.Gather(m.Shape(m.x), 2), to=TensorProto.FLOAT))
    ),
    "constant nodes": lambda m: m.Reshape(
        m.Add(m.x, m.Constant(value_floats=[1.0, 2, 3, 4, 5, 6])), m.Constant(value_ints=[0, -1])
    ),
    "square": lambda m: m.Mul(m.x, m.x),
    "sum with an activation": lambda m: m.Add(m.x, m.Relu(m.x)),
    "scaled activations": lambda m: m.Sub(1.0, m.Tanh(m.Mul(m.Softplus(m.x), 0.5))),
    "a narrow bump": lambda m: m.Add(
        m.Relu(m.x), m.Mul(m.Relu(m.Sub(m.x, 0.8)), m.Relu(m.Sub(1.2, m.x)))
    ),
    "a steep sigmoid": lambda m: m.Mul(small := m.Mul(m.x, 1e-3), m.Sigmoid(m.Mul(small, 2000.0))),
    "mask": lambda m: m.Mul(m.x, m.Sigmoid(channel_mean(m))),
    "plane added": lambda m: m.conv(m.Add(channel_mean(m), m.x), 4, 2),
    "plain gate": lambda m: m.Mul(m.x, m.Sigmoid(m.GlobalMaxPool(m.x))),
    "pooled bias": lambda m: m.Add(m.conv(m.x, 4, 4), m.GlobalMaxPool(m.x)),
    "three terms": lambda m: m.Add(
        m.Add(m.Slice(m.x, [0], [2], [2]), m.Slice(m.x, [1], [3], [2])), m.Slice(m.x, [3], [5], [2])
    ),
    "softmax of channels": lambda m: m.Softmax(m.x, axis=1),
    "softmax of columns": lambda m: m.LogSoftmax(m.x, axis=2),
    "softmax of a board": lambda m: m.Softmax(m.Flatten(m.x)),
    "layer norm": lambda m: m.LayerNormalization(m.x, m.weights(5, 6), axis=2),
    "a threshold": lambda m: m.Where(m.Greater(m.x, 0.01), m.x, 0.0),
    "a narrow notch": lambda m: m.Where(m.Less(m.Abs(m.Sub(m.x, 0.61)), 0.03), 0.0, m.Relu(m.x)),
    "a smooth bump": lambda m: m.Add(
        m.Relu(m.x), m.Exp(m.Neg(m.Pow(m.Mul(m.Mul(m.Sub(m.x, 0.61), 30.0), 5.0), 2.0)))
    ),
    "inverse hyperbolics": lambda m: m.Acosh(m.Add(m.Abs(m.Asinh(m.Atanh(m.Softsign(m.x)))), 1.5)),
    "infinities": lambda m: m.Where(m.IsInf(m.Where(m.Less(m.x, 0.0), -np.inf, m.x)), 2.0, m.x),
    "moves by block": moves_by_block,
    "moves by element": moves_by_element,
    "first and last of the best": lambda m: m.Add(
        m.ArgMax(whole := m.Round(m.x), axis=1, keepdims=0),
        m.ArgMin(whole, axis=1, keepdims=0, select_last_index=1),
    ),
    "whole numbers": whole_numbers,
    "outer product": lambda m: m.Mul(m.mean(m.x, [2], 1), m.mean(m.x, [3], 1)),
    "dilated groups": lambda m: m.Conv(m.x, m.weights(6, 2, 2, 3), group=2, dilations=[3, 2]),
    "depthwise": lambda m: m.Conv(m.x, m.weights(4, 1, 3, 3), group=4, auto_pad="SAME_UPPER"),
    "one dimension": one_dimension,
    "rounded up": lambda m: m.AveragePool(m.x, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1),
    "padding": lambda m: m.Pad(m.Pad(m.x, [0, 0, 1, -1, 0, 1, 2, 3], mode="reflect"), PADS, 2.0),
    "tiles": lambda m: m.Trilu(m.Tile(m.x, [1, 2, 1, 3]), 1),
    "a class token": class_token,
    "batch in the middle": batch_in_the_middle,
    "weights on the left": lambda m: m.MatMul(m.weights(3, 5), m.x),
    "any product": lambda m: m.MatMul(view(m, m.x, 2, 20, 3), view(m, m.Tanh(m.x), 2, 3, 20)),
    "uneven product": lambda m: m.MatMul(
        view(m, m.x, 20, 6), m.Slice(view(m, m.x, 6, 20), [0], [3], [2])
    ),
    "einsum": lambda m: m.Einsum(m.x, m.Relu(m.x), equation="nchw,nchv->nwvc"),
    "einsum with weights": lambda m: m.Einsum(m.weights(3, 4), m.x, equation="oc, nchw -> nhow"),
    "embedding": lambda m: m.Gather(m.weights(3, 2), m.input("pieces", 5, 6, dtype=np.int64)),
    "one hot": lambda m: m.OneHot(m.input("piece", dtype=np.int64), 4, [-1.0, 2.0], axis=1),
    "instance norm": lambda m: m.InstanceNormalization(m.x, *m.weights(2, 4)),
    "scaled Gemm": lambda m: m.Gemm(
        m.Flatten(m.x), m.weights(120, 2), [1.0, 2], alpha=0.5, beta=3.0
    ),
    "fused by onnxruntime": fused_by_onnxruntime,
}


class OperatorTest(OnnxTest):
    def test_cases(self):
        for name, case in CASES.items():
            with self.subTest(name):
                self.assert_agrees(single(case))

    def test_older_opsets(self):
        m = Model(*BOARD, opset=9)
        x = m.Unsqueeze(m.Slice(m.x, starts=[1], ends=[3], axes=[1]), axes=[1])
        x = m.Softmax(m.Squeeze(x, axes=[1]), axis=2)
        self.assert_agrees(m.finish(layer_norm(m, m.Flatten(x), 60)))

    def test_newer_opsets(self):
        for opset, case in [
            (21, lambda m: m.GroupNormalization(m.x, *m.weights(2, 4), num_groups=2)),
            (20, lambda m: m.Gelu(m.Pad(m.x, [1, 2], "", [-1], mode="wrap"), approximate="tanh")),
            (23, lambda m: m.RMSNormalization(m.x, m.weights(6))),
            (23, lambda m: m.RMSNormalization(m.x, m.weights(5, 6), axis=2)),
            (24, lambda m: m.Swish(m.x, alpha=1.5)),
        ]:
            with self.subTest(opset=opset):
                self.assert_agrees(single(case, opset=opset))

    def test_nodes_in_any_order(self):
        model = single(class_token)
        model.graph.node.reverse()
        self.assert_agrees(model)

    def test_inputs_in_their_declared_shapes_and_types(self):
        m = Model(5, 1, 1)
        board, turn = m.input("board", 2, 3, dtype=np.uint8), m.input("turn", dtype=bool)
        y = m.Concat(m.Flatten(m.x), m.Flatten(m.Cast(board, to=TensorProto.FLOAT)), axis=1)
        path = self.assert_agrees(m.finish(m.Where(m.Unsqueeze(turn, [1]), y, m.Neg(y))))
        self.assertEqual(
            [port["shape"] for port in self.info(path)["inputs"]], [[5], [1, 2, 3], [1]]
        )

    def test_open_boards(self):
        """Sizes in arithmetic and in rearrangements follow the board too."""
        for dims in [(1, "rows", "columns"), ("rows", "columns"), ("rows", "columns", 1)]:
            m = Model(*dims)
            x = m.Transpose(m.x, perm=[0, 3, 1, 2]) if dims[-1] == 1 else m.x
            x = m.conv(m.Unsqueeze(x, [1]) if len(dims) == 2 else x, 1, 3)
            area = m.Cast(m.ReduceProd(m.Shape(x, start=2)), to=TensorProto.FLOAT)
            moves = m.Flatten(m.Transpose(x, perm=[0, 2, 3, 1]))
            model = m.finish(
                m.Concat(moves, m.Flatten(m.Div(m.ReduceSum(x, [2, 3]), area)), axis=1)
            )
            for rows, columns in [(8, 8), (4, 11)]:
                path = self.assert_agrees(model, board={"rows": rows, "columns": columns})
            self.assertTrue(self.info(path)["any_board"])

    def test_an_open_board_that_a_dense_layer_fixes(self):
        m = Model(2, "rows", "columns")
        model = m.finish(m.linear(m.Flatten(m.x), 2 * 42, 3))
        self.assertEqual(self.info(self.save(model))["inputs"][0]["shape"], [2, 6, 7])
        self.assert_agrees(model, board={"rows": 3, "columns": 14})

    def test_constants_as_large_as_a_fixed_batch(self):
        m = Model(*BOARD, batch=3)
        planes = np.tile(m.weights(1, 2, 5, 6), (3, 1, 1, 1))
        self.assert_agrees(m.finish(m.Max(m.Concat(planes, m.x, axis=1), np.zeros((3, 6, 5, 6)))))
        self.assert_not_loaded(m.finish(m.Add(m.x, m.weights(3, 4, 1, 1))), "Add across the batch")

    def test_a_batch_of_one_may_lose_its_axis(self):
        m = Model(*BOARD, batch=1)
        rows = m.Transpose(m.Reshape(m.x, [20, 6]))
        self.assert_agrees(m.finish(m.Softmax(m.Gather(rows, 2), axis=0)))

    def test_flat_and_plain_inputs_become_boards(self):
        for dims in [(42,), (6, 7)]:
            m = Model(*dims)
            self.assert_agrees(m.finish(m.conv(m.Reshape(m.x, [-1, 1, 6, 7]), 1, 2)))

    def test_weights_in_typed_fields(self):
        values = np.arange(-3, 3)
        for name in ["FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16", "INT64", "INT32", "INT8"]:
            with self.subTest(name):
                m = Model(*BOARD)
                m.initializers.append(
                    helper.make_tensor("w", getattr(TensorProto, name), [6], values)
                )
                self.assert_agrees(m.finish(m.Mul(m.x, m.Cast("w", to=TensorProto.FLOAT))))


class NameTest(OnnxTest):
    def names(self, model, ports):
        return [port["name"] for port in self.info(self.assert_agrees(model))[ports]]

    def test_outputs_become_safe_and_distinct_file_names(self):
        m = Model(3)
        given = ["/head/Tanh_output_0", "../../up", "a/up", "..", "p q:0", "x/", "l" * 99, "l" * 98]
        model = m.finish({name: m.Mul(m.x, i + 2.0) for i, name in enumerate(given)})
        expected = ["Tanh_output_0", "up", "up_2", "_.", "p_q_0", "output", "l" * 61]
        self.assertEqual(self.names(model, "outputs"), [*expected, "l" * 61 + "_2"])

    def test_outputs_differ_in_more_than_case(self):
        m = Model(3)
        model = m.finish({"Value": m.Relu(m.x), "value": m.Tanh(m.x)})
        self.assertEqual(self.names(model, "outputs"), ["Value", "value_2"])

    def test_the_only_board_is_called_planes(self):
        m = Model(3, name="in/globals")
        board = m.input("board", 3, 2, 2)
        model = m.finish(m.Add(board, m.Unsqueeze(m.x, [2, 3])))
        self.assertEqual(self.names(model, "inputs"), ["globals", "planes"])

    def test_two_boards_keep_their_names(self):
        m = Model(*BOARD, name="ours")
        model = m.finish(m.Sub(m.x, m.input("theirs", *BOARD)))
        self.assertEqual(self.names(model, "inputs"), ["ours", "theirs"])


if __name__ == "__main__":
    main()
