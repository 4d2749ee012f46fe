"""How each twin that trains is trained, by pantile and by PyTorch alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from bench.paths import EXAMPLES

if TYPE_CHECKING:
    import pantile

# A twin holds this many batches, which are taken in order.
BATCHES = 10
# The benchmark checks the losses of this many steps. Later ones drift apart in any f32 engine.
CHECKED_STEPS = 3


@dataclass(frozen=True)
class Lesson:
    source: Path
    batch: int
    optimizer: Literal["sgd", "adam"]
    lr: float
    momentum: float = 0
    weight_decay: float = 0
    shapes: Mapping[str, str] | None = None

    def start(self, inputs: object, labels: object, /, **options: Any) -> "pantile.Trainer":
        # Other rows need no Python package.
        import pantile

        settings = {name: value for name, value in vars(self).items() if name != "source"}
        return pantile.Trainer(
            self.source, inputs, labels, loss="cross-entropy", shuffle=False, **settings, **options
        )


LESSONS = {
    "train_mlp": Lesson(EXAMPLES / "training/spirals.pnt", 64, "adam", 1e-3),
    "train_lenet": Lesson(EXAMPLES / "lenet.pnt", 64, "sgd", 1e-3, 0.9),
    "train_resnet18": Lesson(
        EXAMPLES / "resnet18.pnt", 32, "sgd", 1e-4, 0.9, 5e-4, {"image": "1x3x32x32"}
    ),
    "train_gpt": Lesson(EXAMPLES / "training/char_gpt.pnt", 16, "adam", 1e-4),
}
