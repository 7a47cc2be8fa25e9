"""The networks of compare_torch.py, with seeded weights, and their files for winofuse.

Every batch norm that can be folded into a convolution is, since that is PyTorch's fastest form.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

BOARD = 19


def conv(inputs: int, outputs: int, size: int, gain: float = 1.4, stride: int = 1) -> nn.Conv2d:
    """A gain well below 1 on each residual branch keeps the activations near 1 at any depth."""
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2)
    nn.init.normal_(layer.weight, std=gain / (inputs * size * size) ** 0.5)
    return layer


class Residual(nn.Module):
    def __init__(self, branch: nn.Module, skip: nn.Module | None = None) -> None:
        super().__init__()
        self.branch = branch
        self.skip = skip or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.branch(x).add_(self.skip(x)), inplace=True)


def head_conv(inputs: int, outputs: int) -> nn.Conv2d:
    """With so few outputs, weights of both signs could leave a head nothing but zeros."""
    layer = conv(inputs, outputs, 1, 0.2)
    layer.weight.data.abs_()
    return layer


class Tower(nn.Module):
    """AlphaGo Zero's shape."""

    def __init__(self, filters: int = 256, blocks: int = 40) -> None:
        super().__init__()
        relu = nn.ReLU(inplace=True)
        self.trunk = nn.Sequential(conv(18, filters, 3), relu)
        for _ in range(blocks):
            branch = nn.Sequential(conv(filters, filters, 3), relu, conv(filters, filters, 3, 0.15))
            self.trunk.append(Residual(branch))
        points = BOARD * BOARD
        self.policy = nn.Sequential(
            head_conv(filters, 2), relu, nn.Flatten(), nn.Linear(2 * points, points + 1)
        )
        self.value = nn.Sequential(
            head_conv(filters, 1), relu, nn.Flatten(), nn.Linear(points, 256)
        )
        self.value.extend(nn.Sequential(relu, nn.Linear(256, 1), nn.Tanh()))

    def forward(self, planes: Tensor) -> tuple[Tensor, ...]:
        x = self.trunk(planes)
        return self.policy(x), self.value(x)


class ResNet50(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        relu = nn.ReLU(inplace=True)
        self.layers = nn.Sequential(conv(3, 64, 7, stride=2), relu, nn.MaxPool2d(3, 2, 1))
        inputs = 64
        for width, count in (64, 3), (128, 4), (256, 6), (512, 3):
            for index in range(count):
                stride = 2 if index == 0 and width > 64 else 1
                branch = nn.Sequential(conv(inputs, width, 1), relu)
                branch.extend(nn.Sequential(conv(width, width, 3, stride=stride), relu))
                branch.append(conv(width, 4 * width, 1, 0.3))
                skip = conv(inputs, 4 * width, 1, stride=stride) if index == 0 else None
                self.layers.append(Residual(branch, skip))
                inputs = 4 * width
        self.layers.extend(
            nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 1000))
        )

    def forward(self, planes: Tensor) -> tuple[Tensor, ...]:
        return (self.layers(planes),)


class SmallBoard(nn.Module):
    """10 blocks of 128 filters on 8x8, with AlphaGo Zero's heads. `legal` masks the policy.

    An inverted block widens to 512 channels, convolves each by itself, and narrows again.
    """

    def __init__(self, act: Callable[[], nn.Module], inverted: bool = False) -> None:
        super().__init__()
        self.stem = nn.Sequential(conv(18, 128, 3), act())
        self.after = nn.Identity() if inverted else act()
        self.blocks = nn.ModuleList()
        for _ in range(10):
            if inverted:
                depthwise = nn.Conv2d(512, 512, 3, padding=1, groups=512)
                nn.init.normal_(depthwise.weight, std=1.4 / 3)
                layers = [conv(128, 512, 1), act(), depthwise, act(), conv(512, 128, 1, 0.15)]
            else:
                layers = [conv(128, 128, 3), act(), conv(128, 128, 3, 0.15)]
            self.blocks.append(nn.Sequential(*layers))
        self.policy = nn.Sequential(head_conv(128, 2), act(), nn.Flatten(), nn.Linear(128, 65))
        self.value = nn.Sequential(head_conv(128, 1), act(), nn.Flatten(), nn.Linear(64, 256))
        self.value.extend(nn.Sequential(act(), nn.Linear(256, 1), nn.Tanh()))

    def forward(self, planes: Tensor, legal: Tensor | None = None) -> tuple[Tensor, ...]:
        x = self.stem(planes)
        for block in self.blocks:
            x = self.after(x + block(x))
        logits = self.policy(x)
        if legal is not None:
            logits = logits.masked_fill(legal == 0, -torch.inf)
        return logits.softmax(1), self.value(x)


@dataclass(frozen=True)
class Network:
    make: Callable[[], nn.Module]
    inputs: dict[str, tuple[int, ...]]
    outputs: tuple[str, ...]
    save: Callable[["Network", nn.Module, Path], None]

    def build(self) -> nn.Module:
        torch.manual_seed(1)
        return self.make().eval().requires_grad_(False)

    def sample(self, batch: int) -> list[Tensor]:
        """Random stones. Plane 0 is full, because KataGo takes it for the board."""
        torch.manual_seed(2)
        values = [(torch.rand(batch, *shape) < 0.2).float() for shape in self.inputs.values()]
        values[0][:, 0] = 1
        return values


def save_onnx(network: Network, model: nn.Module, path: Path) -> None:
    torch.onnx.export(
        model,
        tuple(network.sample(1)),
        str(path),
        input_names=list(network.inputs),
        output_names=list(network.outputs),
        dynamic_axes={name: {0: "batch"} for name in (*network.inputs, *network.outputs)},
        opset_version=17,
        dynamo=False,
    )
