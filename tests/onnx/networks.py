"""Residual networks, in the forms that PyTorch and lc0 export."""

import numpy as np

from writer import Model

END = 2**31 - 1


def guarded_softplus(m, x):
    scaled = m.Mul(x, 1.0)
    return m.Where(m.Greater(scaled, 20.0), x, m.Div(m.Softplus(scaled), 1.0))


def mish_by_quotients(m, x):
    e = m.Exp(x)
    return m.Div(x, m.Add(m.Div(2.0, m.Mul(e, m.Add(e, 2.0))), 1.0))


def gelu_by_tanh(m, x):
    inner = m.Mul(m.Add(x, m.Mul(m.Pow(x, 3.0), 0.044715)), (2 / np.pi) ** 0.5)
    return m.Mul(m.Mul(x, 0.5), m.Add(m.Tanh(inner), 1.0))


ACTIVATIONS = {
    "ReLU": [
        lambda m, x: m.Relu(x),
        lambda m, x: m.Clip(x, 0.0),
        lambda m, x: m.Max(0.0, x),
    ],
    "Mish": [
        lambda m, x: m.Mul(x, m.Tanh(m.Softplus(x))),
        lambda m, x: m.Mish(x) if m.opset >= 18 else m.Mul(m.Tanh(m.Softplus(x)), x),
        lambda m, x: m.Mul(x, m.Tanh(m.Log(m.Add(m.Exp(x), 1.0)))),
        lambda m, x: m.Mul(x, m.Tanh(guarded_softplus(m, x))),
        mish_by_quotients,
    ],
    "SiLU": [
        lambda m, x: m.Mul(x, m.Sigmoid(x)),
        lambda m, x: m.Div(x, m.Add(1.0, m.Exp(m.Neg(x)))),
    ],
    "SELU": [
        lambda m, x: m.Selu(x),
        lambda m, x: m.Mul(m.Elu(x, alpha=1.6732632), 1.0507010),
    ],
    "GELU": [
        lambda m, x: m.Mul(m.Mul(x, m.Add(m.Erf(m.Div(x, 2**0.5)), 1.0)), 0.5),
        lambda m, x: m.Gelu(x, domain="com.microsoft"),
    ],
    "GELU by tanh": [gelu_by_tanh],
    "hard swish": [
        lambda m, x: m.HardSwish(x),
        lambda m, x: m.Mul(x, m.HardSigmoid(x, alpha=1 / 6)),
        lambda m, x: m.Div(m.Mul(x, m.Clip(m.Add(x, 3.0), 0.0, 6.0)), 6.0),
    ],
    "ReLU6": [lambda m, x: m.Clip(x, 0.0, 6.0), lambda m, x: m.Min(m.Relu(x), 6.0)],
    "ELU": [lambda m, x: m.Elu(x), lambda m, x: m.Celu(x)],
    "leaky ReLU": [
        lambda m, x: m.LeakyRelu(x, alpha=0.1),
        lambda m, x: m.Max(x, m.Mul(x, 0.1)),
    ],
}
relu = ACTIVATIONS["ReLU"][0]


def view(m, x, *dims):
    """x.view(x.size(0), *dims)"""
    batch = m.Unsqueeze(m.Gather(m.Shape(x), 0), [0])
    return m.Reshape(x, m.Concat(batch, list(dims), axis=0))


def split(m, x, sizes, axis=1):
    if m.opset < 13:
        return m.Split(x, split=sizes, axis=axis, outputs=len(sizes))
    return m.Split(x, sizes, axis=axis, outputs=len(sizes))


def se_of_lc0(m, x, channels, hidden, act):
    z = m.matmul(act(m, m.matmul(m.mean(x, [2, 3], 0), channels, hidden)), hidden, 2 * channels)
    gate, shift = split(m, m.Reshape(z, [-1, 2 * channels, 1, 1]), [channels] * 2)
    return m.Add(m.Mul(m.Sigmoid(gate), x), shift)


