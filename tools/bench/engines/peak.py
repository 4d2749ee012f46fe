"""The machine's limit: as many multiply-adds as the row has, on values held in registers."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from bench.engines import Job, Runner, probe

VERSION = probe.COMPILER


@contextmanager
def load(job: Job) -> Iterator[list[Runner]]:
    # GCC's tuning for some CPUs splits chains of multiply-adds into two instructions each.
    library = probe.build(job, "peak", "-fopenmp", "-mtune=generic", "--param=avoid-fma-max-bits=0")
    yield [
        Runner(partial(library.multiplyAndAdd, ctypes.c_int64(job.row.flops), job.threads), None)
    ]
