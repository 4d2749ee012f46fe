"""Times a language model's prefill or decode, the same way on every engine."""

from collections.abc import Iterator
from typing import Protocol

from bench.accuracy import Array
from bench.engines import Job, Runner


class Decoder(Protocol):
    """A language model with its key-value cache."""

    def reset(self) -> None:
        """Empties the cache."""

    def feed(self, tokens: Array) -> Array:
        """Adds `tokens` to the cache, and returns the logits that follow the last."""


def make_runner(decoder: Decoder, job: Job) -> Runner:
    text, [tokens] = job.row.text, job.assets.inputs()
    assert text
    following: Iterator[Array] = iter(())

    def prefill() -> Array:
        nonlocal following
        following = iter(tokens[text.prompt :, None])
        decoder.reset()
        return decoder.feed(tokens[: text.prompt])

    def decode() -> Array:
        return decoder.feed(next(following))

    def compute() -> list[Array]:
        logits = prefill()
        for _ in range(text.steps):
            logits = decode()
        return [logits]

    return Runner(decode, compute, prefill, text.steps) if text.steps else Runner(prefill, compute)
