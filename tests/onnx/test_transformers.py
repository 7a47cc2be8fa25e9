"""Attention and norms, however they are spelled, reach their own kernels."""

import numpy as np
from onnx import TensorProto

from networks import view
from onnx_harness import OnnxTest, plan_lines
from test_operators import single
from testing import main
from writer import Model

TOKENS, HEADS, WIDTH = 6, 2, 4
CAUSAL = np.tril(np.ones((TOKENS, TOKENS), bool))


def spelled(before=lambda m, x: x, after=lambda m, x: x):
    """With steps before the softmax, and after it."""

    def form(m, q, k, v):
        scores = m.MatMul(m.Mul(q, 0.5), m.Transpose(k, perm=[0, 1, 3, 2]))
        return m.MatMul(after(m, m.Softmax(before(m, scores))), v)

    return form


def key_mask(m):
    return m.Reshape(m.input("mask", TOKENS, dtype=bool), [-1, 1, 1, TOKENS])


def learnt_bias(m, scores):
    hidden = view(m, m.linear(m.Flatten(m.x), 18, HEADS * 5), HEADS, 5)
    return m.Add(view(m, m.matmul(hidden, 5, TOKENS * TOKENS), HEADS, TOKENS, TOKENS), scores)


def operator(m, q, k, v):
    keys, values = (m.Slice(x, [0], [1], [1]) for x in (k, v))
    mask = m.Expand(key_mask(m), [1, 1, TOKENS, TOKENS])
    return m.Attention(q, keys, values, mask, scale=0.3)


def operator_on_tokens(m, *projections):
    tokens = (view(m, m.Transpose(x, perm=[0, 2, 1, 3]), TOKENS, -1) for x in projections)
    y = m.Attention(*tokens, q_num_heads=HEADS, kv_num_heads=HEADS, is_causal=1)
    return m.Transpose(view(m, y, TOKENS, HEADS, WIDTH), perm=[0, 2, 1, 3])


ATTENTIONS = {
    "plain": spelled(),
    "scaled bias": spelled(lambda m, x: m.Div(m.Add(x, m.weights(HEADS, TOKENS, TOKENS)), 2.0)),
    "learnt bias": spelled(learnt_bias),
    "causal": spelled(lambda m, x: m.Where(CAUSAL, m.Add(x, m.weights(TOKENS, TOKENS)), -np.inf)),
    "masked keys": spelled(
        lambda m, x: m.Add(x, m.Where(key_mask(m), 0.0, -np.inf)),
        lambda m, x: m.Where(m.IsNaN(x), 0.0, x),
    ),
    "ignored keys": spelled(lambda m, x: m.Where(m.Not(key_mask(m)), -1e9, x)),
    "weighted keys": spelled(
        lambda m, x: m.Add(x, m.Mul(m.Cast(m.Not(key_mask(m)), to=TensorProto.FLOAT), -1e9))
    ),
    "operator": operator,
    "operator on tokens": operator_on_tokens,
}


def attention(form):
    m = Model(3, 2, 3, opset=23)
    tokens = m.Transpose(view(m, m.x, 3, TOKENS), perm=[0, 2, 1])
    all_three = view(m, m.matmul(tokens, 3, 3 * HEADS * WIDTH), TOKENS, HEADS, 3, WIDTH)
    all_three = m.Transpose(all_three, perm=[3, 0, 2, 1, 4])
    y = form(m, *(m.Gather(all_three, i) for i in range(3)))
    y = view(m, m.Transpose(y, perm=[0, 2, 1, 3]), TOKENS, -1)
    return m.finish(m.matmul(y, HEADS * WIDTH, 3))


def layer_norm_by_pow(m, x, axes):
    centred = m.Sub(x, m.mean(x, axes, 1))
    return m.Div(centred, m.Sqrt(m.Add(m.mean(m.Pow(centred, 2.0), axes, 1), 1e-5)))


def layer_norm_by_moments(m, x, axes):
    mean = m.mean(x, axes, 1)
    variance = m.Max(m.Sub(m.mean(m.Mul(x, x), axes, 1), m.Mul(mean, mean)), 0.0)
    factor = m.Mul(m.Reciprocal(m.Sqrt(m.Add(variance, 1e-3))), m.weights(4, 1, 1))
    return m.Mul(m.Sub(x, mean), factor)


def rms_norm(m, x, axes):
    return m.Mul(x, m.Pow(m.Add(m.Div(m.ReduceSum(m.Mul(x, x), axes), 4.0), 1e-6), -0.5))


NORMS = {"layer norm 4": layer_norm_by_pow, "layer norm": layer_norm_by_moments, "rms": rms_norm}


class TransformerTest(OnnxTest):
    def passes(self, model):
        return "\n".join(plan_lines(self.assert_agrees(model), ["portable"]))

    def test_attention_is_one_pass(self):
        for name, form in ATTENTIONS.items():
            with self.subTest(name):
                passes = self.passes(attention(form))
                self.assertRegex(passes, "(?m)^attention 2x4")
                self.assertNotRegex(passes, "(?m)^(slice|softmax|attention scores)")
                if name in ("plain", "learnt bias", "masked keys", "ignored keys", "operator"):
                    self.assertNotRegex(passes, "(?m)^gather (72|48)")

    def test_a_small_file_with_many_tokens(self):
        """Rearranging 361 tokens must not count as more than the file can explain."""
        m = Model(64, 19, 19)
        x = m.Transpose(view(m, m.x, 64, 361), perm=[0, 2, 1])
        weights = m.constant(m.weights(64, 64))
        for _ in range(30):
            heads = [view(m, m.MatMul(x, weights), 361, 4, 16) for _ in range(3)]
            y = spelled()(m, *(m.Transpose(h, perm=[0, 2, 1, 3]) for h in heads))
            x = m.Add(x, view(m, m.Transpose(y, perm=[0, 2, 1, 3]), 361, 64))
        self.assertIn("30 attention layers", self.info(self.save(m.finish(x)))["description"])

    def test_queries_without_keys(self):
        """A fill swallows their scores, or they get zeros. A bias would do neither."""

        def pairs(m):
            mask = m.Cast(key_mask(m), to=TensorProto.FLOAT)
            return m.Greater(m.Mul(mask, m.Transpose(mask, perm=[0, 1, 3, 2])), 0.0)

        for form in [
            spelled(lambda m, x: m.Where(pairs(m), x, -1e9)),
            spelled(
                lambda m, x: m.Where(pairs(m), x, -np.inf), lambda m, x: m.Where(m.IsNaN(x), 0.0, x)
            ),
        ]:
            self.assertIn("attention scores", self.passes(attention(form)))

    def test_spelled_norms_are_one_pass(self):
        for name, norm in NORMS.items():
            with self.subTest(name):
                passes = self.passes(single(lambda m, f=norm: f(m, m.conv(m.x, 4, 4), [1])))
                self.assertRegex(passes, f"(?m)^{name}")
                self.assertNotRegex(passes, "(?m)^(formula|mean|sum)")

    def test_what_only_resembles_a_norm(self):
        def epsilon_outside(m):
            return m.Div(m.x, m.Add(m.Sqrt(m.mean(m.Mul(m.x, m.x), [1], 1)), 1e-6))

        self.assertNotRegex(self.passes(single(epsilon_outside)), "(?m)^rms norm")


if __name__ == "__main__":
    main()
