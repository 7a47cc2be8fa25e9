#!/usr/bin/env python3
"""Draws a Markdown page's table of the engines' speeds as one SVG bar chart.

The table's first columns are "Engine", "Network", "Its backend" and "winofuse".
"""

import argparse
import re
import sys
from html import escape
from pathlib import Path

from measuring import existing_file

OWN_COLOUR, OUR_COLOUR = "#8c959f", "#1f6feb"
WIDTH, LEFT, LONGEST_BAR = 760, 210, 420
TOP, BAR, PITCH = 72, 17, 46

Row = tuple[str, int, int]


def read_rows(page: str) -> list[Row]:
    table = re.search(r"\| Engine \| Network \| Its backend \| winofuse .*\n((?:\|.*\n)+)", page)
    rows = re.findall(r"(?m)^\| (.*?) \| (.*?) \| ([\d,]+) \| ([\d,]+) ", table[1] if table else "")
    return [
        (f"{engine}, {network}", int(own.replace(",", "")), int(ours.replace(",", "")))
        for engine, network, own, ours in rows
    ]


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f"<text x='{x:.1f}' y='{y:.1f}' {attributes}>{escape(words)}</text>"


def bar(x: float, y: float, width: float, colour: str, label: str) -> str:
    shape = f"<rect x='{x}' y='{y}' width='{width:.1f}' height='{BAR - 1}' fill='{colour}'/>"
    return f"{shape}\n{text(x + width + 6, y + BAR - 4, label)}"


def draw(rows: list[Row]) -> str:
    """Each pair of bars has its own scale, on which the engine's backend has the same length."""
    unit = LONGEST_BAR / max(1.0, *(ours / own for _, own, ours in rows))
    height = TOP + PITCH * len(rows)
    parts = [
        f"<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' "
        f"viewBox='0 0 {WIDTH} {height}' font-family='sans-serif' font-size='13' fill='#24292f'>",
        f"<rect width='{WIDTH}' height='{height}' fill='white'/>",
        text(LEFT, 24, "Nodes per second in the engine", "font-size='17' font-weight='bold'"),
        bar(LEFT, 38, BAR - 1, OWN_COLOUR, "Its CUDA backend"),
        bar(LEFT + 170, 38, BAR - 1, OUR_COLOUR, "winofuse"),
    ]
    for i, (name, own, ours) in enumerate(rows):
        y = TOP + PITCH * i
        ratio = 100 * ours // own / 100  # rounded down, so a bar claims no more than was measured
        parts.append(text(LEFT - 10, y + BAR + 4, name, "text-anchor='end'"))
        parts.append(bar(LEFT, y, unit, OWN_COLOUR, f"{own:,}"))
        parts.append(bar(LEFT, y + BAR, unit * ours / own, OUR_COLOUR, f"{ours:,} ({ratio:.2f}x)"))
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=existing_file, metavar="PAGE.md")
    parser.add_argument("--output", required=True, type=Path, metavar="FILE.svg")
    args = parser.parse_args()
    rows = read_rows(args.page.read_text(encoding="utf-8"))
    if not rows:
        sys.exit(f"plot_engines: {args.page} has no table of engines")
    args.output.write_text(draw(rows), encoding="utf-8")


if __name__ == "__main__":
    main()
