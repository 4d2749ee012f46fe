"""Networks that find things in an image, and reach pantile as ONNX."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models import detection, segmentation
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import Conv2dNormActivation

from bench.twins.twin import Twin, seeded


def double_conv(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        Conv2dNormActivation(inputs, outputs), Conv2dNormActivation(outputs, outputs)
    )


class UNet(nn.Module):
    def __init__(self, *widths: int) -> None:
        super().__init__()
        levels = list(pairwise(widths))
        self.stem = double_conv(3, widths[0])
        self.down = nn.ModuleList(double_conv(fine, coarse) for fine, coarse in levels)
        levels.reverse()
        self.up = nn.ModuleList(nn.ConvTranspose2d(coarse, fine, 2, 2) for fine, coarse in levels)
        self.merge = nn.ModuleList(double_conv(2 * fine, fine) for fine, _ in levels)
        self.classifier = nn.Conv2d(widths[0], 2, 1)

    def forward(self, image: Tensor) -> Any:
        x, skips = self.stem(image), []
        for down in self.down:
            skips.append(x)
            x = down(nn.functional.max_pool2d(x, 2))
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], 1))
        return self.classifier(x)


class Segmenter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = segmentation.lraspp_mobilenet_v3_large(weights_backbone=None)

    def forward(self, image: Tensor) -> Any:
        return self.model(image)["out"]


class Detector(nn.Module):
    """Gives every anchor's box and scores. How many boxes suppression keeps depends on the data."""

    def __init__(self) -> None:
        super().__init__()
        self.model = detection.ssdlite320_mobilenet_v3_large(weights_backbone=None)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        features = list(self.model.backbone(image).values())
        heads = self.model.head(features)
        [anchors] = self.model.anchor_generator(ImageList(image, [image.shape[-2:]]), features)
        boxes = self.model.box_coder.decode_single(heads["bbox_regression"][0], anchors)
        return boxes, heads["cls_logits"][0].softmax(-1)


def unet() -> Twin:
    return seeded(UNet(32, 64, 128, 256, 512), 1, 3, 192, 192)


def lraspp() -> Twin:
    return seeded(Segmenter(), 1, 3, 375, 500)


def ssdlite() -> Twin:
    return seeded(Detector(), 1, 3, 320, 320)
