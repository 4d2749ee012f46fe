"""The machine's limit: reading as many bytes as the row must, from huge pages."""

import ctypes
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from bench.engines import Job, Runner, probe

VERSION = probe.COMPILER


@contextmanager
def load(job: Job) -> Iterator[list[Runner]]:
    pages = mmap.mmap(-1, job.row.traffic, mmap.MAP_PRIVATE)
    pages.madvise(mmap.MADV_HUGEPAGE)
    data = np.frombuffer(pages, np.uint8)
    # Pages that were never written are all the same page, which stays in the cache.
    data.fill(1)
    read = partial(probe.build(job, "memory", "-fopenmp").readAll, data.ctypes)
    size = ctypes.c_int64(data.size)
    yield [Runner(partial(read, size, streams, job.threads), None) for streams in (1, 2, 4, 8)]
