"""Models that the transformers library defines, with their published weights."""

from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from bench.twins import LOGITS_STRIDE
from bench.twins.twin import Twin

GPT2 = "openai-community/gpt2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
BERT = "google-bert/bert-base-uncased"
VIT = "google/vit-base-patch16-224"

# Real text gives the outlying activations that trained models have, and random tokens do not.
TEXT = """\
The harbour wakes before the town does. By five the first boats have cleared the wall, and the \
gulls that followed them out are drifting back to the roofs. Those roofs are the reason that \
painters come here: row upon row of red clay, each tile curved so that it laps over the next. \
They arrived three hundred years ago as ballast, in ships that left again full of wool. """


def tokenize(repository: str, count: int) -> Tensor:
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    return torch.tensor(tokenizer.encode(TEXT * (count // 50 + 1)).ids[:count])


def load(kind: Any, repository: str, **settings: object) -> Any:
    # It would list each of the checkpoint's heads that the model leaves out.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return kind.from_pretrained(repository, dtype=torch.float32, **settings)


def publish(module: nn.Module, repository: str, *inputs: Tensor) -> Twin:
    return Twin(module.eval(), inputs, Path(hf_hub_download(repository, "model.safetensors")))


class Wrapper(nn.Module):
    """Gives a model of the library the inputs and results of its example."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model


class Decoder(Wrapper):
    """Gives the logits that follow every prefix whose length is a multiple of `LOGITS_STRIDE`."""

    def forward(self, tokens: Tensor) -> Any:
        ends = torch.arange(LOGITS_STRIDE - 1, len(tokens), LOGITS_STRIDE)
        return self.model(tokens[None], logits_to_keep=ends, use_cache=False).logits[0]


class Bert(Wrapper):
    def forward(self, tokens: Tensor, segments: Tensor, mask: Tensor) -> Any:
        # Given a mask of booleans, an export guards every softmax against NaN.
        bias = (mask - 1).to(self.model.dtype) * torch.finfo(torch.float32).max
        bias = bias.expand(1, 1, len(mask), -1)
        return self.model(tokens[None], bias, segments[None])[0][0]


class Classifier(Wrapper):
    def forward(self, image: Tensor) -> Any:
        return self.model(image).logits


def gpt2() -> Twin:
    # The default activation is the same function, in several passes over memory.
    model = load(transformers.GPT2LMHeadModel, GPT2, activation_function="gelu_pytorch_tanh")
    return publish(Decoder(model), GPT2, tokenize(GPT2, 1024))


def smollm2() -> Twin:
    """The library computes this model's norms and angles in f32, even for a float64 reference."""
    model = load(transformers.LlamaForCausalLM, SMOLLM2)
    return publish(Decoder(model), SMOLLM2, tokenize(SMOLLM2, 160))


def two_sentences(length: int, padding: int) -> tuple[Tensor, Tensor, Tensor]:
    """Returns BERT's tokens, segments and mask."""
    mask = (torch.arange(length) < length - padding).long()
    return tokenize(BERT, length) * mask, (torch.arange(length) > length // 2) * mask, mask


def bert() -> Twin:
    return publish(Bert(load(transformers.BertForMaskedLM, BERT)), BERT, *two_sentences(128, 37))


def bert_encoder() -> Twin:
    model = load(transformers.BertModel, BERT, add_pooling_layer=False)
    return publish(Bert(model), BERT, *two_sentences(128, 3))


def vit() -> Twin:
    image = torch.rand(1, 3, 224, 224, generator=torch.Generator().manual_seed(0)) * 2 - 1
    # Under its usual name, the library would give an export a mask that hides nothing.
    transformers.AttentionInterface.register("unmasked", sdpa_attention_forward)
    model = load(transformers.ViTForImageClassification, VIT, attn_implementation="unmasked")
    return publish(Classifier(model), VIT, image)
