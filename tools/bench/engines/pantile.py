"""A library that pantile compiled, called through ctypes."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from bench.accuracy import Array
from bench.engines import Job, Runner, decoding, training
from bench.library import Model
from bench.paths import PANTILE

VERSION = subprocess.run([PANTILE, "--version"], capture_output=True, text=True).stdout.strip()


class Decoder:
    def __init__(self, model: Model) -> None:
        self.model = model

    def reset(self) -> None:
        self.model.reset()

    def feed(self, tokens: Array) -> Array:
        return self.model.run(tokens)[0]


@contextmanager
def load(job: Job) -> Iterator[list[Runner]]:
    if job.row.trains:
        yield training.load_pantile(job)
        return
    with Model(job.directory, job.threads) as model:
        if job.row.text:
            yield [decoding.make_runner(Decoder(model), job)]
            return
        inputs = job.assets.inputs()
        sizes = model.find_sizes(inputs)
        outputs = model.allocate_outputs(sizes)
        call = model.bind([*inputs, *outputs], sizes)

        def compute() -> list[Array]:
            model.check(call())
            return outputs

        yield [Runner(call, compute)]
