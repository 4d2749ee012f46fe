"""Measures what a call from Python adds to the run of a tiny model.

The run alone is what `pantile bench` times, in a C++ loop over buffers that are allocated once.
"""

import json
import statistics
import subprocess
import timeit
from collections.abc import Iterator

import numpy as np

import pantile
from bench.paths import EXAMPLES, PANTILE

SOURCE = EXAMPLES / "perceptron.pnt"
STATEMENTS = ("model(x)", "model.run(feeds)", "model.run(None, feeds)")
CALLS = 100_000


def time_run() -> float:
    command = [PANTILE, "bench", SOURCE, "--threads", "1", "--seconds", "0.1", "--json"]
    return float(json.loads(subprocess.check_output(list(map(str, command))))["median_ms"]) / 1e3


def report(rounds: int) -> Iterator[str]:
    model = pantile.compile(SOURCE, weights="random", threads=1)
    [port] = model.inputs
    x = np.ones([int(size) for size in port.shape or ()], port.dtype)
    names = {"model": model, "x": x, "feeds": {port.name: x}}
    run = statistics.median(time_run() for _ in range(rounds))
    yield f"{'the run alone':24}{run * 1e9:6.0f} ns"
    for statement in STATEMENTS:
        times = timeit.repeat(statement, number=CALLS, repeat=rounds, globals=names)
        call = statistics.median(times) / CALLS
        yield f"{statement:24}{call * 1e9:6.0f} ns, of which the call adds {(call - run) * 1e9:.0f}"
