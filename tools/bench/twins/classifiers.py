"""ImageNet classifiers, as torchvision defines them."""

import torch
import torchvision
from torch import nn

from bench.twins.twin import Twin, pretrained, seeded

IMAGE = (1, 3, 224, 224)


def define(name: str) -> nn.Module:
    """Returns the network without weights, which would take seconds to initialise."""
    with torch.device("meta"):
        module: nn.Module = torchvision.models.get_model(name)
    return module


def alexnet() -> Twin:
    return seeded(define("alexnet"), *IMAGE)


def vgg16() -> Twin:
    return seeded(define("vgg16"), *IMAGE)


def resnet18() -> Twin:
    return pretrained(define("resnet18"), "timm/resnet18.a1_in1k", *IMAGE)


def resnet50() -> Twin:
    return pretrained(define("resnet50"), "timm/resnet50.a1_in1k", *IMAGE)


def mobilenet_v2() -> Twin:
    return seeded(define("mobilenet_v2"), *IMAGE)
