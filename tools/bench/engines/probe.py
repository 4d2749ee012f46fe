"""Builds the small C libraries that some engines call."""

import ctypes
import subprocess
from pathlib import Path

from bench.engines import Job

COMPILER = "gcc " + subprocess.check_output(["gcc", "-dumpfullversion"], text=True).strip()


def build(job: Job, name: str, *options: str) -> ctypes.CDLL:
    source, library = Path(__file__).with_name(f"{name}.c"), job.directory / f"{name}.so"
    command = ["gcc", "-O2", f"-march={job.cpu}", "-fPIC", "-shared"]
    subprocess.run([*command, source, "-o", library, *options], check=True)
    return ctypes.CDLL(str(library))
