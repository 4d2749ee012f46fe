"""The runners of a row that trains. What is timed is one step: loss, gradients and update.

Each engine's library is imported only when it is used, as its memory counts.
"""

from collections.abc import Callable, Iterator

import numpy as np

from bench import twins
from bench.engines import Job, Runner
from bench.lessons import CHECKED_STEPS, LESSONS


def make_runner(step: Callable[[], float]) -> Runner:
    losses = np.array([step() for _ in range(CHECKED_STEPS)])
    return Runner(step, lambda: [losses])


def load_pantile(job: Job) -> list[Runner]:
    options = {"weights": job.assets.weights, "threads": job.threads, "cpu": job.cpu}
    return [make_runner(LESSONS[job.row.twin].start(*job.assets.inputs(), **options).step)]


def load_pytorch(job: Job, compiled: bool) -> Iterator[Runner]:
    """The optimiser is PyTorch's fused one, and images are tried in both memory formats."""
    import torch

    from bench.twins.learners import make_step

    torch.set_num_threads(job.threads)
    twin, lesson = twins.build(job.row.twin), LESSONS[job.row.twin]
    inputs, labels = twin.inputs
    yield make_runner(make_step(twin.module, lesson, twin.inputs, compiled))
    if inputs.ndim == 4:
        module = twins.build(job.row.twin).module
        for weight in module.parameters():
            if weight.ndim == 4:
                weight.data = weight.data.to(memory_format=torch.channels_last)
        data = inputs.contiguous(memory_format=torch.channels_last), labels
        yield make_runner(make_step(module, lesson, data, compiled))
