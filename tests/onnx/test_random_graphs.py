"""usage: test_random_graphs.py [GRAPHS]. Seeded random graphs, against onnxruntime.

Each step takes earlier tensors, of whatever shape and in whatever order of axes they have come to
be. What jumps, such as a comparison, reads only the input, which both sides have exactly.
"""

import math
import random
import sys
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from onnx_harness import OnnxTest
from program import first_opencl_device
from testing import main
from writer import Model

STEPS, MOST_VALUES = 8, 2000
UNARY = "Abs Celu Cos Elu Erf HardSigmoid HardSwish LeakyRelu Neg Relu Selu Sigmoid Sin Softplus "
UNARY += "Softsign Tanh"
OF_BOUNDED = "Cosh Exp Sinh Tan"
OF_POSITIVE = "Log Reciprocal Sqrt"
JUMPS = "Ceil Floor Round Shrink Sign ThresholdedRelu"
REDUCTIONS = "L1 L2 LogSumExp Max Mean Min Prod Sum SumSquare"


class Tensor(NamedTuple):
    name: str
    dims: tuple  # but for the batch, which is first


class Graph:
    def __init__(self, seed):
        self.random = random.Random(seed)
        dims = tuple(self.random.randint(2, 6) for _ in range(self.random.choice([1, 2, 3, 3, 3])))
        self.m = Model(*dims, opset=18, batch=self.random.choice(["batch", "batch", 1, 3]))
        self.tensors = [Tensor(self.m.x, dims)]

    def operator(self, names):
        return getattr(self.m, self.random.choice(names.split()))

    def axes(self, x, least=1):
        return self.random.sample(
            range(1, len(x.dims) + 1), self.random.randint(least, len(x.dims))
        )

    def partner(self, x):
        """A tensor or a constant that broadcasts with x."""
        fitting = [
            z
            for z in self.tensors
            if len(z.dims) == len(x.dims)
            and all(1 in (a, b) or a == b for a, b in zip(x.dims, z.dims, strict=True))
        ]
        if self.random.random() < 0.7:
            return self.random.choice(fitting)
        dims = tuple(self.random.choice([1, n if n > 1 else 2]) for n in x.dims)
        dims = dims[self.random.randint(0, len(dims) - 1) :]
        return Tensor(self.m.weights(*dims), dims)

    def positive(self, name):
        return self.m.Add(self.m.Abs(name), 0.5)

    def unary(self, x):
        m = self.m
        names, argument = self.random.choice(
            [
                (UNARY, m.Identity),
                (UNARY, m.Identity),
                (OF_BOUNDED, m.Tanh),
                (OF_POSITIVE, self.positive),
            ]
        )
        return self.operator(names)(argument(x.name)), x.dims

    def jump(self, _):
        m, x = self.m, self.tensors[0]
        if self.random.random() < 0.5:
            return self.operator(JUMPS)(x.name), x.dims
        a, b = (
            self.operator("Greater GreaterOrEqual Less LessOrEqual")(x.name, n) for n in (0.1, -0.4)
        )
        return m.Cast(self.operator("And Or Xor")(a, m.Not(b)), to=TensorProto.FLOAT), x.dims

    def binary(self, x):
        z = self.partner(x)
        dims = np.broadcast_shapes(x.dims, z.dims)
        if self.random.random() < 0.2:
            return self.m.Div(x.name, self.positive(z.name)), dims
        if self.random.random() < 0.1:
            return self.m.Pow(self.positive(x.name), self.m.Tanh(z.name)), dims
        operands = self.random.sample([x.name, z.name], 2)
        return self.operator("Add Add Sub Mul Mul Max Min Sum Mean")(*operands), dims

    def where(self, x):
        z, source = self.partner(x), self.tensors[0]
        condition = self.m.weights(*z.dims) > 0
        if x.dims == source.dims:
            condition = self.m.Greater(source.name, 0.0)
        return self.m.Where(condition, x.name, z.name), np.broadcast_shapes(x.dims, z.dims)

    def reduce(self, x):
        axes = self.axes(x)
        keep = len(axes) == len(x.dims) or self.random.random() < 0.7
        dims = [1 if i in axes else n for i, n in enumerate(x.dims, 1) if keep or i not in axes]
        kind = self.random.choice(REDUCTIONS.split())
        argument = (
            self.m.Add(self.m.Mul(self.m.Tanh(x.name), 0.1), 1.0) if kind == "Prod" else x.name
        )
        return getattr(self.m, f"Reduce{kind}")(argument, axes, keepdims=int(keep)), dims

    def transpose(self, x):
        """By way of an order in which the batch is not first."""
        order = self.axes(x, len(x.dims))
        detour = self.random.sample(range(len(order) + 1), len(order) + 1)
        y = self.operator("Identity Tanh")(self.m.Transpose(x.name, perm=detour))
        y = self.m.Transpose(y, perm=[detour.index(i) for i in (0, *order)])
        return y, [x.dims[i - 1] for i in order]

    def reshape(self, x):
        dims = [math.prod(x.dims)]
        for _ in range(self.random.randint(0, 2)):
            factor = self.random.choice([n for n in range(1, 13) if dims[-1] % n == 0])
            dims[-1:] = factor, dims[-1] // factor
        return self.m.Reshape(x.name, [-1, *dims]), dims

    def cut_or_join(self, x):
        axis, dims = self.axes(x)[0], list(x.dims)
        if self.random.random() < 0.5:
            start = self.random.randrange(dims[axis - 1])
            dims[axis - 1] -= start
            return self.m.Slice(x.name, [start], [999], [axis]), dims
        dims[axis - 1] *= 2
        other = self.random.choice([z for z in self.tensors if z.dims == x.dims])
        return self.m.Concat(x.name, other.name, axis=axis), dims

    def linear(self, x):
        outputs = self.random.randint(1, 7)
        return self.m.matmul(x.name, x.dims[-1], outputs), (*x.dims[:-1], outputs)

    def conv(self, x):
        if len(x.dims) == 1:
            return self.linear(x)
        channels, rank, choose = x.dims[0], len(x.dims) - 1, self.random.choice
        groups = choose([n for n in range(1, channels + 1) if channels % n == 0])
        outputs, size, dilation = groups * choose([1, 1, 2]), choose([1, 3]), choose([1, 1, 2])
        inputs = channels // groups
        weights = self.m.weights(outputs, inputs, *[size] * rank, fan_in=inputs * size**rank)
        window = {"dilations": [dilation] * rank, "pads": [size // 2 * dilation] * 2 * rank}
        y = self.m.Conv(x.name, weights, self.m.weights(outputs), group=groups, **window)
        return y, (outputs, *x.dims[1:])

    def norm(self, x):
        m, axis = self.m, self.axes(x)[0]
        if self.random.random() < 0.4:
            return self.operator("Softmax LogSoftmax")(x.name, axis=axis), x.dims
        if len(x.dims) > 1 and self.random.random() < 0.4:
            return m.InstanceNormalization(x.name, *m.weights(2, x.dims[0]), epsilon=0.1), x.dims
        terms = m.weights(2, *x.dims[axis - 1 :])
        return m.LayerNormalization(x.name, *terms, axis=axis, epsilon=0.1), x.dims

    def product(self, x):
        if len(x.dims) == 1:
            return self.linear(x)
        m, rank = self.m, len(x.dims)
        swapped = m.Transpose(m.Tanh(x.name), perm=[*range(rank - 1), rank, rank - 1])
        scores = m.MatMul(x.name, swapped)
        if self.random.random() < 0.3:
            return scores, (*x.dims[:-1], x.dims[-2])
        return m.MatMul(m.Softmax(scores), x.name), x.dims

    def finish(self):
        steps = [self.unary, self.binary, self.binary, self.binary, self.jump, self.where]
        steps += [self.reduce, self.reduce, self.transpose, self.reshape, self.cut_or_join]
        steps += [self.linear, self.conv, self.norm, self.product]
        while len(self.tensors) <= STEPS:
            name, dims = self.random.choice(steps)(self.random.choice(self.tensors[-3:]))
            if math.prod(dims) <= MOST_VALUES:
                self.tensors.append(Tensor(name, tuple(dims)))
        # With the input beside them, results that cancel to nothing are still measured fairly.
        flat = [self.m.Flatten(x.name) for x in self.tensors]
        return self.m.finish({f"y{i}": self.m.Concat(flat[0], flat[-i], axis=1) for i in (1, 2, 4)})


class RandomGraphTest(OnnxTest):
    def test_on_the_reference(self):
        for seed in range(GRAPHS):
            with self.subTest(seed=seed):
                self.assert_agrees(Graph(seed).finish(), tolerance=2e-4)

    def test_on_a_device(self):
        options = "--device", first_opencl_device()["id"], "--precision", "fp32", "--gemm", "native"
        for seed in range(GRAPHS // 100):
            with self.subTest(seed=seed):
                self.assert_agrees(Graph(seed).finish(), tolerance=2e-4, options=options)


if __name__ == "__main__":
    GRAPHS = int(sys.argv.pop(1)) if len(sys.argv) > 1 and sys.argv[1].isdigit() else 200
    main()
