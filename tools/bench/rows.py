"""The rows of the benchmark.

A new model needs its `.pnt` file, a twin of the same name, and a line in `ROWS`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bench.accuracy import TOLERANCE
from bench.paths import EXAMPLES, PACKAGE

MODELS = PACKAGE / "models"
SUBJECT = "pantile"
RUNTIMES = ("onnxruntime", "openvino", "pytorch", "inductor")
# The peers that users may choose from. All but inductor run by default: it compiles for minutes.
PEERS = (*RUNTIMES, "iree")
DEFAULT_PEERS = tuple(peer for peer in PEERS if peer != "inductor")


@dataclass(frozen=True)
class Build:
    """What to give `pantile compile`, beside the weights and the CPU."""

    source: Path
    options: tuple[str | Path, ...] = ()


@dataclass(frozen=True)
class Row:
    name: str
    twin: str
    build: Build
    # Modules of `bench.engines` to compare with.
    peers: tuple[str, ...] = RUNTIMES
    # Other ways to compile the same computation, to compare with in the same way.
    rivals: Mapping[str, Build] = field(default_factory=dict)
    # The operations in one run, which the `peak` engine performs too.
    flops: int = 0
    tolerance: float = TOLERANCE
    # The rows of a group share a table and a geometric mean.
    group: str | None = "f32"


def example(name: str, peers: tuple[str, ...] = RUNTIMES) -> Row:
    return Row(name, name, Build(EXAMPLES / f"{name}.pnt"), peers)


ROWS = (
    example("conv_layer", PEERS),
    example("mlp", PEERS),
    example("lenet", PEERS),
    example("alexnet", PEERS),
    example("vgg16"),
    example("resnet18"),
    example("resnet50"),
    example("mobilenet_v2"),
    Row("matmul", "matmul", Build(MODELS / "matmul.pnt"), ("peak",), flops=2 * 1024**3, group=None),
    Row(
        "custom_op",
        "custom_op",
        Build(EXAMPLES / "custom_op.pnt"),
        peers=(),
        rivals={
            "built-in": Build(MODELS / "builtin_conv.pnt", ("--schedule", MODELS / "direct.pnt"))
        },
        group=None,
    ),
)
