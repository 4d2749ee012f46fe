"""Draws the README's chart of speed from the f32 table of the manual's page on performance."""

import argparse
import itertools
import re
from dataclasses import dataclass
from html import escape
from pathlib import Path

WIDTH, LEFT, RIGHT, TOP, ROW, BAR = 760, 270, 60, 74, 26, 10
# A bar beyond this is cut short, so that the others can be told apart.
LONGEST = 3
SERIES = {"one thread": "#0072b2", "two threads": "#e69f00"}


@dataclass(frozen=True)
class Row:
    name: str
    ratios: tuple[float, ...]


def read_rows(page: str) -> list[Row]:
    """Reads the column `Ratio` of the first table below the heading `f32`."""
    lines = page.partition("\n## f32\n")[2].splitlines()
    table = itertools.takewhile(
        lambda line: line.startswith("|"),
        itertools.dropwhile(lambda line: not line.startswith("|"), lines),
    )
    header, _, *rows = ([cell.strip(" *") for cell in line.split("|")[1:-1]] for line in table)
    column = header.index("Ratio")
    return [Row(row[0], tuple(map(float, re.findall(r"\d+\.\d+", row[column])))) for row in rows]


def place(ratio: float) -> float:
    return LEFT + (WIDTH - LEFT - RIGHT) * min(ratio, LONGEST) / LONGEST


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def rectangle(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height}" fill="{colour}"/>'


def draw(rows: list[Row]) -> str:
    bottom = TOP + ROW * len(rows)
    title = "Times as fast as the fastest other engine, in f32"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 30}" '
        'font-family="sans-serif" font-size="13" fill="#1f2328">',
        f"<title>{title}</title>",
        rectangle(0, 0, WIDTH, bottom + 30, "#fff"),
        text(LEFT, 26, title, 'font-size="15" font-weight="bold"'),
    ]
    for number, (name, colour) in enumerate(SERIES.items()):
        x = LEFT + 120 * number
        parts += rectangle(x, 42, BAR, BAR, colour), text(x + 16, 52, name)
    for tick in range(1, LONGEST + 1):
        colour = "#1f2328" if tick == 1 else "#d8dee4"
        parts.append(rectangle(place(tick), TOP - 6, 1, bottom - TOP + 6, colour))
        parts.append(text(place(tick), bottom + 18, f"{tick}x", 'text-anchor="middle"'))
    for number, row in enumerate(rows):
        y = TOP + ROW * number
        weight = "bold" if row.name.startswith("Geometric mean") else "normal"
        parts.append(text(LEFT - 10, y + 15, row.name, f'text-anchor="end" font-weight="{weight}"'))
        for ratio, colour in zip(row.ratios, SERIES.values(), strict=True):
            parts.append(rectangle(LEFT, y, place(ratio) - LEFT, BAR, colour))
            if ratio > LONGEST:
                parts.append(rectangle(place(ratio) - 14, y, 4, BAR, "#fff"))
            parts.append(text(place(ratio) + 6, y + 9, f"{ratio:.2f}", 'font-size="10"'))
            y += BAR + 1
    return "\n".join([*parts, "</svg>", ""])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path, help="docs/performance.md")
    print(draw(read_rows(parser.parse_args().page.read_text())), end="")
