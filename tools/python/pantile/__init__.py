"""A neural-network compiler for CPUs and FPGAs.

model = pantile.compile("resnet50.onnx", threads=2)
logits = model(image)
"""

from pantile import _core
from pantile.api import compile, load
from pantile.errors import CompileError, Error, InputError
from pantile.model import Model
from pantile.ports import Port
from pantile.training import Epoch, Trainer

__all__ = [
    "CompileError",
    "Epoch",
    "Error",
    "InputError",
    "Model",
    "Port",
    "Trainer",
    "compile",
    "load",
]
__version__ = _core.VERSION
