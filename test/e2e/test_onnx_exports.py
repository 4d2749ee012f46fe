"""What PyTorch's two exporters write, against ONNX Runtime and against the language."""

import re
from collections import Counter

import pytest
import torch
import transformers
from torch import nn
from torch.nn import functional

from bench import twins
from bench.compiler import compile_model
from bench.library import Model
from harness import assert_agree
from onnx_graph import check, emit_graph

EXPORTERS = pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])
pytestmark = pytest.mark.filterwarnings("ignore")


def export(module, inputs, directory, dynamo, **settings):
    """Returns the file and its inputs by name. The old exporter spells out the most in opset 14."""
    feed = {f"x{number}": x.numpy() for number, x in enumerate(inputs)}
    settings |= {"dynamo": dynamo, "input_names": list(feed), "verbose": False}
    path = directory / "model.onnx"
    torch.onnx.export(module.eval(), inputs, path, opset_version=None if dynamo else 14, **settings)
    return path, feed


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect"), nn.GroupNorm(2, 8), nn.SiLU()
        )
        self.middle = nn.Sequential(
            nn.MaxPool2d(2),
            nn.Conv2d(8, 16, 3, padding=2, dilation=2),
            nn.InstanceNorm2d(16),
            nn.PReLU(16),
        )
        self.up = nn.ConvTranspose2d(16, 8, 2, stride=2)

    def forward(self, x):
        skip = self.down(x)
        low = self.middle(skip)
        ways = [
            functional.interpolate(low, skip.shape[2:], mode=m) for m in ("bilinear", "bicubic")
        ]
        return torch.cat([skip, self.up(low), functional.pixel_shuffle(low, 2), *ways], 1)


class Detector(nn.Module):
    """A feature pyramid whose head decodes its boxes."""

    def __init__(self):
        super().__init__()
        self.stem, self.deep = nn.Conv2d(3, 8, 3, 2, 1), nn.Conv2d(8, 8, 3, 2, 1)
        self.head = nn.Conv2d(8, 14, 1)

    def forward(self, x):
        near = functional.hardswish(self.stem(x))
        far = functional.interpolate(functional.leaky_relu(self.deep(near)), scale_factor=2.0)
        batch, _, rows, columns = near.shape
        cells = self.head(near + far).view(batch, 2, 7, rows, columns).permute(0, 1, 3, 4, 2)
        centre, size, scores = cells.sigmoid().split([2, 2, 3], -1)
        grid = torch.stack(
            torch.meshgrid(torch.arange(rows), torch.arange(columns), indexing="ij"), -1
        )
        boxes = torch.cat([(centre * 2 - 0.5 + grid) * 2, (size * 2) ** 2], -1)
        return boxes.flatten(1, 3), *scores.flatten(1, 3).max(-1)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(6, 8, num_layers=2, bidirectional=True, batch_first=True)
        self.gru = nn.GRU(16, 5, batch_first=True)

    def forward(self, x):
        steps, (_, cell) = self.lstm(x)
        return *self.gru(steps), cell


