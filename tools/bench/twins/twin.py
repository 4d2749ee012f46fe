"""What all twins have in common: their weights, their inputs and their exact results."""

import copy
import math
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from bench.accuracy import Array


@dataclass(frozen=True)
class Twin:
    module: nn.Module
    inputs: tuple[Tensor, ...]
    # The published file that the weights came from, unless they are seeded.
    checkpoint: Path | None = None
    # A published ONNX file, to use in place of an export of `module`.
    export: Path | None = None

    def weights_file(self, directory: Path) -> Path:
        """Returns the published checkpoint, or else one written into `directory`."""
        if self.checkpoint:
            return self.checkpoint
        path = directory / "weights.safetensors"
        save_file(self.module.state_dict(), path)
        return path

    def reference(self) -> list[Array]:
        """Returns the outputs computed in float64."""
        module = copy.deepcopy(self.module).double()
        inputs = (x.double() if x.is_floating_point() else x for x in self.inputs)
        with torch.inference_mode():
            return to_arrays(module(*inputs))


def to_arrays(results: Tensor | Sequence[Tensor]) -> list[Array]:
    return [result.numpy() for result in ([results] if isinstance(results, Tensor) else results)]


def chain(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def count_terms(layer: nn.Module, weight: Tensor) -> float:
    """Returns how many products go into each of the layer's results."""
    if isinstance(layer, nn.ConvTranspose2d):
        return layer.in_channels / layer.groups * weight[0, 0].numel() / math.prod(layer.stride)
    return weight[0].numel()


def seed_weights(module: nn.Module, generator: torch.Generator) -> None:
    """Gives `module` weights on the scale of trained ones.

    With PyTorch's own initial values a norm does nothing, and the input fades away over a deep
    network, so wrong code would still give nearly the right result.
    """
    for key, tensor in module.state_dict().items():
        path, _, name = key.rpartition(".")
        if not tensor.is_floating_point():
            tensor.zero_()
        elif tensor.ndim > 1:
            # He's scale, which keeps the variance level across a layer and its ReLU.
            bound = math.sqrt(6 / count_terms(module.get_submodule(path), tensor))
            tensor.uniform_(-bound, bound, generator=generator)
        elif name == "weight":
            tensor.uniform_(0.5, 1.25, generator=generator)
        elif name == "running_var":
            tensor.uniform_(0.5, 2, generator=generator)
        else:
            tensor.normal_(std=0.1, generator=generator)


def seeded(module: nn.Module, *shape: int) -> Twin:
    """Makes a twin with seeded weights and one input. `module` may be on the meta device."""
    generator = torch.Generator().manual_seed(0)
    seed_weights(module.to_empty(device="cpu"), generator)
    return Twin(module.eval(), (torch.randn(shape, generator=generator),))


def pretrained(module: nn.Module, repository: str, *shape: int) -> Twin:
    """Makes a twin with the weights of a Hugging Face repository and one input."""
    checkpoint = Path(hf_hub_download(repository, "model.safetensors"))
    module.load_state_dict(load_file(checkpoint), assign=True)
    generator = torch.Generator().manual_seed(0)
    return Twin(module.eval(), (torch.randn(shape, generator=generator),), checkpoint)
