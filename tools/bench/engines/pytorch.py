"""Eager PyTorch, with batch norms folded, in the faster of its two memory formats.

Transformers are those of the transformers library, with `scaled_dot_product_attention`.
"""

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse

from bench import twins
from bench.accuracy import Array
from bench.engines import Job, Runner, decoding, training
from bench.twins.twin import to_arrays

VERSION = str(torch.__version__)


def make_runner(call: Callable[[], Tensor]) -> Runner:
    return Runner(call, lambda: to_arrays(call()))


def run_channels_last(module: nn.Module, image: Tensor) -> Tensor:
    result: Tensor = module(image.contiguous(memory_format=torch.channels_last))
    return result.contiguous()


class Decoder:
    def __init__(self, model: Any) -> None:
        self.model, self.cache = model, None

    def reset(self) -> None:
        self.cache = None

    def feed(self, tokens: Array) -> Array:
        ids = torch.from_numpy(tokens)[None]
        result = self.model(ids, cache=self.cache, use_cache=True, logits_to_keep=1)
        self.cache = result.cache
        return to_arrays(result.logits[0, 0])[0]


@contextmanager
def load(job: Job) -> Iterator[Iterable[Runner]]:
    if job.row.trains:
        yield training.load_pytorch(job, compiled=False)
        return
    torch.set_num_threads(job.threads)
    twin = twins.build(job.assets.twin)
    module = twin.module
    if any(isinstance(layer, nn.BatchNorm2d) for layer in module.modules()):
        module = fuse(module, inplace=True)
    if job.row.text:
        runners = [decoding.make_runner(Decoder(module.model), job)]
    else:
        runners = [make_runner(partial(module, *twin.inputs))]
    if [x.ndim for x in twin.inputs] == [4]:
        reordered = copy.deepcopy(module)
        for weight in reordered.parameters():
            if weight.ndim == 4:
                weight.data = weight.data.to(memory_format=torch.channels_last)
        runners.append(make_runner(partial(run_channels_last, reordered, *twin.inputs)))
    with torch.inference_mode():
        yield runners
