"""Checks the cost model against `pantile tune`, on layers of seeded random shapes.

The times are those that tune takes afresh once its search has ended.
"""

import argparse
import json
import math
import random
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bench.paths import PANTILE
from bench.report import format_ms, format_table

TARGET = 1.05
# Smaller layers hardly count in a network, and larger ones only take longer to search.
FEWEST_PRODUCTS, MOST_PRODUCTS = 3e5, 3e8
MOST_ELEMENTS = 2e6


@dataclass(frozen=True)
class Layer:
    # Channels are last, as they are between the layers of a network.
    shape: tuple[int, ...]
    call: str
    products: float

    @property
    def source(self) -> str:
        last = len(self.shape) - 1
        body = f"layer: {self.call} |> relu"
        if self.call.startswith("conv"):
            inward, outward = [0, last, *range(1, last)], [0, *range(2, last + 1), 1]
            body = f"permute({inward}) |> {body} |> permute({outward})"
        return f"model m(x: f32{list(self.shape)}) {{ x |> {body} }}\n"


def draw_size(choices: random.Random, least: int, most: int, multiple: int = 1) -> int:
    """Each doubling is as likely as the next. Two in three sizes are a `multiple`."""
    size = least * (most / least) ** choices.random()
    step = choices.choice([1, multiple, multiple])
    return max(round(size / step), 1) * step


def draw_conv(choices: random.Random, kind: str) -> Layer:
    inputs, outputs = (draw_size(choices, 16, 768, 16) for _ in range(2))
    rows = draw_size(choices, 7, 224)
    columns = choices.choice([rows, rows, draw_size(choices, 7, 224)])
    batch = choices.choice([1, 1, 1, 1, 2, 8])
    taps, stride, dilation, groups = 3, 1, 1, 1
    match kind:
        case "pointwise":
            taps = 1
        case "strided":
            taps, stride = choices.choice([1, 3, 3, 5]), 2
        case "large":
            taps, dilation = choices.choice([(5, 1), (7, 1), (3, 2)])
        case "stem":
            inputs, taps, stride = choices.choice([1, 3, 3]), choices.choice([3, 5, 7]), 2
        case "depthwise":
            groups = outputs = inputs
            taps, stride = choices.choice([3, 3, 5, 7]), choices.choice([1, 1, 2])
        case "grouped":
            groups = choices.choice([2, 4, 8, 32])
            inputs = outputs = groups * choices.choice([4, 8, 16, 24, 32])
    window = f"{taps}, stride={stride}, padding={taps // 2 * dilation}, dilation={dilation}"
    products = batch * rows * columns / stride**2 * outputs * inputs / groups * taps**2
    call = f"conv2d({outputs}, {window}, groups={groups})"
    return Layer((batch, rows, columns, inputs), call, products)


def draw_audio(choices: random.Random, _: str) -> Layer:
    inputs, outputs = (draw_size(choices, 16, 512, 16) for _ in range(2))
    length, taps = draw_size(choices, 50, 4000), choices.choice([3, 5, 9])
    call = f"conv1d({outputs}, {taps}, padding={taps // 2})"
    return Layer((1, length, inputs), call, length * inputs * outputs * taps)


def draw_product(choices: random.Random, kind: str) -> Layer:
    inputs, outputs = (draw_size(choices, 32, 4096, 64) for _ in range(2))
    rows = draw_size(choices, 1, 16) if kind == "thin" else draw_size(choices, 17, 1024, 16)
    return Layer((rows, inputs), f"linear({outputs})", rows * inputs * outputs)


# They take turns. The commonest kinds stand twice.
KINDS: list[tuple[str, Callable[[random.Random, str], Layer]]] = [
    ("3x3", draw_conv),
    ("pointwise", draw_conv),
    ("product", draw_product),
    ("depthwise", draw_conv),
    ("strided", draw_conv),
    ("thin", draw_product),
    ("3x3", draw_conv),
    ("grouped", draw_conv),
    ("large", draw_conv),
    ("product", draw_product),
    ("stem", draw_conv),
    ("audio", draw_audio),
]


def draw_layer(seed: int) -> Layer:
    choices, (kind, draw) = random.Random(seed), KINDS[seed % len(KINDS)]
    while True:
        layer = draw(choices, kind)
        is_small = math.prod(layer.shape) <= MOST_ELEMENTS
        if is_small and FEWEST_PRODUCTS <= layer.products <= MOST_PRODUCTS:
            return layer


def tune(layer: Layer, *options: str) -> Any:
    with TemporaryDirectory() as folder:
        source = Path(folder) / "layer.pnt"
        source.write_text(layer.source)
        return json.loads(subprocess.check_output([PANTILE, "tune", source, "--json", *options]))


def main(words: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="./dev bench schedules", description=__doc__)
    parser.add_argument("--layers", type=int, default=36, metavar="N", help="default: 36")
    parser.add_argument("--seed", type=int, default=0, help="that of the first layer; default: 0")
    parser.add_argument("--seconds", default="60", help="the most for a layer; default: 60")
    parser.add_argument("--threads", default="1", metavar="N", help="default: 1")
    parser.add_argument("--cpu", default="native", help="what to compile for")
    arguments = parser.parse_args(words)
    if arguments.layers < 1:
        parser.error("--layers must be at least 1")

    options = "--seconds", arguments.seconds, "--threads", arguments.threads, "--cpu", arguments.cpu
    lines, ratios = [], []
    for seed in range(arguments.seed, arguments.seed + arguments.layers):
        layer = draw_layer(seed)
        found = tune(layer, *options)
        # The copy that puts the result in order is no part of the layer, unless it changes.
        before = found["gains"][0]["before_ms"] if found["gains"] else found["before_ms"]
        after = before - (found["before_ms"] - found["after_ms"])
        ratios.append(before / after)
        times = format_ms(before / 1e3), format_ms(after / 1e3)
        plans = [gain[key] for gain in found["gains"] for key in ("plan_before", "plan_after")]
        trials = f"{found['trials']}{'' if found['complete'] else '+'}"
        name = f"{seed}: {list(layer.shape)} {layer.call}"
        lines.append([name, trials, *times, f"{ratios[-1]:.3f}", *(plans or ["", ""])])
        print(*lines[-1], sep=" | ", file=sys.stderr)
    headers = ["layer", "trials", "model's ms", "best ms", "ratio", "model's plan", "best plan"]
    mean = statistics.geometric_mean(ratios)
    print(format_table(headers, lines), "\nA + marks a search that ran out of time.", sep="\n")
    verdict = "met" if mean <= TARGET else "MISSED"
    print(f"The model's choice over the best found: {mean:.3f}, at most {TARGET} {verdict}")
    return 0
