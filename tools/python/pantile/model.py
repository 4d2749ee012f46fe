"""A compiled model."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from pantile import _core
from pantile.arrays import Array, to_array
from pantile.errors import CompileError, InputError, SpecializationError
from pantile.ports import Port, Signature
from pantile.recipe import Recipe
from pantile.specializer import Specializer


def _list(ports: Sequence[Port]) -> str:
    return ", ".join(f"'{port.name}'" for port in ports) or "none"


def _start(recipe: Recipe) -> _core.Executable | Specializer:
    try:
        return recipe.load()
    except SpecializationError as error:
        # Each variant would have a state of its own.
        if recipe.states:
            raise CompileError(error.message) from None
        return Specializer(recipe, error)


class Model(_core.Dispatcher):
    """What `pantile.compile` and `pantile.load` return. Any number of threads may call it.

    The base class runs a call whose arrays suit the code as they are, and hands every other one to
    `_call` or `_run`.
    """

    def __init__(self, recipe: Recipe, code: _core.Executable | Specializer | None = None) -> None:
        super().__init__()
        self._recipe = recipe
        self._code = code or _start(recipe)
        if isinstance(self._code, Specializer):
            self._signature = self._code.signature
        else:
            self._signature = Signature.from_manifest(self._code.manifest)
            self._select(self._code)
            # The code has its own copy of the weights.
            if self._code.image:
                self._recipe = Recipe(recipe.path, recipe.threads)

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self._signature.inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self._signature.outputs

    def get_inputs(self) -> list[Port]:
        """`inputs`, under ONNX Runtime's name."""
        return list(self.inputs)

    def get_outputs(self) -> list[Port]:
        """`outputs`, under ONNX Runtime's name."""
        return list(self.outputs)

    def reset(self) -> None:
        """Clears the model's state."""
        if isinstance(self._code, _core.Executable):
            self._code.reset()

    def __repr__(self) -> str:
        return f"<pantile.Model from {_list(self.inputs)} to {_list(self.outputs)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        if isinstance(self._code, Specializer):
            return type(self), (self._recipe, self._code)
        if image := self._code.image:
            return self._restore, (self._recipe, image)
        return type(self), (self._recipe,)

    @classmethod
    def _restore(cls, recipe: Recipe, image: tuple[str, bytes, Array]) -> Self:
        return cls(recipe, _core.link(*image, recipe.threads))

    def _call(self, inputs: tuple[object, ...], named: dict[str, object]) -> Any:
        if len(inputs) > len(self.inputs):
            raise InputError(f"got {len(inputs)} inputs; the model's are {_list(self.inputs)}")
        feeds = {port.name: value for port, value in zip(self.inputs, inputs, strict=False)}
        for name in named:
            if name in feeds:
                raise InputError(f"input '{name}' is given twice")
        outputs = self._run(None, feeds | named)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _run(self, wanted: Sequence[str] | None, feeds: object) -> list[Array]:
        if not isinstance(feeds, Mapping) or isinstance(wanted, str):
            raise TypeError("run takes a dict of inputs, after an optional list of output names")
        places = {port.name: place for place, port in enumerate(self.outputs)}
        for name in wanted or ():
            if name not in places:
                raise InputError(f"there is no output '{name}'; there are {_list(self.outputs)}")
        outputs = self._execute(self._gather(feeds))
        return [outputs[places[name]] for name in wanted] if wanted else outputs

    def _execute(self, arrays: dict[str, Array]) -> list[Array]:
        if isinstance(self._code, _core.Executable):
            return self._code.run(tuple(arrays.values()))
        variant = self._code.find(arrays)
        # The base class compares shapes, but no values.
        if len(variant.names) == len(arrays):
            self._select(variant.executable)
        return variant.executable.run(tuple(arrays[name] for name in variant.names))

    def _gather(self, feeds: Mapping[str, object]) -> dict[str, Array]:
        names = {port.name for port in self.inputs}
        for name in feeds:
            if name not in names:
                raise InputError(f"there is no input '{name}'; there are {_list(self.inputs)}")
        if missing := [port for port in self.inputs if port.name not in feeds]:
            raise InputError(f"no value is given for {_list(missing)}")
        return {p.name: to_array(feeds[p.name], f"input '{p.name}'", p.dtype) for p in self.inputs}
