"""Networks that have no `.pnt` file, and reach pantile as ONNX."""

import dataclasses
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torchvision
from huggingface_hub import hf_hub_download
from torch import Tensor

from bench.twins import VISION_EXPORTS
from bench.twins.twin import Twin, seed_weights

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def classifier(name: str, shape: tuple[int, ...] = (1, 3, 224, 224), **settings: object) -> Twin:
    if name in ("googlenet", "inception_v3"):
        settings |= {"aux_logits": False, "init_weights": False}
    module = torchvision.models.get_model(name, **settings).eval()
    generator = torch.Generator().manual_seed(0)
    # Swin's tables of relative positions are no weights.
    tables = {key: x.clone() for key, x in module.state_dict().items() if not x.is_floating_point()}
    seed_weights(module, generator)
    module.load_state_dict(tables, strict=False)
    return Twin(module, (torch.randn(shape, generator=generator),))


globals().update({name: partial(classifier, name) for name in VISION_EXPORTS})
inception_v3 = partial(classifier, "inception_v3", (1, 3, 299, 299))
# Its widths are 27, 14, 20, 54, 82 and so on, as pruning leaves them.
mobilenet_v2_odd = partial(
    classifier, "mobilenet_v2", (1, 3, 201, 267), width_mult=0.85, round_nearest=1
)
resnet18_batch8 = partial(classifier, "resnet18", (8, 3, 224, 224))
mobilenet_v3_batch32 = partial(classifier, "mobilenet_v3_small", (32, 3, 224, 224))


def minilm() -> Twin:
    """A sentence encoder, with the ONNX file that transformers.js publishes for it."""
    import transformers

    from bench.twins import published

    class Encoder(published.Wrapper):
        def forward(self, tokens: Tensor, mask: Tensor, segments: Tensor) -> Any:
            return self.model(tokens, mask, segments).last_hidden_state

    tokens = published.tokenize(MINILM, 128)[None]
    inputs = tokens, torch.ones_like(tokens), torch.zeros_like(tokens)
    twin = published.publish(
        Encoder(published.load(transformers.BertModel, MINILM)), MINILM, *inputs
    )
    export = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    return dataclasses.replace(twin, export=Path(export))
