"""Models of sequences that have no published weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.twins.twin import Twin, seeded


class CausalAttention(nn.Module):
    def forward(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


class KeywordSpotter(nn.Module):
    """Takes a whole clip."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv1d(40, 64, 5)
        self.gru = nn.GRUCell(64, 128)
        self.classifier = nn.Linear(128, 12)

    def forward(self, frames: Tensor) -> Tensor:
        steps = [frames.new_zeros(self.gru.hidden_size)]
        for frame in self.conv(functional.pad(frames.T, (4, 0))).relu().T:
            steps.append(self.gru(frame, steps[-1]))
        logits: Tensor = self.classifier(torch.stack(steps[1:]))
        return logits


def attention() -> Twin:
    generator = torch.Generator().manual_seed(0)
    inputs = (torch.randn(1, 12, 1024, 64, generator=generator) for _ in "qkv")
    return Twin(CausalAttention().eval(), tuple(inputs))


def streaming_gru() -> Twin:
    return seeded(KeywordSpotter(), 24, 40)