@EXPORTERS
@pytest.mark.parametrize(
    ("kind", "shape"), [(UNet, (1, 3, 12, 10)), (Detector, (2, 3, 16, 12)), (Recurrent, (2, 5, 6))]
)
def test_families(tmp_path, kind, shape, dynamo):
    torch.manual_seed(0)
    check(*export(kind(), (torch.randn(shape),), tmp_path, dynamo))


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        sizes = {"vocab_size": 99, "hidden_size": 64, "intermediate_size": 96}
        counts = {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
        self.model = transformers.LlamaModel(transformers.LlamaConfig(**sizes, **counts))

    def forward(self, tokens, mask):
        return self.model(tokens, mask, use_cache=False).last_hidden_state


@EXPORTERS
def test_a_decoder_of_bounded_length(tmp_path, dynamo):
    torch.manual_seed(0)
    inputs = torch.randint(99, (1, 12)), torch.tensor([[0] * 3 + [1] * 9])
    axis = {1: "T"}
    sizes = (
        {"dynamic_shapes": (axis, axis)} if dynamo else {"dynamic_axes": {"x0": axis, "x1": axis}}
    )
    path, feed = export(Decoder(), inputs, tmp_path, dynamo, **sizes)
    check(path, {name: x[:, :7] for name, x in feed.items()}, "--shape", "x0=1x<=32")
    assert emit_graph(path, "--shape", "x0=1x<=32").count("nn.attention") == 2


class CachedDecoder(Decoder):
    def forward(self, tokens, mask, positions, *past):
        cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        hidden = self.model(tokens, mask, positions, cache, use_cache=True).last_hidden_state
        return hidden, *(x for layer in cache.layers for x in (layer.keys, layer.values))


def test_a_decoder_with_a_cache_and_its_mask(tmp_path):
    torch.manual_seed(0)
    tokens, positions = torch.randint(99, (1, 9)), torch.arange(9)[None]
    mask = (positions != 1).long()
    past, present = ([f"{kind}.{number}" for number in range(4)] for kind in ("past", "present"))
    axes = {"tokens": {1: "T"}, "mask": {1: "P + T"}, "positions": {1: "T"}}
    axes |= {name: {2: "P"} for name in past}
    module, path = CachedDecoder().eval(), tmp_path / "model.onnx"
    examples = tokens[:, 5:], mask, positions[:, 5:], *torch.randn(4, 1, 2, 5, 16)
    names = {"input_names": list(axes), "output_names": ["hidden", *present]}
    torch.onnx.export(module, examples, path, dynamo=False, dynamic_axes=axes, **names)
    with torch.inference_mode():
        expected = Decoder.forward(module, tokens, mask).numpy()

    options = ["--state", "past.*=present.*", "--state", "mask"]
    for shape in ("past.0=1x2x<=32x16", "tokens=1x<=8", "mask=1x<=8"):
        options += ["--shape", shape]
    assert emit_graph(path, *options).count("nn.attention") == 2
    with Model(compile_model(path, tmp_path / "lib", *options).directory) as model:
        for _ in range(2):
            for part in (slice(0, 4), slice(4, 5), slice(5, 8), slice(8, 9)):
                inputs = (x[:, part].numpy() for x in (tokens, mask, positions))
                assert_agree(model.run(*inputs), [expected[:, part]])
            model.reset()


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.randn(16)), nn.Parameter(torch.randn(16))

    def forward(self, x, k, v):
        x = functional.gelu(functional.layer_norm(x, [16], self.weight, self.bias))
        x = functional.scaled_dot_product_attention(x, k, v, is_causal=True)
        x = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
        return 0.5 * x * (1 + torch.tanh(0.7978845608028654 * (x + 0.044715 * x**3)))


BLOCK = """model m(x: f32[2, 4, 12, 16], k: f32[2, 4, 12, 16], v: f32[2, 4, 12, 16]) {
  x |> layer_norm |> gelu |> attention(k, v, causal=true)
    |> rms_norm(eps=1e-6, affine=false) |> gelu(approximate="tanh")
}"""


def count_ops(path):
    ops = re.findall(r"= nn\.(map \w+|\w+)", text := emit_graph(path))
    return Counter(op for op in ops if op != "constant"), text.count("{causal")


@EXPORTERS
def test_spelled_out_layers_become_the_preludes(tmp_path, dynamo):
    torch.manual_seed(0)
    path, feed = export(Block(), tuple(torch.randn(3, 2, 4, 12, 16)), tmp_path, dynamo)
    check(path, feed)
    (tmp_path / "block.pnt").write_text(BLOCK)
    assert count_ops(path) == count_ops(tmp_path / "block.pnt")


@pytest.mark.parametrize("name", ["squeezenet1_1", "shufflenet_v2_x1_0", "mobilenet_v3_large"])
def test_classifiers(tmp_path, name):
    twin = twins.build(name)
    check(*export(twin.module, twin.inputs, tmp_path, dynamo=False))


def test_a_published_encoder_of_bounded_length(tmp_path):
    twin = twins.build("minilm")
    path = tmp_path / "model.onnx"
    path.symlink_to(twin.export)
    tokens, mask, segments = (x[:, :37].numpy().copy() for x in twin.inputs)
    mask[:, 30:] = 0
    feed = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": segments}
    check(path, feed, "--shape", "input_ids=1x<=512")
