#!/usr/bin/env python3
"""Draws docs/performance.svg from the speed columns of the tables in docs/performance.md."""

import math
import re
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
ROW = re.compile(r"^\| `(\w+)` \| [a-z]+ \| ([\d.]+) \|", re.MULTILINE)
EVEN, PER_DOUBLING, ROW_HEIGHT = 230, 100, 20


def place(speed: float) -> float:
    return EVEN + PER_DOUBLING * math.log2(speed)


def main() -> None:
    rows = sorted(((float(speed), name) for name, speed in ROW.findall((DOCS / "performance.md").read_text())), reverse=True)
    height = ROW_HEIGHT * (len(rows) + 2)
    parts = [f'<rect width="680" height="{height}" fill="white"/>']
    for speed in (1, 2, 4, 8, 16):
        parts.append(f'<path d="M{place(speed):.0f} 24V{height - 10}" stroke="#ccc"/>')
        parts.append(f'<text x="{place(speed):.0f}" y="16" text-anchor="middle">{speed}x ispc</text>')
    for index, (speed, name) in enumerate(rows):
        y, (left, right) = ROW_HEIGHT * (index + 1) + 8, sorted((EVEN, place(speed)))
        colour = "#2a6fb0" if speed >= 1 else "#c8452d"
        parts.append(f'<text x="10" y="{y + 11}">{name}</text>')
        parts.append(f'<rect x="{left:.0f}" y="{y}" width="{max(right - left, 1):.0f}" height="14" fill="{colour}"/>')
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="680" height="{height}" font-family="sans-serif" font-size="12">'
    (DOCS / "performance.svg").write_text("\n".join([head, *parts, "</svg>\n"]))


if __name__ == "__main__":
    main()
