"""Models of one operator."""

from torch import nn

from bench.twins.twin import Twin, chain, seeded


def conv_layer() -> Twin:
    return seeded(chain(conv=nn.Conv2d(64, 64, 3, padding=1, bias=False)), 1, 64, 56, 56)


def custom_op() -> Twin:
    return seeded(nn.Conv2d(64, 128, 3, stride=2, bias=False), 64, 57, 57)


def matmul() -> Twin:
    return seeded(nn.Linear(1024, 1024, bias=False), 1024, 1024)
