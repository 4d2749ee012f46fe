"""The machine's limit: as many multiply-adds as the row has, on values held in registers."""

import ctypes
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from bench.engines import Job, Runner

VERSION = "gcc " + subprocess.check_output(["gcc", "-dumpfullversion"], text=True).strip()


@contextmanager
def load(job: Job) -> Iterator[list[Runner]]:
    source, library = Path(__file__).with_suffix(".c"), job.directory / "peak.so"
    # GCC's tuning for some CPUs splits chains of multiply-adds into two instructions each.
    options = ["-O2", f"-march={job.cpu}", "-mtune=generic", "--param=avoid-fma-max-bits=0"]
    subprocess.run(
        ["gcc", *options, "-fopenmp", "-fPIC", "-shared", source, "-o", library], check=True
    )
    probe = ctypes.CDLL(str(library)).multiplyAndAdd
    yield [Runner(partial(probe, ctypes.c_int64(job.row.flops), job.threads), None)]
