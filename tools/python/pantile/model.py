"""A compiled model."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from pantile import _core
from pantile.arrays import Array, to_array
from pantile.errors import InputError
from pantile.ports import Port, Signature
from pantile.recipe import Recipe


def _list(ports: Sequence[Port]) -> str:
    return ", ".join(f"'{port.name}'" for port in ports) or "none"


class Model(_core.Dispatcher):
    """What `pantile.compile` and `pantile.load` return. Any number of threads may call it.

    The base class runs a call whose arrays suit the code as they are, and hands every other one to
    `_call` or `_run`.
    """

    def __init__(self, recipe: Recipe, executable: _core.Executable | None = None) -> None:
        super().__init__()
        self._recipe = recipe
        self._executable = executable or recipe.load()
        self._signature = Signature.from_manifest(self._executable.manifest)
        self._select(self._executable)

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
        self._executable.reset()

    def __repr__(self) -> str:
        return f"<pantile.Model from {_list(self.inputs)} to {_list(self.outputs)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._restore, (self._recipe, self._executable.image)

    @classmethod
    def _restore(cls, recipe: Recipe, image: tuple[str, bytes, Array] | None) -> Self:
        return cls(recipe, _core.link(*image, recipe.threads) if image else None)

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
        outputs = self._executable.run(self._gather(feeds))
        return [outputs[places[name]] for name in wanted] if wanted else outputs

    def _gather(self, feeds: Mapping[str, object]) -> tuple[Array, ...]:
        names = {port.name for port in self.inputs}
        for name in feeds:
            if name not in names:
                raise InputError(f"there is no input '{name}'; there are {_list(self.inputs)}")
        if missing := [port for port in self.inputs if port.name not in feeds]:
            raise InputError(f"no value is given for {_list(missing)}")
        return tuple(to_array(feeds[p.name], f"input '{p.name}'", p.dtype) for p in self.inputs)
