#!/usr/bin/env python3
"""Draws the ratios that `compare_lc0.py --json` wrote as one SVG bar chart."""

import argparse
import json
import math
import sys
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

COLOURS = ("#1f6feb", "#d9822b", "#2da44e", "#8250df")
MUTED = "#57606a"
LEFT, RIGHT_MARGIN, TOP, BOTTOM, HEIGHT = 52, 20, 96, 340, 400
LEAST_PLOT_WIDTH = 640
LEAST_BAR_WIDTH = 20
BATCH_GAP, NETWORK_GAP = 0.4, 1.0  # in bar widths


@dataclass
class Figures:
    peer: str = ""
    devices: dict[str, str] = field(default_factory=dict)  # the card, by device
    ratios: dict[str, dict[int, dict[str, float]]] = field(default_factory=dict)

    def add_file(self, path: Path) -> None:
        """Ratios go by network, batch and device. A later file's replace an earlier file's."""
        content = json.loads(path.read_text())
        if self.peer not in ("", content["peer"]):
            raise ValueError(f"its peer is {content['peer']}, not {self.peer}")
        self.peer = content["peer"]
        self.devices |= {name: device["name"] for name, device in content["devices"].items()}
        for row in content["rows"]:
            if row["ratios"]:
                batches = self.ratios.setdefault(row["network"], {})
                batches.setdefault(row["batch"], {}).update(row["ratios"])


def text(x: float, y: float, words: str, attributes: str = "text-anchor='middle'") -> str:
    return f"<text x='{x:.1f}' y='{y:.1f}' {attributes}>{escape(words)}</text>"


def rectangle(x: float, y: float, width: float, height: float, colour: str) -> str:
    return (
        f"<rect x='{x:.1f}' y='{y:.1f}' width='{width:.1f}' height='{height:.1f}' fill='{colour}'/>"
    )


class Chart:
    def __init__(self, figures: Figures) -> None:
        self.figures = figures
        self.colours = {name: COLOURS[i % len(COLOURS)] for i, name in enumerate(figures.devices)}
        groups = [group for batches in figures.ratios.values() for group in batches.values()]
        bars = len(groups) * (len(self.colours) + BATCH_GAP) + len(figures.ratios) * NETWORK_GAP
        self.bar_width = max(LEAST_BAR_WIDTH, LEAST_PLOT_WIDTH / bars)
        self.right = LEFT + bars * self.bar_width
        highest = max(1.0, *(ratio for group in groups for ratio in group.values()))
        self.tick = 0.5 if highest <= 3 else math.ceil(highest / 6)
        self.ticks = math.ceil(1.04 * highest / self.tick)

    def y(self, ratio: float) -> float:
        return BOTTOM - ratio / (self.tick * self.ticks) * (BOTTOM - TOP)

    def rule(self, ratio: float, attributes: str) -> str:
        return f"<path d='M{LEFT} {self.y(ratio):.1f}H{self.right:.1f}' {attributes}/>"

    def titles(self) -> list[str]:
        title = f"Speed of winofuse relative to lc0 {self.figures.peer}"
        cards = ", ".join(dict.fromkeys(self.figures.devices.values()))
        parts = [
            text(LEFT, 28, title, "font-size='17' font-weight='bold'"),
            text(LEFT, 48, f"{cards}; the dashed line is lc0", f"fill='{MUTED}'"),
        ]
        for i, (device, colour) in enumerate(self.colours.items()):
            x = LEFT + 110 * i
            parts += [rectangle(x, 63, 12, 12, colour), text(x + 18, 74, device, "")]
        return parts

    def axes(self) -> list[str]:
        parts = [text(LEFT - 8, BOTTOM + 18, "batch", f"text-anchor='end' fill='{MUTED}'")]
        for ratio in (self.tick * i for i in range(self.ticks + 1)):
            parts.append(self.rule(ratio, "stroke='#e1e4e8'"))
            parts.append(text(LEFT - 8, self.y(ratio) + 4, f"{ratio:g}x", "text-anchor='end'"))
        return parts

    def group(self, left: float, batch: int, ratios: dict[str, float]) -> list[str]:
        width = self.bar_width
        parts = [text(left + width * len(self.colours) / 2, BOTTOM + 18, str(batch))]
        for i, (device, colour) in enumerate(self.colours.items()):
            if device not in ratios:
                continue
            x, y = left + i * width, self.y(ratios[device])
            # Rounded down, so that a bar never claims more than was measured.
            label = f"{math.floor(round(ratios[device] * 10, 6)) / 10:.1f}"
            parts.append(rectangle(x + 1, y, width - 2, BOTTOM - y, colour))
            parts.append(text(x + width / 2, y - 4, label, "text-anchor='middle' font-size='11'"))
        return parts

    def bars(self) -> list[str]:
        parts = []
        x = LEFT + NETWORK_GAP / 2 * self.bar_width
        for network, batches in self.figures.ratios.items():
            start = x
            for batch, ratios in sorted(batches.items()):
                parts += self.group(x + BATCH_GAP / 2 * self.bar_width, batch, ratios)
                x += (len(self.colours) + BATCH_GAP) * self.bar_width
            bold = "text-anchor='middle' font-weight='bold'"
            parts.append(text((start + x) / 2, BOTTOM + 42, network, bold))
            x += NETWORK_GAP * self.bar_width
        return parts

    def svg(self) -> str:
        width = math.ceil(self.right + RIGHT_MARGIN)
        parts = [
            (
                f"<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{HEIGHT}' "
                f"viewBox='0 0 {width} {HEIGHT}' font-family='sans-serif' font-size='13' "
                "fill='#24292f'>"
            ),
            rectangle(0, 0, width, HEIGHT, "white"),
            *self.titles(),
            *self.axes(),
            *self.bars(),
            self.rule(1, "stroke='#24292f' stroke-dasharray='5 4'"),
            "</svg>\n",
        ]
        return "\n".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", nargs="+", type=Path, metavar="FILE.json")
    parser.add_argument("--output", required=True, type=Path, metavar="FILE.svg")
    args = parser.parse_args()

    figures = Figures()
    for path in args.figures:
        try:
            figures.add_file(path)
        except (OSError, ValueError) as error:
            sys.exit(f"plot_lc0: cannot use {path}: {error}")
        except (KeyError, TypeError):
            sys.exit(f"plot_lc0: {path} is not a file from compare_lc0.py --json")
    if not figures.ratios:
        sys.exit("plot_lc0: the figures hold no ratio")
    try:
        args.output.write_text(Chart(figures).svg(), encoding="utf-8")
    except OSError as error:
        sys.exit(f"plot_lc0: cannot write {args.output}: {error.strerror}")


if __name__ == "__main__":
    main()
