"""GPT-2's sizes and weights."""

from pathlib import Path

from safetensors.numpy import load_file

from bench.accuracy import Array

VOCABULARY = 50257
CONTEXT = 1024
LAYERS = 12
HEADS = 12
HEAD_SIZE = 64
WIDTH = HEADS * HEAD_SIZE
EPSILON = 1e-5


def read_weights(checkpoint: Path) -> dict[str, Array]:
    """Returns the checkpoint without its causal masks."""
    return {k: array for k, array in load_file(checkpoint).items() if not k.endswith(".attn.bias")}


def count_decode_bytes(context: int) -> int:
    """Returns the least that one token must read: the matrices, and the cache of its context."""
    return 4 * WIDTH * (VOCABULARY + LAYERS * (12 * WIDTH + 2 * context))
