"""PyTorch twins of the example models, with the same checkpoint keys.

Importing PyTorch takes seconds, so this module leaves that until a twin is built.
"""

import hashlib
import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from bench.lessons import LESSONS

if TYPE_CHECKING:
    from bench.twins.twin import Twin

# The torchvision classifiers that have no example.
VISION_EXPORTS = (
    "squeezenet1_1",
    "googlenet",
    "densenet121",
    "resnext50_32x4d",
    "shufflenet_v2_x1_0",
    "mobilenet_v3_large",
    "efficientnet_b0",
    "regnet_y_800mf",
    "convnext_tiny",
    "swin_t",
)
# Classifiers at other sizes than one image of 224 by 224.
VISION_VARIANTS = ("inception_v3", "mobilenet_v2_odd", "resnet18_batch8", "mobilenet_v3_batch32")
# Each module here has a function for each of its twins, under the twin's name.
FAMILIES = {
    "small": ("perceptron", "mlp", "lenet", "dynamic_batch"),
    "kernels": ("conv_layer", "custom_op", "matmul", "gpt2_layer"),
    "classifiers": ("alexnet", "vgg16", "resnet18", "resnet50", "mobilenet_v2"),
    "generators": ("dcgan", "style_transfer"),
    "sequences": ("attention", "streaming_gru"),
    "published": ("gpt2", "smollm2", "bert", "bert_encoder", "vit"),
    "learners": tuple(LESSONS),
    "exported": (*VISION_EXPORTS, *VISION_VARIANTS, "minilm"),
    "scenes": ("unet", "lraspp", "ssdlite"),
    "speech": ("whisper_encoder", "wav2vec2_features", "lstm", "gru"),
}
FAMILY_OF = {name: family for family, names in FAMILIES.items() for name in names}
# Language models with a key-value cache. Their twins give logits once in every so many tokens.
DECODERS = ("gpt2", "smollm2")
LOGITS_STRIDE = 8
# The other twins that hold attention.
WITH_ATTENTION = ("attention", "bert", "bert_encoder", "vit", "whisper_encoder")


def build(name: str) -> "Twin":
    twin: Twin = getattr(importlib.import_module(f"{__name__}.{FAMILY_OF[name]}"), name)()
    return twin


def fingerprint(name: str) -> str:
    """Returns a hash of the code that defines a twin."""
    sources = (Path(__file__).with_name(f"{module}.py") for module in ("twin", FAMILY_OF[name]))
    code = b"".join(path.read_bytes() for path in sources)
    lesson = repr(LESSONS[name]).encode() if name in LESSONS else b""
    return hashlib.sha256(code + lesson).hexdigest()[:12]
