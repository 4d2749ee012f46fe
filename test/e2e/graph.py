"""Builds a model twice at once: as text in the model language, and as PyTorch in float64."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from safetensors.torch import save_file

from bench.compiler import compile_model

TYPES = {torch.float64: "f32", torch.int64: "i64", torch.bool: "bool"}


@dataclass(eq=False)
class Value:
    # With the largest batch, if the batch is dynamic.
    data: torch.Tensor
    # The expression, with {0}, {1}... for the operands and {label} for the weights' path.
    template: str = ""
    operands: tuple["Value", ...] = ()
    function: Callable | None = None
    weights: dict = field(default_factory=dict)

    @property
    def shape(self):
        return list(self.data.shape)


def given(data):
    """Returns an input of the model."""
    return Value(data.float().double() if data.is_floating_point() else data)


def randn(*shape):
    return given(torch.randn(shape))


def expression(template, function, *operands, weights=None):
    with torch.no_grad():
        data = function(*(operand.data for operand in operands))
    return Value(data, template, operands, function, weights or {})


def spell_arguments(arguments, keywords):
    """Numbers, booleans, strings and lists are spelt as in JSON."""
    words = [json.dumps(argument) for argument in arguments]
    return ", ".join(words + [f"{name}={json.dumps(value)}" for name, value in keywords.items()])


def narrow(tensor):
    return tensor.float() if tensor.is_floating_point() else tensor


class Graph:
    """The model that computes `outputs`.

    With `dynamic`, the first dimension of every value is the batch, whose items never mix.
    """

    def __init__(self, outputs, dynamic=False):
        self.outputs = outputs
        self.dynamic = dynamic
        self.names = {}
        for output in outputs:
            self._name(output)
        self.inputs = [value for value in self.names if not value.operands]

    def _name(self, value):
        if value not in self.names:
            for operand in value.operands:
                self._name(operand)
            self.names[value] = f"v{len(self.names)}"

    def _spell(self, value):
        operands = (self.names[operand] for operand in value.operands)
        return value.template.format(*operands, label=f"{self.names[value]}_layer")

    def _spell_type(self, value, batch="N"):
        sizes = [batch, *value.shape[1:]] if self.dynamic else value.shape
        return f"{TYPES[value.data.dtype]}[{', '.join(map(str, sizes))}]"

    def spell_as_weight(self, value):
        """Returns the statement that binds `value`, with a parameter in place of an input."""
        if value.operands:
            return f"{self.names[value]} = {self._spell(value)}"
        return f"param {self.names[value]}: {self._spell_type(value)}"

    @property
    def text(self):
        first, *others = self.inputs
        inputs = [f"{self.names[first]}: {self._spell_type(first, f'N <= {first.shape[0]}')}"]
        inputs += [f"{self.names[value]}: {self._spell_type(value)}" for value in others]
        results = ", ".join(f"y{i}: {self._spell_type(y)}" for i, y in enumerate(self.outputs))
        if len(self.outputs) > 1:
            results = f"({results})"
        lines = [f"model graph({', '.join(inputs)}) -> {results} {{"]
        lines += [
            f"  {name} = {self._spell(value)}  # {value.shape}"
            for value, name in self.names.items()
            if value.operands
        ]
        lines += ["  " + ", ".join(self.names[output] for output in self.outputs), "}", ""]
        return "\n".join(lines)

    @property
    def output_names(self):
        return [f"{self.names[y]} = {self._spell(y) or 'an input'}" for y in self.outputs]

    def compile(self, directory, *options):
        """Writes the model's files into `directory`, and returns where its library is."""
        directory.mkdir(exist_ok=True)
        source, checkpoint = directory / "graph.pnt", directory / "weights.safetensors"
        source.write_text(self.text)
        weights = {
            f"{name}_layer.{key}": narrow(tensor)
            for value, name in self.names.items()
            for key, tensor in value.weights.items()
        }
        if weights:
            save_file(weights, checkpoint)
            options = ("--weights", checkpoint, *options)
        return compile_model(source, directory / "out", *options).directory

    def feed(self, batch=None):
        """Returns the inputs, cut to `batch` items if that is given."""
        return [narrow(value.data[:batch]).contiguous().numpy() for value in self.inputs]

    def expected(self, batch=None):
        return [(y.data if batch is None else y.data[:batch]).numpy() for y in self.outputs]
