"""Real exports, by both of PyTorch's exporters. Optional: it needs torch, timm and onnxscript."""

import contextlib
import io
import itertools
import logging
import warnings

from onnx_harness import OnnxTest, plan_lines, skip_file
from testing import main

try:
    import onnxscript  # noqa: F401
    import timm
    import torch
    from torch import nn
    from torch.nn import functional
except ImportError as error:
    skip_file(error)

EXPORTERS = {"torchscript": range(13, 21), "dynamo": range(18, 21)}
ACTIVATIONS = {
    "relu": torch.relu,
    "mish": functional.mish,
    "spelt mish": lambda x: x * torch.tanh(functional.softplus(x)),
    "log mish": lambda x: x * torch.tanh(torch.log(1 + torch.exp(x))),
    "silu": functional.silu,
}


def conv_norm(inputs, outputs, size=3):
    conv = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class Excite(nn.Module):
    def __init__(self, channels, form, act):
        super().__init__()
        self.form, self.act = form, act
        layer = (lambda a, b: nn.Conv2d(a, b, 1)) if form == "conv" else nn.Linear
        self.squeeze = layer(channels, 4)
        self.excite = layer(4, channels * (2 if form in ("chunk", "split") else 1))

    def forward(self, x):
        n, c, _, _ = x.size()
        if self.form == "conv":
            return x * self.excite(self.act(self.squeeze(x.mean((2, 3), True)))).sigmoid()
        pooled = functional.adaptive_avg_pool2d(x, 1).view(n, c)
        z = self.excite(self.act(self.squeeze(pooled)))
        if self.form == "linear":
            return x * z.sigmoid().view(n, c, 1, 1).expand_as(x)
        if self.form == "chunk":
            gate, shift = z.view(n, 2 * c, 1, 1).chunk(2, dim=1)
            return gate.sigmoid() * x + shift
        shift, gate = torch.split(z, c, dim=1)
        return torch.sigmoid(gate)[:, :, None, None] * x + shift.unsqueeze(-1).unsqueeze(-1)


class Block(nn.Module):
    def __init__(self, channels, act, se, pre):
        super().__init__()
        self.act, self.norm = act, nn.BatchNorm2d(channels) if pre else None
        self.first = conv_norm(channels, channels)
        self.second = conv_norm(channels, channels)
        self.se = Excite(channels, se, act) if se else nn.Identity()

    def forward(self, x):
        y = self.act(self.norm(x)) if self.norm else x
        y = self.se(self.second(self.act(self.first(y)))) + x
        return y if self.norm else self.act(y)


class Tower(nn.Module):
    def __init__(self, board, act=torch.relu, se=None, pre=False, channels=16):
        super().__init__()
        points, self.act = board[0] * board[1], act
        self.stem = conv_norm(5, channels)
        self.last_norm = nn.BatchNorm2d(channels) if pre else None
        self.blocks = nn.Sequential(*(Block(channels, act, se, pre) for _ in range(2)))
        self.policy_conv, self.policy = conv_norm(channels, 2, 1), nn.Linear(2 * points, points + 1)
        self.value_conv, self.hidden = conv_norm(channels, 1, 1), nn.Linear(points, 32)
        self.hidden_norm, self.value = nn.BatchNorm1d(32), nn.Linear(32, 1)

    def forward(self, x):
        if self.last_norm:
            x = self.act(self.last_norm(self.blocks(self.stem(x))))
        else:
            x = self.blocks(self.act(self.stem(x)))
        policy = self.policy(self.act(self.policy_conv(x)).view(x.size(0), -1))
        value = self.hidden_norm(self.hidden(self.act(self.value_conv(x)).flatten(1)))
        value = self.value(functional.dropout(self.act(value), 0.3, self.training))
        return policy.log_softmax(1), policy.softmax(1), torch.tanh(value).squeeze(1)


def shuffle_norms(model):
    for module in model.modules():
        if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
            for values in (module.weight, module.running_var):
                nn.init.uniform_(values, 0.5, 1.5)
            for values in (module.bias, module.running_mean):
                nn.init.normal_(values, 0, 0.2)
    return model


class PyTorchTest(OnnxTest):
    def export(self, model, dims, exporter, opset, batch=None, **options):
        """The batch is dynamic unless it is given."""
        path, dynamo = self.folder / "model.onnx", exporter == "dynamo"
        if not batch and dynamo:
            options["dynamic_shapes"] = ({0: torch.export.Dim("batch")},)
        elif not batch:
            options["dynamic_axes"] = {"input": {0: "batch"}}
        example = torch.randn(batch or 2, *dims, dtype=next(model.parameters()).dtype)
        options |= {"input_names": ["input"], "opset_version": opset, "dynamo": dynamo}
        with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
            warnings.simplefilter("ignore")
            torch.onnx.export(model.eval(), (example,), path, **options)
        return path

    def test_towers(self):
        boards = itertools.cycle([(6, 7), (8, 8), (9, 9), (15, 15), (19, 19), (8, 8), (9, 9)])
        for exporter, opsets in EXPORTERS.items():
            acts = itertools.cycle(ACTIVATIONS)
            forms = itertools.product([None, "conv", "linear", "chunk", "split"], [False, True])
            batches = itertools.cycle([None, None, 1, 4])
            for (se, pre), opset in zip(forms, itertools.cycle(opsets)):
                board, act, batch = next(boards), next(acts), next(batches)
                with self.subTest(exporter, opset=opset, se=se, pre=pre, act=act, batch=batch):
                    model = shuffle_norms(Tower(board, ACTIVATIONS[act], se, pre))
                    path = self.export(model, (5, *board), exporter, opset, batch)
                    self.assert_agrees(path)
                    self.assert_fused(path)

    def test_every_way_to_export_gives_the_same_passes(self):
        model = shuffle_norms(Tower((8, 8), functional.mish, "chunk"))
        names = {"output_names": ["log_policy", "policy", "value"]}
        expected = plan_lines(self.export(model, (5, 8, 8), "torchscript", 17, **names))
        for exporter, opset, options in [
            ("torchscript", 13, {"do_constant_folding": False}),
            ("torchscript", 20, {"keep_initializers_as_inputs": True}),
            ("dynamo", 18, {"external_data": False}),
            ("dynamo", 20, {"optimize": False}),
        ]:
            with self.subTest(exporter, opset=opset, **options):
                path = self.export(model, (5, 8, 8), exporter, opset, **options, **names)
                self.assertEqual(plan_lines(self.assert_agrees(path)), expected)

    def test_half_precision(self):
        model = shuffle_norms(Tower((9, 9), functional.silu, "linear", pre=True)).half()
        for exporter in EXPORTERS:
            with self.subTest(exporter):
                path = self.export(model, (5, 9, 9), exporter, 18)
                self.assert_agrees(path, tolerance=5e-3)
                self.assert_fused(path)

    def test_pretrained_image_networks(self):
        for name, exporter in itertools.product(["resnet18", "resnet50"], EXPORTERS):
            with self.subTest(name, exporter=exporter):
                model = timm.create_model(f"{name}.a1_in1k", pretrained=True)
                path = self.export(model, (3, 224, 224), exporter, 18)
                self.assert_agrees(path, positions=1)
                self.assert_fused(path)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    torch.manual_seed(1)
    torch.set_num_threads(1)
    main()
