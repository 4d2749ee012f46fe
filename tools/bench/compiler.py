"""Runs `pantile compile`."""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from bench.paths import PANTILE


class CompileError(Exception):
    """The compiler failed; the message holds the command and all that it printed."""


@dataclass(frozen=True)
class Compilation:
    directory: Path
    seconds: float
    # Linux counts the caller's own peak here too, so it is right only for a small caller.
    peak_bytes: int


def compile_model(source: Path, directory: Path, *options: str | Path) -> Compilation:
    command = [str(word) for word in (PANTILE, "compile", source, "-o", directory, *options)]
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as process:
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise CompileError(f"{' '.join(command)}\nended with {process.returncode}:\n{printed}")
    return Compilation(directory, time.perf_counter() - start, usage.ru_maxrss * 1024)
