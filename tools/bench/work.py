"""Counts what one run of a row must do, whoever runs it."""

import functools
import json
import subprocess
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from bench.assets import Assets
from bench.library import read_manifest
from bench.paths import PANTILE
from bench.rows import Row


@dataclass(frozen=True)
class Work:
    # With every product and convolution computed directly.
    flops: float
    # The weights, the inputs and the outputs, each once.
    traffic: float


@functools.cache
def analyze(*arguments: str | Path) -> Any:
    # Given a machine, it does not measure this one.
    machine = "--peak", "1", "--bandwidth", "1"
    return json.loads(subprocess.check_output([PANTILE, "analyze", *arguments, *machine, "--json"]))


def count_work(row: Row, assets: Assets, library: Path) -> Work:
    """Counts for an f32 row, whose compiled `library` gives its inputs their names."""
    inputs = assets.inputs()
    if row.text:
        inputs = [inputs[0][: row.text.length]]
    pairs = pairwise(("", *row.build.options))
    options = [word for before, word in pairs if "--shape" not in (before, word)]
    for port, array in zip(read_manifest(library)["inputs"], inputs, strict=True):
        if array.ndim:
            options += "--shape", f"{port['name']}={'x'.join(map(str, array.shape))}"
    report = analyze(row.build.source or assets.onnx, *options)
    if row.text and row.text.steps:
        report = report["decode"]
    outputs = [] if row.text else assets.reference()
    elements = report["total"]["parameters"] + sum(array.size for array in (*inputs, *outputs))
    return Work(report["fused"]["flops"], row.traffic or 4 * elements)
