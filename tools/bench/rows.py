"""The rows of the benchmark.

A new model needs its `.pnt` file, a twin of the same name, and a line in `ROWS`.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench.accuracy import TOLERANCE
from bench.forms.gpt2 import count_decode_bytes
from bench.lessons import LESSONS
from bench.paths import EXAMPLES, PACKAGE
from bench.twins import FAMILIES, VISION_EXPORTS, VISION_VARIANTS

MODELS = PACKAGE / "models"
SUBJECT = "pantile"
RUNTIMES = ("onnxruntime", "openvino", "pytorch", "inductor")
WITH_IREE = (*RUNTIMES, "iree")
WITH_CACHE = ("onnxruntime", "openvino", "pytorch")
# The peers that users may choose from.
PEERS = (*WITH_IREE, "llama_cpp")
# Inductor compiles for minutes, and llama.cpp is not a Python package.
DEFAULT_PEERS = (*WITH_CACHE, "iree", *(["llama_cpp"] if "LLAMA_CPP" in os.environ else []))
# The engine that only reads a row's `traffic`. It is a yardstick, and never the fastest peer.
MEMORY = "memory"
# The engine that only multiplies and adds, as often as a row's `flops` say.
PEAK = "peak"
AVX2 = "x86-64-v3"


@dataclass(frozen=True)
class Build:
    """What to give `pantile compile`, beside the weights and the CPU."""

    # None stands for the twin's ONNX file, which holds its weights.
    source: Path | None = None
    options: tuple[str | Path, ...] = ()


@dataclass(frozen=True)
class Text:
    """The work of a language model: a prompt, and then `steps` tokens one at a time.

    Without steps, the prompt is timed, from an empty cache. Otherwise each step is.
    """

    prompt: int
    steps: int = 0

    @property
    def length(self) -> int:
        return self.prompt + self.steps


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
    # The bytes that one run must read from memory.
    traffic: int = 0
    text: Text | None = None
    tolerance: float = TOLERANCE
    # The rows of a group share a table and a geometric mean.
    group: str | None = "f32"
    # In int8, a model that takes no text is calibrated.
    precision: str = "f32"
    # What to compile for, whatever `--cpu` says.
    cpu: str | None = None

    @property
    def trains(self) -> bool:
        return self.twin in LESSONS


def example(name: str, peers: tuple[str, ...] = RUNTIMES) -> Row:
    return Row(name, name, Build(EXAMPLES / f"{name}.pnt"), peers)


def export(twin: str, *options: str) -> Row:
    """Returns a row of the second suite, in which every engine starts from the same ONNX file."""
    peers = ("onnxruntime", "openvino")
    return Row(f"onnx_{twin}", twin, Build(options=options), peers, group="onnx")


GPT2 = Build(EXAMPLES / "gpt2.pnt")
BERT = Build(MODELS / "bert_encoder.pnt")
FIXED_LENGTH = ("--shape", "tokens=128")

F32_ROWS = (
    example("conv_layer", WITH_IREE),
    example("mlp", WITH_IREE),
    example("lenet", WITH_IREE),
    example("alexnet", WITH_IREE),
    example("vgg16"),
    example("resnet18"),
    example("resnet50"),
    example("mobilenet_v2"),
    example("attention"),
    Row("gpt2_prefill_128", "gpt2", GPT2, WITH_CACHE, text=Text(128)),
    Row("gpt2_prefill_1024", "gpt2", GPT2, WITH_CACHE, text=Text(1024)),
    Row(
        "gpt2_decode",
        "gpt2",
        GPT2,
        peers=(*WITH_CACHE, "llama_cpp", MEMORY),
        traffic=count_decode_bytes(128),
        text=Text(120, steps=16),
    ),
    Row("bert_128", "bert_encoder", Build(BERT.source, FIXED_LENGTH), group="encoders"),
    Row("vit", "vit", Build(EXAMPLES / "vit.pnt"), group="encoders"),
    Row(
        "gpt2_dynamic",
        "gpt2",
        GPT2,
        peers=(),
        rivals={"fixed": Build(GPT2.source, FIXED_LENGTH)},
        text=Text(128),
        group="lengths",
    ),
    Row(
        "bert_dynamic",
        "bert_encoder",
        BERT,
        peers=(),
        rivals={"fixed": Build(BERT.source, FIXED_LENGTH)},
        group="lengths",
    ),
    *map(export, (*VISION_EXPORTS, *VISION_VARIANTS, *FAMILIES["scenes"], *FAMILIES["speech"])),
    *map(export, ("style_transfer", "bert_encoder", "vit")),
    export("minilm", "--shape", "input_ids=1x<=512"),
    Row(
        "onnx_resnet50",
        "resnet50",
        Build(),
        peers=(),
        rivals={"pnt": Build(EXAMPLES / "resnet50.pnt")},
        group=None,
    ),
    Row("matmul", "matmul", Build(MODELS / "matmul.pnt"), (PEAK,), flops=2 * 1024**3, group=None),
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
    *(
        Row(name, name, Build(lesson.source), ("pytorch", "inductor"), group="training")
        for name, lesson in LESSONS.items()
    ),
)


def narrowed(name: str, precision: str, peers: tuple[str, ...], group: str) -> Row:
    """Returns an f32 row at another precision.

    The tolerance only catches a wrong result. `--accuracy` measures what a precision costs.
    """
    [row] = (row for row in F32_ROWS if row.name == name)
    tolerance = 0.05 if precision == "bf16" else 0.3
    row = replace(row, name=f"{name}_{precision}", precision=precision, tolerance=tolerance)
    return replace(row, peers=peers, group=group, traffic=0)


INT8 = ("resnet18", "resnet50", "mobilenet_v2")
TRANSFORMERS = ("attention", "gpt2_prefill_128", "gpt2_prefill_1024", "gpt2_decode")
BF16 = ("conv_layer", "alexnet", "vgg16", *INT8, *TRANSFORMERS)

ROWS = (
    *F32_ROWS,
    *(
        replace(row, name=f"{row.name}_avx2", peers=("openvino",), group="avx2", cpu=AVX2)
        for row in F32_ROWS
        if row.group == "f32"
    ),
    *(narrowed(name, "bf16", ("openvino",), "bf16") for name in BF16),
    *(narrowed(name, "int8", ("onnxruntime", "openvino"), "int8") for name in INT8),
    *(narrowed("gpt2_decode", bits, ("llama_cpp",), "weights") for bits in ("int8", "int4")),
)
