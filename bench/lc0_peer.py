"""Measures lc0 with `backendbench`, in as little device time as gives steady figures.

One lc0 process sweeps an arithmetic series of batch sizes, with the same number of batches at
each. Sizes share a process where the unwanted sizes between them cost less than another start.
"""

import math
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from measuring import MeasurementError, last_words, run_program

LARGEST_BATCH = 1024
LARGEST_STEP = 256
LEAST_BATCHES = 100


@dataclass(frozen=True)
class Setting:
    """Written as a thread count, then `m` for multi_stream, then `f` or `u` for attention that is
    fused or unfused."""

    threads: int
    multi_stream: bool = False
    fused_mha: bool | None = None  # None leaves it to lc0

    @classmethod
    def parse(cls, text: str) -> "Setting":
        match = re.fullmatch(r"([1-9]\d?)(m?)([fu]?)", text)
        if not match:
            raise ValueError(text)
        return cls(int(match[1]), bool(match[2]), match[3] == "f" if match[3] else None)

    def __str__(self) -> str:
        attention = {None: "", True: "f", False: "u"}[self.fused_mha]
        return f"{self.threads}{'m' if self.multi_stream else ''}{attention}"

    def options(self) -> list[str]:
        options = ["multi_stream=true"] if self.multi_stream else []
        if self.fused_mha is not None:
            options.append(f"fused_mha={str(self.fused_mha).lower()}")
        return options


@dataclass(frozen=True)
class Peer:
    backend: str
    options: tuple[str, ...]
    settings: tuple[Setting, ...]
    small_network_settings: tuple[Setting, ...] = ()


_CUDA_SETTINGS = (Setting(2), Setting(2, multi_stream=True), Setting(4, multi_stream=True))
_MANY_THREADS = (Setting(8, multi_stream=True),)

PEERS = {
    "cuda-fp16": Peer("cuda-fp16", (), _CUDA_SETTINGS, _MANY_THREADS),
    "cuda-fp16-unfused": Peer(
        "cuda-fp16", ("res_block_fusing=false",), _CUDA_SETTINGS, _MANY_THREADS
    ),
    "opencl": Peer("opencl", ("batch_size=32",), (Setting(4),)),
}


def sweep_step(sizes: Sequence[int]) -> int:
    """The largest step that lc0 accepts and that reaches all of the ascending `sizes`."""
    common = math.gcd(*(size - sizes[0] for size in sizes))
    return next(step for step in range(LARGEST_STEP, 0, -1) if common % step == 0)


@dataclass
class Forecast:
    """What lc0 is expected to do with one network. Each run corrects it."""

    start_s: float
    rates: dict[int, float]  # positions per second at each wanted size

    def batches(self, sizes: Sequence[int], seconds: float) -> int:
        return max(LEAST_BATCHES, *(math.ceil(seconds * self.rates[size] / size) for size in sizes))

    def cost_s(self, sizes: Sequence[int], seconds: float) -> float:
        round_s = 0.0
        for size in range(sizes[0], sizes[-1] + 1, sweep_step(sizes)):
            next_wanted = next(wanted for wanted in sizes if wanted >= size)
            round_s += size / self.rates[next_wanted]
        return self.start_s + self.batches(sizes, seconds) * round_s

    def first_sweep(self, sizes: Sequence[int], seconds: float) -> list[int]:
        """The leading sizes that are cheaper in one process than in several."""
        sweep = [sizes[0]]
        for size in sizes[1:]:
            apart_s = self.cost_s(sweep, seconds) + self.cost_s([size], seconds)
            if self.cost_s([*sweep, size], seconds) > apart_s:
                break
            sweep.append(size)
        return sweep


def parse_rates(csv: str) -> dict[int, float]:
    """The "mean nps" column by batch size. lc0 repeats the heading in long tables."""
    rates: dict[int, float] = {}
    column = None
    for line in csv.splitlines():
        cells = [cell.strip() for cell in line.split(",")]
        if "mean nps" in cells:
            column = cells.index("mean nps")
        elif column is not None and len(cells) > column and cells[0].isdigit():
            rate = float(cells[column]) if re.fullmatch(r"\d+(\.\d+)?", cells[column]) else 0.0
            if rate > 0:
                rates[int(cells[0])] = rate
    return rates


@dataclass
class Lc0:
    program: Path
    peer: Peer
    seconds: float
    timeout_s: float
    version: str = "unknown version"
    runs: list[dict[str, object]] = field(default_factory=list)

    def measure(
        self, network: Path, setting: Setting, sizes: Sequence[int], forecast: Forecast
    ) -> dict[int, float]:
        """Positions per second at each of the ascending `sizes`."""
        rates: dict[int, float] = {}
        while len(rates) < len(sizes):
            sweep = forecast.first_sweep(sizes[len(rates) :], self.seconds)
            shortest_s = self._sweep(network, setting, sweep, forecast)
            # Short runs read low, which would flatter us. The forecast is corrected by now.
            if shortest_s < self.seconds / 2:
                self._sweep(network, setting, sweep, forecast)
            rates |= {size: forecast.rates[size] for size in sweep}
        return rates

    def _command(
        self, network: Path, setting: Setting, sizes: Sequence[int], batches: int
    ) -> list[str]:
        options = [*self.peer.options, *setting.options()]
        return [
            str(self.program),
            "backendbench",
            f"--weights={network}",
            f"--backend={self.peer.backend}",
            *([f"--backend-opts={','.join(options)}"] if options else []),
            f"--threads={setting.threads}",
            f"--batches={batches}",
            f"--start-batch-size={sizes[0]}",
            f"--max-batch-size={sizes[-1]}",
            f"--batch-step={sweep_step(sizes)}",
        ]

    def _sweep(
        self, network: Path, setting: Setting, sizes: Sequence[int], forecast: Forecast
    ) -> float:
        """Runs one process and puts its figures in `forecast`. Returns its shortest timing."""
        batches = forecast.batches(sizes, self.seconds)
        command = self._command(network, setting, sizes, batches)
        began = time.monotonic()
        process = run_program(command, self.timeout_s)
        wall_s = time.monotonic() - began
        self.runs.append({"command": command, "wall_s": wall_s, "stdout": process.stdout})
        if version := re.search(r"v\d+\.\d+\S*", process.stderr):
            self.version = version[0]

        # lc0 exits with 0 after most errors, so only a missing row shows them.
        rates = parse_rates(process.stdout)
        if not rates.keys() >= set(sizes):
            raise MeasurementError(f"lc0 gave no figure: {last_words(process)}")
        timed_s = {size: batches * size / rate for size, rate in rates.items()}
        forecast.start_s = max(0.0, wall_s - sum(timed_s.values()))
        forecast.rates |= {size: rates[size] for size in sizes}
        return min(timed_s[size] for size in sizes)
