"""Twins that train with cross-entropy. Their inputs are all the samples and all the labels."""

import copy
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional

from bench.accuracy import Array
from bench.lessons import BATCHES, CHECKED_STEPS, LESSONS, Lesson
from bench.twins import small
from bench.twins.twin import Twin, chain


def make_step(
    module: nn.Module, lesson: Lesson, data: Sequence[Tensor], compiled: bool = False
) -> Callable[[], float]:
    """Returns what trains `module` on the next batch, and gives its loss."""
    options: dict[str, Any] = {"lr": lesson.lr, "weight_decay": lesson.weight_decay, "fused": True}
    if lesson.optimizer == "sgd":
        options["momentum"] = lesson.momentum
    kind: Callable[..., torch.optim.Optimizer]
    kind = torch.optim.SGD if lesson.optimizer == "sgd" else torch.optim.Adam
    optimizer = kind(module.train().parameters(), **options)
    batches = itertools.cycle(zip(*(torch.split(x, lesson.batch) for x in data), strict=True))

    def find_loss(x: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(module(x).flatten(0, -2), labels.flatten())

    forward = torch.compile(find_loss) if compiled else find_loss

    def step() -> float:
        optimizer.zero_grad()
        loss = forward(*next(batches))
        torch.autograd.backward(loss)
        optimizer.step()
        return loss.item()

    return step


@dataclass(frozen=True)
class Learner(Twin):
    lesson: Lesson = field(kw_only=True)

    def train(self, steps: int, dtype: torch.dtype) -> tuple[Array, dict[str, Tensor]]:
        """Returns the loss of each step, and the weights after the last."""
        module = copy.deepcopy(self.module).to(dtype)
        data = [x.to(dtype) if x.is_floating_point() else x for x in self.inputs]
        step = make_step(module, self.lesson, data)
        return np.array([step() for _ in range(steps)]), module.state_dict()

    def reference(self) -> list[Array]:
        return [self.train(CHECKED_STEPS, torch.float64)[0]]


def learner(name: str, module: nn.Module, classes: int, *shape: int) -> Learner:
    count = BATCHES * LESSONS[name].batch
    data = torch.randn(count, *shape), torch.randint(classes, (count,))
    return Learner(module, data, lesson=LESSONS[name])


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.qkv, self.out, self.heads = nn.Linear(width, 3 * width), nn.Linear(width, width), heads

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        result: Tensor = self.out(mixed.transpose(1, 2).flatten(2))
        return result


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norm1, self.attention = nn.LayerNorm(width), Attention(width, heads)
        self.norm2 = nn.LayerNorm(width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.norm1(x))
        wide = functional.gelu(self.up(self.norm2(x)), approximate="tanh")
        return torch.add(x, self.down(wide))


class CharGpt(nn.Module):
    def __init__(self, characters: int, context: int, width: int) -> None:
        super().__init__()
        self.characters = nn.Parameter(0.1 * torch.randn(characters, width))
        self.positions = nn.Parameter(0.1 * torch.randn(context, width))
        self.blocks = nn.Sequential(*(Block(width, heads=4) for _ in range(4)))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, characters)

    def forward(self, text: Tensor) -> Tensor:
        x = functional.embedding(text, self.characters) + self.positions
        logits: Tensor = self.head(self.norm(self.blocks(x)))
        return logits


def train_mlp() -> Learner:
    torch.manual_seed(0)
    network = chain(
        fc1=nn.Linear(2, 64),
        relu1=nn.ReLU(),
        fc2=nn.Linear(64, 64),
        relu2=nn.ReLU(),
        fc3=nn.Linear(64, 2),
    )
    return learner("train_mlp", network, 2, 2)


def train_lenet() -> Learner:
    network = small.lenet().module
    torch.manual_seed(0)
    return learner("train_lenet", network, 10, 1, 28, 28)


def train_resnet18() -> Learner:
    torch.manual_seed(0)
    return learner("train_resnet18", torchvision.models.resnet18(), 1000, 3, 32, 32)


def train_gpt() -> Learner:
    torch.manual_seed(0)
    lesson = LESSONS["train_gpt"]
    text = torch.randint(128, (BATCHES * lesson.batch, 129))
    data = text[:, :-1].contiguous(), text[:, 1:].contiguous()
    return Learner(CharGpt(128, 128, 128), data, lesson=lesson)