def se_by_linear(m, x, channels, hidden, act):
    pooled = view(m, m.GlobalAveragePool(x), channels)
    gate = m.Sigmoid(m.linear(act(m, m.linear(pooled, channels, hidden)), hidden, channels))
    return m.Mul(x, m.Expand(view(m, gate, channels, 1, 1), m.Shape(x)))


def se_by_conv(m, x, channels, hidden, act):
    squeezed = act(m, m.conv(m.mean(x, [-1, -2], 1), channels, hidden, 1))
    return m.Mul(x, m.Sigmoid(m.conv(squeezed, hidden, channels, 1)))


def se_with_shift_first(m, x, channels, hidden, act):
    pooled = m.mean(view(m, x, channels, -1), [2], 0)
    z = m.linear(act(m, m.linear(pooled, channels, hidden)), hidden, 2 * channels)
    half = m.Div(m.Gather(m.Shape(z), [1]), [2])
    shift, gate = m.Slice(z, [0], half, [1]), m.Slice(z, half, [END], [1])
    return m.Add(m.Unsqueeze(shift, [2, 3]), m.Mul(x, m.Unsqueeze(m.Sigmoid(gate), [2, 3])))


SE_FORMS = [se_of_lc0, se_by_linear, se_by_conv, se_with_shift_first]


def tower(board, act=relu, se=None, pre=False, channels=12, **options):
    """As in AlphaZero, with batch norms that the exporter has not folded."""
    m, points = Model(5, *board, **options), board[0] * board[1]

    def layer(x, inputs, outputs, size=3):
        return act(m, m.norm(m.conv(x, inputs, outputs, size, bias=False), outputs))

    x = m.conv(m.x, 5, channels) if pre else layer(m.x, 5, channels)
    for _ in range(2):
        y = layer(act(m, m.norm(x, channels)) if pre else x, channels, channels)
        y = m.norm(m.conv(y, channels, channels), channels)
        y = m.Add(x, se(m, y, channels, 4, act) if se else y)
        x = y if pre else act(m, y)
    x = act(m, m.norm(x, channels)) if pre else x

    policy = m.linear(view(m, layer(x, channels, 2, 1), -1), 2 * points, points + 1)
    value = act(m, m.linear(m.Flatten(layer(x, channels, 1, 1)), points, 16))
    value = m.Squeeze(m.Tanh(m.linear(value, 16, 1)), [1])
    return m.finish({"log": m.LogSoftmax(policy), "policy": m.Softmax(policy), "value": value})


def layer_norm(m, x, width):
    gamma, beta = m.weights(2, width)
    if m.opset >= 17:
        return m.LayerNormalization(x, gamma, beta, axis=1, epsilon=1e-6)
    centred = m.Sub(x, m.mean(x, [1], 1))
    deviation = m.Sqrt(m.Add(m.mean(m.Mul(centred, centred), [1], 1), [1e-6]))
    return m.Add(m.Mul(m.Mul(centred, m.Reciprocal(deviation)), gamma), beta)


