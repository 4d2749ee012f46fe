"""IREE, with and without its data tiling."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path

from iree import runtime

from bench.accuracy import Array
from bench.engines import Job, Runner

VERSION = version("iree-base-compiler")
PROGRAMS = Path(sys.executable).parent


def compile_module(job: Job, data_tiling: bool) -> Path:
    module = job.assets.directory / f"iree-{VERSION}-{job.cpu}-{data_tiling:d}.vmfb"
    if not module.exists():
        imported, draft = job.directory / "model.mlir", module.with_suffix(".draft")
        subprocess.run([PROGRAMS / "iree-import-onnx", job.assets.onnx, "-o", imported], check=True)
        options = [
            "--iree-hal-target-device=local",
            "--iree-hal-local-target-device-backends=llvm-cpu",
            f"--iree-llvmcpu-target-cpu={'host' if job.cpu == 'native' else job.cpu}",
            "--iree-opt-level=O3",
            f"--iree-opt-data-tiling={str(data_tiling).lower()}",
        ]
        subprocess.run([PROGRAMS / "iree-compile", imported, "-o", draft, *options], check=True)
        draft.rename(module)
    return module


def prepare(job: Job) -> list[Path]:
    return [compile_module(job, tiling) for tiling in (False, True)]


def make_runner(job: Job, module: Path) -> Runner:
    driver = "local-sync" if job.threads == 1 else "local-task"
    main = runtime.load_vm_flatbuffer_file(str(module), driver=driver).main_graph
    device = runtime.get_device(driver)
    call = partial(main, *(runtime.asdevicearray(device, x) for x in job.assets.inputs()))

    def compute() -> list[Array]:
        results = call()
        return [x.to_host() for x in (results if isinstance(results, tuple) else [results])]

    return Runner(call, compute)


@contextmanager
def load(job: Job) -> Iterator[list[Runner]]:
    runtime.flags.parse_flags(f"--task_topology_group_count={job.threads}")
    yield [make_runner(job, module) for module in prepare(job)]
