"""PyTorch through `torch.compile`, with the weights frozen so that they are packed once."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import torch

from bench import twins
from bench.engines import Job, Runner, pytorch, training

VERSION = pytorch.VERSION


@contextmanager
def load(job: Job) -> Iterator[Iterable[Runner]]:
    torch.set_num_threads(job.threads)
    torch.compiler.reset()
    if job.row.trains:
        yield training.load_pytorch(job, compiled=True)
        return
    twin = twins.build(job.assets.twin)
    compiled = torch.compile(twin.module, options={"freezing": True, "cpp_wrapper": True})
    with torch.no_grad():
        yield [pytorch.make_runner(partial(compiled, *twin.inputs))]