def encoder(m, x, width, heads):
    def project(*order):
        tokens = m.Reshape(m.matmul(x, width, width), [-1, 64, heads, width // heads])
        return m.Transpose(tokens, perm=order)

    scores = m.Mul(m.MatMul(project(0, 2, 1, 3), project(0, 2, 3, 1)), [0.25])
    mixed = m.Transpose(m.MatMul(m.Softmax(scores, axis=3), project(0, 2, 1, 3)), perm=[0, 2, 1, 3])
    x = layer_norm(m, m.Add(m.matmul(m.Reshape(mixed, [-1, width]), width, width), x), width)
    return layer_norm(m, m.Add(m.matmul(m.Selu(m.matmul(x, width, 24)), 24, width), x), width)


def attention_policy(m, x, filters, _):
    x = m.Reshape(m.Transpose(x, perm=[0, 2, 3, 1]), [-1, filters])
    x = encoder(m, m.Selu(m.matmul(x, filters, 16)), 16, 2)
    queries, keys = (m.Reshape(m.matmul(x, 16, 8), [-1, 64, 8]) for _ in range(2))
    pairs = m.Mul(m.MatMul(queries, m.Transpose(keys, perm=[0, 2, 1])), [0.35])

    offsets = m.MatMul(m.Slice(keys, [0, 56, 0], [END, 64, 8]), m.weights(8, 4))
    offsets = m.Add(*split(m, m.Transpose(offsets, perm=[0, 2, 1]), [3, 1]))
    offsets = m.Reshape(m.Transpose(offsets, perm=[0, 2, 1]), [-1, 1, 24])
    pawns = m.Reshape(m.Slice(pairs, [0, 48, 56], [END, 56, 64]), [-1, 64, 1])
    promotions = m.Add(m.Reshape(m.Concat(pawns, pawns, pawns, axis=2), [-1, 8, 24]), offsets)
    return m.Concat(pairs, m.Reshape(promotions, [-1, 3, 64]), axis=1), 67 * 64


def convolution_policy(m, x, filters, act):
    return m.conv(act(m, m.conv(x, filters, filters)), filters, 80), 80 * 64


def leela(filters, blocks, se=0, act=relu, policy=convolution_policy, **options):
    """As `lc0 leela2onnx` writes it, with the heads of `random:` networks by default."""
    m = Model(112, 8, 8, name="/input/planes", **options)
    x = act(m, m.conv(m.x, 112, filters))
    for _ in range(blocks):
        y = m.conv(act(m, m.conv(x, filters, filters)), filters, filters)
        x = act(m, m.Add(se_of_lc0(m, y, filters, se, act) if se else y, x))

    def head(planes, outputs):
        flat = m.Reshape(act(m, m.conv(x, filters, planes, 1)), [-1, planes * 64])
        return m.matmul(act(m, m.matmul(flat, planes * 64, 128)), 128, outputs)

    logits, count = policy(m, x, filters, act)
    moves = m.random.permutation(count)[:1858].astype(np.int32)
    return m.finish(
        {
            "/output/policy": m.Gather(m.Reshape(logits, [-1, count]), moves, axis=1),
            "/output/wdl": m.Softmax(head(32, 3), axis=1),
            "/output/mlh": m.Relu(m.Add(head(8, 1), 5.0)),
        }
    )


def resnet(side, depths, width, bottleneck=False, trained=None):
    """As in torchvision and timm. `trained` holds the weights under their names there."""
    m = Model(3, side, side)

    def layer(x, conv, norm, inputs, outputs, size, stride=1):
        if not trained:
            return m.norm(m.conv(x, inputs, outputs, size, stride, bias=False), outputs)
        x = m.Conv(x, trained[f"{conv}.weight"], pads=[size // 2] * 4, strides=[stride] * 2)
        terms = ("weight", "bias", "running_mean", "running_var")
        return m.BatchNormalization(x, *(trained[f"{norm}.{term}"] for term in terms))

    x = m.Relu(layer(m.x, "conv1", "bn1", 3, width, 7, 2))
    x, channels = m.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), width
    for stage, depth in enumerate(depths):
        for block in range(depth):
            name, inner = f"layer{stage + 1}.{block}", width << stage
            stride = 2 if stage > 0 and block == 0 else 1
            steps = [(inner, 3, stride), (inner, 3, 1)]
            if bottleneck:
                steps = [(inner, 1, 1), (inner, 3, stride), (4 * inner, 1, 1)]
            y, inputs = x, channels
            for i, step in enumerate(steps, 1):
                y = layer(y, f"{name}.conv{i}", f"{name}.bn{i}", inputs, *step)
                y, inputs = m.Relu(y) if i < len(steps) else y, step[0]
            if inputs != channels:  # after the branch, as PyTorch has it
                names = (f"{name}.downsample.{i}" for i in range(2))
                x = layer(x, *names, channels, inputs, 1, stride)
            x, channels = m.Relu(m.Add(y, x)), inputs
    x = m.Flatten(m.GlobalAveragePool(x))
    if trained:
        return m.finish(m.Gemm(x, trained["fc.weight"], trained["fc.bias"], transB=1))
    return m.finish(m.linear(x, channels, 10))
