"""A library that pantile compiled, called through ctypes."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from bench.accuracy import Array
from bench.engines import Job, Runner
from bench.library import Model
from bench.paths import PANTILE

VERSION = subprocess.run([PANTILE, "--version"], capture_output=True, text=True).stdout.strip()


@contextmanager
def load(job: Job) -> Iterator[list[Runner]]:
    with Model(job.directory, job.threads) as model:
        inputs = job.assets.inputs()
        sizes = model.find_sizes(inputs)
        outputs = model.allocate_outputs(sizes)
        call = model.bind([*inputs, *outputs], sizes)

        def compute() -> list[Array]:
            model.check(call())
            return outputs

        yield [Runner(call, compute)]
