"""KataGo's b18c384nbt shape in PyTorch, and as a KataGo file of version 15."""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from torch_nets import Network, conv

Tokens = Iterator[str | int | float | Tensor]
MISH = ("act", "ACTIVATION_MISH")


def bare_conv(inputs: int, outputs: int, size: int, gain: float = 1.4) -> nn.Conv2d:
    layer = conv(inputs, outputs, size, gain)
    layer.bias = None
    return layer


def conv_tokens(layer: nn.Conv2d) -> Tokens:
    yield from ("conv", *layer.kernel_size, layer.in_channels, layer.out_channels, 1, 1)
    yield layer.weight.permute(2, 3, 1, 0)


def norm_tokens(scale: Tensor, bias: Tensor) -> Tokens:
    yield from ("norm", len(bias), 1e-5, 1, 1, torch.zeros_like(bias), torch.ones_like(bias))
    yield from (scale, bias, *MISH)


def folded_tokens(layer: nn.Conv2d) -> Tokens:
    """The norm that holds a convolution's bias."""
    assert layer.bias is not None
    return norm_tokens(torch.ones_like(layer.bias), layer.bias)


def dense_tokens(layer: nn.Linear) -> Tokens:
    yield from ("mat", layer.in_features, layer.out_features, layer.weight.T)
    if layer.bias is not None:
        yield from ("bias", layer.out_features, layer.bias)


def activate(x: Tensor, mask: Tensor) -> Tensor:
    return functional.mish(x).mul_(mask)


def pool(x: Tensor, mask: Tensor, with_maximum: bool = True) -> Tensor:
    points = mask.sum((2, 3), dtype=torch.float32)
    mean, k = x.sum((2, 3), dtype=torch.float32) / points, (points.sqrt() - 14) / 10
    third = (x + (mask - 1)).amax((2, 3)) if with_maximum else mean * (k * k - 0.1)
    return torch.cat((mean, mean * k, third), 1).to(x.dtype)


class Norm(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(channels)
        nn.init.uniform_(self.norm.weight, 0.7, 1.3)
        nn.init.normal_(self.norm.bias, std=0.2)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        return activate(self.norm(x), mask)

    def tokens(self) -> Tokens:
        return norm_tokens(self.norm.weight, self.norm.bias)


class Pooled(nn.Module):
    """A convolution, shifted by what a second one pools."""

    def __init__(self, inputs: int, outputs: int, pooled: int, size: int) -> None:
        super().__init__()
        self.main, self.side = conv(inputs, outputs, size), conv(inputs, pooled, size)
        self.shift = nn.Linear(3 * pooled, outputs, bias=False)

    def forward(self, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        summary = pool(activate(self.side(x), mask), mask)
        return activate(self.main(x).add_(self.shift(summary)[:, :, None, None]), mask), summary

    def tokens(self) -> Tokens:
        yield from (*conv_tokens(self.main), *conv_tokens(self.side), *folded_tokens(self.side))
        yield from (*dense_tokens(self.shift), *folded_tokens(self.main))


class Block(nn.Module):
    def __init__(self, channels: int, pooled: int) -> None:
        super().__init__()
        inner = channels - pooled
        self.norm = Norm(channels)
        self.first = Pooled(channels, inner, pooled, 3) if pooled else conv(channels, inner, 3)
        self.second = bare_conv(inner, channels, 3, 0.6)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        y = self.norm(x, mask)
        pools = isinstance(self.first, Pooled)
        y = self.first(y, mask)[0] if pools else activate(self.first(y), mask)
        return torch.add(self.second(y), x)

    def tokens(self) -> Tokens:
        if isinstance(self.first, Pooled):
            yield from ("gpool_block", "block", *self.norm.tokens(), *self.first.tokens())
        else:
            yield from ("ordinary_block", "block", *self.norm.tokens())
            yield from (*conv_tokens(self.first), *folded_tokens(self.first))
        yield from conv_tokens(self.second)


class Nested(nn.Module):
    def __init__(self, pooled: int) -> None:
        super().__init__()
        self.before, self.down = Norm(384), bare_conv(384, 192, 1)
        self.first, self.second = Block(192, pooled), Block(192, 0)
        self.after, self.up = Norm(192), bare_conv(192, 384, 1, 0.3)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        y = self.second(self.first(self.down(self.before(x, mask)), mask), mask)
        return torch.add(self.up(self.after(y, mask)), x)

    def tokens(self) -> Tokens:
        yield from ("nested_bottleneck_block", "block", 2, *self.before.tokens())
        yield from (*conv_tokens(self.down), *self.first.tokens(), *self.second.tokens())
        yield from (*self.after.tokens(), *conv_tokens(self.up))


class KataGo(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem, self.shift = bare_conv(22, 384, 3), nn.Linear(19, 384, bias=False)
        self.blocks = [Nested(64 if i in (3, 6, 9, 12, 15) else 0) for i in range(1, 19)]
        self.registered = nn.ModuleList(self.blocks)
        self.tip = Norm(384)
        self.policy, self.moves = Pooled(384, 48, 48, 1), bare_conv(48, 2, 1)
        self.pass1, self.pass2 = nn.Linear(144, 48), nn.Linear(48, 2, bias=False)
        self.planes, self.hidden = conv(384, 96, 1), nn.Linear(288, 128)
        self.value, self.score = nn.Linear(128, 3), nn.Linear(128, 6)
        self.owner = bare_conv(96, 1, 1)

    def forward(self, planes: Tensor, vector: Tensor) -> tuple[Tensor, ...]:
        mask = planes[:, :1].contiguous()
        x = self.stem(planes) + self.shift(vector)[:, :, None, None]
        for block in self.blocks:
            x = block(x, mask)
        x = self.tip(x, mask)
        p, summary = self.policy(x, mask)
        passing = self.pass2(functional.mish(self.pass1(summary)))
        policy = torch.cat((self.moves(p).flatten(2), passing[:, :, None]), 2)
        v = activate(self.planes(x), mask)
        hidden = functional.mish(self.hidden(pool(v, mask, with_maximum=False)))
        return policy, self.value(hidden), self.score(hidden), self.owner(v)

    def tokens(self) -> Tokens:
        yield from ("b18c384nbt", 15, 22, 19, *[20] * 7, *[0] * 8)
        yield from ("trunk", len(self.blocks), 384, 192, 128, 64, 64, *[0] * 6)
        yield from (*conv_tokens(self.stem), *dense_tokens(self.shift))
        for block in self.blocks:
            yield from block.tokens()
        yield from (*self.tip.tokens(), "policy", *self.policy.tokens(), *conv_tokens(self.moves))
        yield from (*dense_tokens(self.pass1), *MISH, *dense_tokens(self.pass2))
        yield from ("value", *conv_tokens(self.planes), *folded_tokens(self.planes))
        yield from (*dense_tokens(self.hidden), *MISH, *dense_tokens(self.value))
        yield from (*dense_tokens(self.score), *conv_tokens(self.owner))


def save_katago(network: Network, model: nn.Module, path: Path) -> None:
    assert isinstance(model, KataGo)
    with path.open("wb") as file:
        for token in model.tokens():
            if isinstance(token, Tensor):
                file.write(b"@BIN@" + token.numpy().astype("<f4").tobytes() + b"\n")
            else:
                file.write(f"{token}\n".encode())
