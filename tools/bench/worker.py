"""Runs one engine in a process of its own, which is stopped whenever it is not being asked.

Idle thread pools spin, some for a long time, and would take a core from the engine being timed.
"""

import ctypes
import math
import multiprocessing
import os
import re
import signal
import statistics
import time
import timeit
import traceback
from contextlib import ExitStack
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from bench.accuracy import relative_error
from bench.engines import Job, Runner, import_engine
from bench.twins import LOGITS_STRIDE

# A round warms up for at least one call, and then takes the median of at least three samples.
WARM_UP_SECONDS = 0.02
ROUND_SECONDS = 0.1
# A call this long has warmed every cache in its first hundredths, and is a round by itself.
LONG_CALL_SECONDS = 0.25
# Quick calls are timed in batches of this length, beside which reading the clock costs nothing.
SAMPLE_SECONDS = 0.001
PR_SET_PDEATHSIG = 1


class EngineError(Exception):
    """An engine failed, crashed or gave a wrong result."""


@dataclass(frozen=True)
class Loaded:
    version: str
    # The error against the float64 reference, as a share of its largest value.
    error: float
    # From the start of loading to the end of the first run.
    startup_seconds: float
    # The most memory that the process has held by then, and what it held before loading.
    peak_bytes: int
    idle_bytes: int


def read_memory(field: str) -> int:
    match = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert match
    return int(match[1]) * 1024


def read_into_page_cache(path: Path) -> None:
    chunk = bytearray(1 << 20)
    with path.open("rb", buffering=0) as file:
        while file.readinto(chunk):
            pass


def time_round(runner: Runner) -> float:
    """Returns the seconds that one call takes."""
    timer = timeit.Timer(runner.call)
    if runner.restart:
        runner.restart()
        return statistics.median(timer.repeat(runner.steps, 1))
    warm_up = [timer.timeit(1)]
    if warm_up[0] >= LONG_CALL_SECONDS:
        return warm_up[0]
    deadline = time.perf_counter() + WARM_UP_SECONDS - warm_up[0]
    while time.perf_counter() < deadline:
        warm_up.append(timer.timeit(1))
    estimate = statistics.median(warm_up)
    batch = math.ceil(SAMPLE_SECONDS / estimate)
    samples = max(3, round(ROUND_SECONDS / (batch * estimate)))
    return statistics.median(timer.repeat(samples, batch)) / batch


def measure_error(runner: Runner, job: Job) -> float:
    if runner.compute is None:
        return 0.0
    reference = job.assets.reference()
    if job.row.text:
        reference = [reference[0][job.row.text.length // LOGITS_STRIDE - 1]]
    pairs = zip(runner.compute(), reference, strict=True)
    return max(relative_error(actual, expected) for actual, expected in pairs)


class Server:
    """The side of a `Worker` that lives in its process."""

    def __init__(self, engine: str) -> None:
        self.engine = engine
        self.resources = ExitStack()
        self.runner: Runner | None = None

    def prepare(self, job: Job) -> list[Path]:
        engine = import_engine(self.engine)
        return list(engine.prepare(job)) if hasattr(engine, "prepare") else []

    def load(self, job: Job) -> Loaded:
        # Start-up counts neither the disk, for any engine, nor the reading of the inputs.
        for path in self.prepare(job)[:1]:
            for file in path.parent.glob(f"{path.stem}.*"):
                read_into_page_cache(file)
        job.assets.inputs()
        engine = import_engine(self.engine)
        idle = read_memory("VmRSS")
        start = time.perf_counter()
        runners = iter(self.resources.enter_context(engine.load(job)))
        self.runner = next(runners)
        if not self.runner.has_run:
            (self.runner.restart or self.runner.call)()
        startup = time.perf_counter() - start
        peak = read_memory("VmHWM")
        if others := list(runners):
            # No form is judged by its first run.
            for other in others:
                if not other.has_run:
                    (other.restart or other.call)()
            self.runner = min(self.runner, *others, key=time_round)
        return Loaded(engine.VERSION, measure_error(self.runner, job), startup, peak, idle)

    def time(self) -> float:
        assert self.runner
        return time_round(self.runner)

    def unload(self) -> None:
        self.runner = None
        self.resources.close()


def serve(engine: str, connection: Connection) -> None:
    # A stopped process would not notice the end of its parent.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    server = Server(engine)
    while True:
        method, arguments = connection.recv()
        try:
            connection.send(getattr(server, method)(*arguments))
        except Exception:
            connection.send(EngineError(traceback.format_exc()))


class Worker:
    """A process that runs jobs on `engine`, one after another, on the first `threads` cores."""

    def __init__(self, engine: str, threads: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, other_end = context.Pipe()
        self._process = context.Process(target=serve, args=(engine, other_end))
        self._process.start()
        other_end.close()
        assert self._process.pid
        self._pid = self._process.pid
        os.sched_setaffinity(self._pid, sorted(os.sched_getaffinity(0))[:threads])
        os.kill(self._pid, signal.SIGSTOP)

    def _ask(self, method: str, *arguments: object) -> Any:
        os.kill(self._pid, signal.SIGCONT)
        try:
            self._connection.send((method, arguments))
            answer = self._connection.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            raise EngineError(f"the process ended with {self._process.exitcode}") from None
        os.kill(self._pid, signal.SIGSTOP)
        if isinstance(answer, EngineError):
            raise answer
        return answer

    def prepare(self, job: Job) -> None:
        """Writes the files that the engine keeps for `job`."""
        self._ask("prepare", job)

    def load(self, job: Job) -> Loaded:
        """Loads `job`, and checks its outputs."""
        loaded: Loaded = self._ask("load", job)
        if loaded.error > job.row.tolerance:
            raise EngineError(f"wrong result: the error is {loaded.error:.1e} of the largest value")
        return loaded

    def time(self) -> float:
        """Times one round of the loaded job, and returns the seconds of a run."""
        return float(self._ask("time"))

    def unload(self) -> None:
        self._ask("unload")

    def close(self) -> None:
        self._process.kill()
        self._process.join()
