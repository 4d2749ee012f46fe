"""What pantile aims at: ratios to the fastest peer, and budgets for all else."""

from collections.abc import Iterator
from dataclasses import dataclass

from bench.results import Footprint, Results
from bench.rows import SUBJECT, Row

ROW_TARGETS = {
    "conv_layer": 2.5,
    "mlp": 5,
    "lenet": 3,
    "alexnet": 1.5,
    "vgg16": 2.3,
    "resnet18": 2,
    "resnet50": 1.5,
    "mobilenet_v2": 1.7,
    "attention": 2.5,
    "gpt2_prefill_128": 1.3,
    "gpt2_prefill_1024": 1.6,
    "gpt2_decode": 1.2,
}
# For each suite: the target of its geometric mean, and that of a row with none of its own.
SUITE_TARGETS = {
    "f32": (2, 1),
    "onnx": (1.5, 1),
    "avx2": (1.5, 1),
    "bf16": (1.5, 1.5),
    "int8": (1.5, 1.5),
}
COMPILE_SECONDS = {"resnet50": 10, "gpt2": 20}
CODE_BYTES = {"lenet": 100e3}
# The peers that load a model from a file with no compiler run, so that start-up compares.
LOADERS = ("onnxruntime", "openvino")


def find_row_target(row: Row) -> float | None:
    suite = SUITE_TARGETS.get(row.group or "")
    return ROW_TARGETS.get(row.name, suite[1]) if suite else None


def find_mean_target(group: str | None) -> float | None:
    return SUITE_TARGETS[group][0] if group in SUITE_TARGETS else None


@dataclass(frozen=True)
class Budget:
    model: str
    what: str
    measured: float
    bound: float
    is_floor: bool = False

    @property
    def is_met(self) -> bool:
        return self.measured >= self.bound if self.is_floor else self.measured <= self.bound


def check_footprint(row: Row, footprint: Footprint) -> Iterator[Budget]:
    if row.twin in COMPILE_SECONDS:
        yield Budget(row.name, "compile s", footprint.seconds, COMPILE_SECONDS[row.twin])
    allowed = 3 * footprint.checkpoint_bytes + 500e6
    yield Budget(row.name, "compiler's MB", footprint.peak_bytes / 1e6, allowed / 1e6)
    if row.twin in CODE_BYTES:
        yield Budget(row.name, "code KB", footprint.code_bytes / 1e3, CODE_BYTES[row.twin] / 1e3)
    if footprint.live_bytes:
        yield Budget(row.name, "arena / live", footprint.arena_bytes / footprint.live_bytes, 1.2)


def check_budgets(results: Results) -> Iterator[Budget]:
    """Checks the rows of the first suite. Start-up is that on a row's first thread count."""
    for name, footprint in results.footprints.items():
        first = next(c for c in results.comparisons if c.row.name == name)
        if first.row.group != "f32":
            continue
        yield from check_footprint(first.row, footprint)
        startups = {name: timing.loaded.startup_seconds for name, timing in first.timings.items()}
        peers = [startups[peer] for peer in LOADERS if peer in startups]
        if peers and SUBJECT in startups:
            yield Budget(name, "start-up ratio", min(peers) / startups[SUBJECT], 5, is_floor=True)
