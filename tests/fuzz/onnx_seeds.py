"""usage: onnx_seeds.py FOLDER. Writes the ONNX tests' smallest models there."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "onnx"))

from onnx import TensorProto, external_data_helper, helper

from networks import ACTIVATIONS, SE_FORMS, layer_norm, relu
from test_device import MASKS, masked_policy
from test_operators import CASES, single
from test_transformers import ATTENTIONS, NORMS, attention
from writer import Model


def typed_weights(m):
    x = m.x
    for name in ["FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16", "INT64", "INT32", "INT8"]:
        m.initializers.append(helper.make_tensor(name, getattr(TensorProto, name), [6], range(6)))
        x = m.Mul(x, m.CastLike(name, x))
    return x


def models():
    yield from (single(case) for case in CASES.values())
    for forms in ACTIVATIONS.values():
        yield from (single(lambda m, f=f: f(m, m.x), batch=1) for f in forms)
    for se in SE_FORMS:
        yield single(lambda m, se=se: relu(m, m.Add(se(m, m.conv(m.x, 4, 4), 4, 2, relu), m.x)))
    yield single(lambda m: layer_norm(m, m.Reshape(m.x, [-1, 6]), 6), opset=9)
    yield single(lambda m: m.Atan(m.Exp(m.Conv(m.x, m.x, group=2))))
    yield single(typed_weights)
    yield from (attention(form) for form in ATTENTIONS.values())
    yield from (single(lambda m, f=f: f(m, m.x, [1])) for f in NORMS.values())
    yield from (masked_policy(mask) for mask in MASKS.values())
    m = Model(1, "rows", "columns")
    yield m.finish(m.Flatten(m.Transpose(m.conv(m.x, 1, 2), perm=[0, 2, 3, 1])))
    external = single(lambda m: m.conv(m.x, 4, 1))
    external_data_helper.set_external_data(external.graph.initializer[0], "weights.bin", 0, 144)
    external.graph.initializer[0].ClearField("raw_data")
    yield external


if __name__ == "__main__":
    for number, model in enumerate(models()):
        Path(sys.argv[1], f"seed-{number}").write_bytes(model.SerializeToString())
