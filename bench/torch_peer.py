"""One PyTorch measurement of compare_torch.py, in a process of its own.

    torch_peer.py NETWORK BATCH eager|compiled SECONDS

Prints "ready" when its work on the host is done, and waits for a line before it uses the GPU in
earnest: cuDNN and Triton pick their kernels by timing them, so they need the GPU to themselves.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from torch_katago import KataGo, save_katago
from torch_nets import BOARD, Network, ResNet50, SmallBoard, Tower, save_onnx

IN_FLIGHT = 4


def small_board(act: type[nn.Module], masked: bool = False, inverted: bool = False) -> Network:
    inputs: dict[str, tuple[int, ...]] = {"planes": (18, 8, 8)}
    if masked:
        inputs["legal"] = (65,)
    return Network(partial(SmallBoard, act, inverted), inputs, ("policy", "value"), save_onnx)


NETWORKS = {
    "256x40": Network(Tower, {"planes": (18, BOARD, BOARD)}, ("policy", "value"), save_onnx),
    "b18c384nbt": Network(
        KataGo,
        {"planes": (22, BOARD, BOARD), "globals": (19,)},
        ("policy", "value", "score", "ownership"),
        save_katago,
    ),
    "resnet50": Network(ResNet50, {"planes": (3, 224, 224)}, ("logits",), save_onnx),
    "relu": small_board(nn.ReLU),
    "relu-masked": small_board(nn.ReLU, masked=True),
    "gelu-masked": small_board(nn.GELU, masked=True),
    "leaky-masked": small_board(nn.LeakyReLU, masked=True),
    "hardswish-masked": small_board(nn.Hardswish, masked=True),
    "inverted": small_board(nn.ReLU6, inverted=True),
}


def wait_for_turn() -> None:
    print("ready", flush=True)
    sys.stdin.readline()


def compile_then_wait(graph: Any, examples: Any) -> Any:
    with torch._inductor.config.patch(freezing=True):
        compiled = torch._dynamo.lookup_backend("inductor")(graph, examples)
    wait_for_turn()
    return compiled


class Lane:
    """A stream, and one batch captured as a CUDA graph."""

    def __init__(self, model: Callable[..., Any], inputs: Sequence[Tensor]) -> None:
        self.stream, self.graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        with torch.cuda.stream(self.stream):
            model(*inputs)
        self.stream.synchronize()
        with torch.cuda.graph(self.graph, stream=self.stream):
            self.outputs = model(*inputs)

    def start(self) -> None:
        with torch.cuda.stream(self.stream):
            self.graph.replay()


def seconds_for_each(lanes: Sequence[Lane], seconds: float) -> float:
    """The median time of a round in which every lane ends one batch, over their count."""
    for lane in lanes:
        lane.start()
    times = [time.perf_counter()]
    while times[-1] - times[0] < seconds or len(times) < 5:
        for lane in lanes:
            lane.stream.synchronize()
            lane.start()
        times.append(time.perf_counter())
    torch.cuda.synchronize()
    return statistics.median(b - a for a, b in pairwise(times[1:])) / len(lanes)


def measure(network: Network, batch: int, compiled: bool, seconds: float) -> dict[str, Any]:
    torch.backends.cudnn.benchmark = True
    model: Any = network.build().cuda().half()
    model = model.to(memory_format=torch.channels_last)
    inputs = [tensor.cuda().half() for tensor in network.sample(batch)]
    inputs[0] = inputs[0].contiguous(memory_format=torch.channels_last)
    if compiled:
        model = torch.compile(model, backend=compile_then_wait, fullgraph=True, dynamic=False)
    else:
        wait_for_turn()
    with torch.no_grad():
        model(*inputs)
        torch.cuda.synchronize()
        lanes = [Lane(model, inputs) for _ in range(IN_FLIGHT)]
    alone = batch / seconds_for_each(lanes[:1], seconds)
    together = batch / seconds_for_each(lanes, seconds)
    if not all(output.isfinite().all() for output in lanes[0].outputs):
        sys.exit("the outputs are not finite")
    version = f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}"
    return {"alone": alone, "best": max(alone, together), "version": version}


if __name__ == "__main__":
    name, batch, mode, seconds = sys.argv[1:]
    print(json.dumps(measure(NETWORKS[name], int(batch), mode == "compiled", float(seconds))))
