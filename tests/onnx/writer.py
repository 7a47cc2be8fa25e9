"""Writes ONNX models with seeded weights."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Model:
    """Any operator is a method: `m.Relu(x)`. Inputs are names, arrays, lists or numbers."""

    def __init__(self, *dims, opset=17, batch="batch", dtype=np.float32, name="x"):
        self.opset, self.batch, self.dtype = opset, batch, dtype
        self.random = np.random.default_rng(1)
        self.nodes, self.initializers, self.inputs = [], [], []
        self.x = self.input(name, *dims)

    def input(self, name, *dims, dtype=None):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype or self.dtype))
        self.inputs.append(helper.make_tensor_value_info(name, element, [self.batch, *dims]))
        return name

    def constant(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(self.dtype) if array.dtype.kind == "f" else array
        name = f"c{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def __getattr__(self, operator):
        def add(*inputs, outputs=1, **attributes):
            name = f"n{len(self.nodes)}"
            results = [f"{name}.{i}" for i in range(outputs)]
            names = [self.constant(value) for value in inputs]
            self.nodes.append(helper.make_node(operator, names, results, name, **attributes))
            return results if outputs > 1 else results[0]

        return add

    def weights(self, *dims, fan_in=1):
        return self.random.standard_normal(dims) / np.sqrt(fan_in)

    def conv(self, x, inputs, outputs, size=3, stride=1, bias=True):
        terms = [self.weights(outputs, inputs, size, size, fan_in=inputs * size * size)]
        terms += [self.weights(outputs) / 4] * bias
        return self.Conv(x, *terms, pads=[size // 2] * 4, strides=[stride] * 2)

    def norm(self, x, channels):
        gamma, variance = self.random.uniform(0.5, 1.2, (2, channels))
        beta, mean = self.weights(2, channels) / 4
        return self.BatchNormalization(x, gamma, beta, mean, variance, epsilon=1e-3)

    def linear(self, x, inputs, outputs):
        """As PyTorch writes it."""
        weights = self.weights(outputs, inputs, fan_in=inputs)
        return self.Gemm(x, weights, self.weights(outputs) / 4, transB=1)

    def matmul(self, x, inputs, outputs):
        """As lc0 writes it."""
        product = self.MatMul(x, self.weights(inputs, outputs, fan_in=inputs))
        return self.Add(product, self.weights(outputs) / 4)

    def mean(self, x, axes, keepdims):
        if self.opset >= 18:
            return self.ReduceMean(x, axes, keepdims=keepdims)
        return self.ReduceMean(x, axes=axes, keepdims=keepdims)

    def finish(self, outputs):
        """`outputs` is one value, or a dict of them by name."""
        outputs = outputs if isinstance(outputs, dict) else {"y": outputs}
        nodes = self.nodes + [helper.make_node("Identity", [v], [k]) for k, v in outputs.items()]
        ports = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(nodes, "test", self.inputs, ports, self.initializers)
        opsets = [helper.make_opsetid("", self.opset)]
        opsets += [helper.make_opsetid(d, 1) for d in {node.domain for node in nodes} - {""}]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)
