"""The engines that the benchmark times. Each is a module with the members of `Engine`.

Every engine is timed through its leanest Python call, with inputs and outputs bound beforehand
where it allows that. On the smallest models that call is still much of the time.
"""

import importlib
import os
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, cast

from bench.accuracy import Array
from bench.assets import Assets
from bench.rows import Row

# Left to themselves, these two report their use over the network as soon as they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"


@dataclass(frozen=True)
class Job:
    row: Row
    assets: Assets
    threads: int
    cpu: str
    # Where pantile wrote the library, or scratch space for another engine.
    directory: Path


@dataclass(frozen=True)
class Runner:
    """One way to run a job."""

    # What is timed.
    call: Callable[[], object]
    # Runs once and returns the outputs. Only the probes of the machine have none.
    compute: Callable[[], list[Array]] | None
    # For a call that changes state: what to do, untimed, before each series of `steps` calls.
    restart: Callable[[], object] | None = None
    steps: int = 0
    # Whether making it took a first run.
    has_run: bool = False


class Engine(Protocol):
    """An engine may also have `prepare(job)`, which writes its files and lists them."""

    VERSION: str

    def load(self, job: Job) -> AbstractContextManager[Iterable[Runner]]:
        """Gives the ways in which the engine can run `job`. The fastest of them counts."""


def import_engine(name: str) -> Engine:
    return cast(Engine, importlib.import_module(f"{__name__}.{name}"))
