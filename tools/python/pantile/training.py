"""Training on arrays in memory."""

import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from pantile import _core
from pantile.api import _check_choice, _check_threads, _get_weights
from pantile.arrays import Array, to_array
from pantile.errors import InputError
from pantile.recipe import FilePath, Recipe, ShapeLike, parse_shape


class Epoch(NamedTuple):
    """Means over an epoch. There is an accuracy if the labels are classes, or all 0 or 1."""

    loss: float
    accuracy: float | None
    validation_loss: float | None
    validation_accuracy: float | None


class Trainer:
    """Compiles a model's forward pass, backward pass and update into one step.

    The arguments mean what the options of `pantile train` do.

    Args:
        model: A `.pnt` file.
        inputs: An array with a row for each sample. For several inputs, a dict of those. They
            are not copied if they have the model's types, and must then not change.
        labels: A row for each sample.
        batch: The samples of each step. None is all of them.
        weights: What to start from: a checkpoint, or tensors by key.
        output: A safetensors file to write after each epoch, with a checkpoint beside it.

    Raises:
        Error: If the model, the samples and the settings do not suit each other.
    """

    def __init__(
        self,
        model: FilePath,
        inputs: object,
        labels: object,
        *,
        loss: Literal["mse", "cross-entropy"],
        optimizer: Literal["sgd", "adam"] = "sgd",
        lr: float = 1e-3,
        lr_decay: float = 1,
        momentum: float = 0,
        weight_decay: float = 0,
        batch: int | None = 32,
        seed: int = 0,
        shuffle: bool = True,
        validation: float = 0,
        weights: FilePath | Mapping[str, object] | None = None,
        shapes: Mapping[str, ShapeLike] | None = None,
        freeze: str | Sequence[str] = (),
        output: FilePath | None = None,
        resume: bool = False,
        threads: int = 0,
        optimize: bool = True,
        cpu: str = "native",
    ) -> None:
        _check_choice("loss", loss, ["mse", "cross-entropy"])
        _check_choice("optimizer", optimizer, ["sgd", "adam"])
        training = _core.TrainOptions()
        frozen = [freeze] if isinstance(freeze, str) else list(freeze)
        training.set_objective(loss != "mse", optimizer == "adam", momentum, weight_decay, frozen)
        training.rate, training.rate_decay = lr, lr_decay
        training.batch = sys.maxsize if batch is None else batch
        training.seed, training.shuffle, training.validation = seed, shuffle, validation
        training.output = "" if output is None else os.path.abspath(output)
        training.resume, training.threads = resume, _check_threads(threads)
        recipe = Recipe(
            os.path.abspath(model),
            threads,
            weights=_get_weights(weights),
            shapes={key: parse_shape(key, shape) for key, shape in (shapes or {}).items()},
            optimize=optimize,
            cpu=cpu,
        )
        with recipe.options() as options:
            self._inputs = _order_inputs(inputs, _core.get_input_names(options))
            self._labels = to_array(labels, "labels")
            self._trainer = _core.Trainer(options, training, self._inputs, self._labels)
        self._lock = threading.Lock()

    def step(self) -> float:
        """Learns from the next batch, and returns its loss before that.

        Raises:
            Error: If the loss is not finite. `weights` are then the last whose loss was.
        """
        with self._lock:
            return self._trainer.step()

    def fit(self, epochs: int, on_epoch: Callable[[Epoch], object] | None = None) -> list[Epoch]:
        """Takes steps until `epochs` are complete in all, and returns `history`.

        With `output`, a KeyboardInterrupt leaves a checkpoint of the last step.
        """
        try:
            while (done := self._count_epochs()) < epochs:
                while self._count_epochs() == done:
                    self.step()
                if on_epoch:
                    on_epoch(self._get_history(done)[0])
        except KeyboardInterrupt:
            self.save()
            raise
        return self.history

    def save(self) -> None:
        """Writes `output` and its checkpoint now."""
        with self._lock:
            self._trainer.save()

    @property
    def weights(self) -> dict[str, Array]:
        """A copy of each parameter and buffer, which `pantile.compile` takes as `weights`."""
        with self._lock:
            return {key: array.copy() for key, array in self._trainer.get_weights().items()}

    @property
    def history(self) -> list[Epoch]:
        """The epochs that are complete."""
        return self._get_history(0)

    def _get_history(self, first: int) -> list[Epoch]:
        with self._lock:
            return [Epoch(*row) for row in self._trainer.get_history(first)]

    def _count_epochs(self) -> int:
        with self._lock:
            return self._trainer.count_epochs()


def _order_inputs(inputs: object, names: list[str]) -> list[Array]:
    if not isinstance(inputs, Mapping):
        return [to_array(inputs, "inputs")]
    if set(inputs) != set(names):
        raise InputError(f"the model's inputs are {names}, got {list(inputs)}")
    return [to_array(inputs[name], f"input '{name}'") for name in names]
