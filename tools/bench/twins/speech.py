"""Networks that take sound or its spectrum, and reach pantile as ONNX."""

from typing import Any

import torch
import transformers
from torch import Tensor, nn

from bench.twins import published
from bench.twins.twin import Twin, seeded

SAMPLE_RATE = 16000


class Encoder(published.Wrapper):
    def forward(self, spectrum: Tensor) -> Any:
        return self.model(spectrum).last_hidden_state


class Tagger(nn.Module):
    """Gives the logits of 29 letters for each frame."""

    def __init__(self, layers: nn.RNNBase) -> None:
        super().__init__()
        self.layers = layers
        self.letters = nn.Linear(layers.hidden_size * (1 + layers.bidirectional), 29)

    def forward(self, frames: Tensor) -> Any:
        return self.letters(self.layers(frames)[0])


def noise(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def whisper_encoder() -> Twin:
    """Takes the 30 seconds to which Whisper pads every clip."""
    model = published.load(transformers.WhisperModel, "openai/whisper-tiny")
    return Twin(Encoder(model.encoder).eval(), (noise(1, 80, 3000) / 2,))


def wav2vec2_features() -> Twin:
    """The seven convolutions that turn two seconds of samples into frames."""
    model = published.load(transformers.Wav2Vec2Model, "facebook/wav2vec2-base-960h")
    return Twin(model.feature_extractor.eval(), (noise(1, 2 * SAMPLE_RATE),))


def lstm() -> Twin:
    return seeded(Tagger(nn.LSTM(80, 256, 2, batch_first=True)), 1, 100, 80)


def gru() -> Twin:
    return seeded(Tagger(nn.GRU(80, 128, 2, batch_first=True, bidirectional=True)), 8, 100, 80)
