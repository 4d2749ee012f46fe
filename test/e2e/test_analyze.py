"""The counts of `analyze` and `bench --profile`, against formulas and PyTorch's FLOP counter."""

import json
import random
from itertools import pairwise

import numpy as np
import pytest
import torch
import torchvision
from onnx import TensorProto, helper, numpy_helper, save
from torch.utils.flop_counter import FlopCounterMode

from bench import twins
from bench.paths import EXAMPLES, PANTILE
from harness import analyze, output_of

LAYER = EXAMPLES / "gpt2_layer.pnt"
MACHINE = ("--peak", "100", "--bandwidth", "10")


@pytest.fixture
def analyze_text(tmp_path):
    def run(text, *options):
        (tmp_path / "model.pnt").write_text(text)
        return analyze(tmp_path / "model.pnt", *options)

    return run


def figures(row):
    return row["flops"], row["bytes"], round(row["intensity"], 2), row["bound"]


def rows(report):
    return {row["name"]: row for row in report["layers"]}


def test_conv_layer():
    report = analyze(EXAMPLES / "conv_layer.pnt")
    [conv] = report["layers"]
    assert figures(conv) == figures(report["total"]) == (231_211_008, 1_753_088, 131.89, "compute")
    assert conv["least_ms"] == pytest.approx(231_211_008 / 156e9)


@pytest.mark.parametrize("seed", range(4))
def test_matrix_product(seed, analyze_text):
    m, k, n = random.Random(seed).sample(range(1, 700), 3)
    total = analyze_text(f"model m(a: f32[{m}, {k}], b: f32[{k}, {n}]) {{ a @ b }}")["total"]
    assert (total["flops"], total["bytes"]) == (2 * m * k * n, 4 * (m * k + k * n + m * n))


def test_products_of_a_transformer_layer():
    report = analyze(LAYER)
    assert len(report["layers"]) == 7
    assert figures(report["total"]) == (7_449_083_904, 82_575_360, 90.21, "compute")
    for key in "flops", "bytes":
        assert sum(row[key] for row in report["layers"]) == report["total"][key]
    assert figures(analyze(LAYER, "--shape", "x=1x768")["total"])[2:] == (0.50, "memory")


def test_a_causal_mask_halves_attention():
    report = analyze(LAYER)
    products = sum(rows(report)[name]["flops"] for name in ("scores.matmul", "mix.matmul"))
    gpt2 = analyze(EXAMPLES / "gpt2.pnt", "--shape", "tokens=512")
    causal = rows(gpt2)["h.0.attn.attention"]["flops"]
    assert causal == products / 2
    total = report["total"]
    assert round((total["flops"] - products + causal) / total["bytes"], 2) == 85.33


def test_prefill_and_decode_are_apart():
    prefill = analyze(EXAMPLES / "gpt2.pnt", "--shape", "tokens=512")
    decode = prefill["decode"]
    assert decode["sizes"] == {"T": 1, "context": 512}
    assert rows(prefill)["h.5.mlp.c_fc.matmul"]["bound"] == "compute"
    assert figures(decode["total"])[2:] == (0.50, "memory")
    assert prefill["total"]["parameters"] == 124_439_808
    # One query reads 513 keys and values; appending touches only the new position.
    attention = rows(decode)["h.0.attn.attention"]
    assert (attention["flops"], attention["bytes"]) == (4 * 513 * 768, 4 * 768 * (2 * 513 + 2))
    assert rows(decode)["h.0.attn.append"]["bytes"] == 2 * 4 * 768
    # A lookup reads one row of the table.
    assert rows(decode)["gather"]["bytes"] < 3 * 4 * 768


def count_flops(module, *inputs):
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        module(*inputs)
    return counter


def test_resnet50_agrees_with_pytorch():
    with torch.device("meta"):
        module = torchvision.models.resnet50().eval()
        counter = count_flops(module, torch.empty(1, 3, 224, 224))
    report = analyze(EXAMPLES / "resnet50.pnt")
    assert 2 * report["total"]["macs"] == counter.get_total_flops()
    assert report["total"]["parameters"] == sum(p.numel() for p in module.parameters())
    convolutions = [row for row in report["layers"] if row["op"] == "conv"]
    assert len(convolutions) == 53
    for row in convolutions:
        assert row["flops"] == sum(counter.get_flop_counts()[f"ResNet.{row['name']}"].values())
    assert report["fused"]["bytes"] < report["total"]["bytes"] / 2


@pytest.mark.parametrize("name", ["custom_op", "dcgan", "mobilenet_v2"])
def test_other_convolutions_agree_with_pytorch(name):
    twin = twins.build(name)
    expected = count_flops(twin.module, *twin.inputs).get_total_flops()
    assert 2 * analyze(EXAMPLES / f"{name}.pnt")["total"]["macs"] == expected


def test_an_op_is_counted_by_its_body(analyze_text):
    total = analyze_text("""
        op distance(a: f32[M, K], b: f32[N, K]) -> y: f32[M, N] {
          y[i, j] += abs(a[i, k] - b[j, k])
        }
        model m(a: f32[5, 7], b: f32[3, 7]) { distance(a, b) }
    """)["total"]
    assert (total["flops"], total["macs"], total["bytes"]) == (3 * 105, 0, 4 * (35 + 21 + 15))


@pytest.mark.parametrize(
    ("body", "elements"),
    [
        ("x @ transpose(x)", 80 + 64),
        ("x[0:2] + x[4:6]", 3 * 20),
        ("relu(broadcast_to(x, [3, 8, 10]))", 80 + 240),
        ("x * 2", 2 * 80),
    ],
)
def test_each_byte_counts_once(body, elements, analyze_text):
    assert analyze_text(f"model m(x: f32[8, 10]) {{ {body} }}")["total"]["bytes"] == 4 * elements


def test_fusion_leaves_the_traffic_at_the_edges(analyze_text):
    report = analyze_text("model m(x: f32[4096]) { x |> relu |> exp |> sqrt }")
    assert (report["total"]["bytes"], report["fused"]["bytes"]) == (6 * 16384, 2 * 16384)
    assert [kernel["layers"] for kernel in report["kernels"]] == [["relu", "exp", "sqrt"]]


@pytest.mark.parametrize(("precision", "bits"), [("bf16", 16), ("int8", 8), ("int4", 4.5)])
def test_precision_narrows_the_weights_that_decoding_reads(precision, bits):
    """A group of 32 weights in int4 shares a scale of 16 bits."""
    wide = analyze(LAYER, "--shape", "x=1x768")
    narrow = analyze(LAYER, "--shape", "x=1x768", "--precision", precision)
    assert narrow["total"]["flops"] == wide["total"]["flops"]
    assert narrow["machines"][0]["peak"] == (312e12 if precision == "bf16" else 156e12)
    for key in "total", "fused":
        assert narrow[key]["bytes"] == pytest.approx(6_488_064 * bits / 8, rel=0.05)


def test_int8_convolutions_need_no_calibration():
    report = analyze(EXAMPLES / "resnet18.pnt", "--precision", "int8")
    wide = analyze(EXAMPLES / "resnet18.pnt")
    assert rows(report)["layer2.0.conv2"]["inputs"] == ["u8[1, 128, 28, 28]"]
    assert report["total"]["flops"] == wide["total"]["flops"]
    assert report["fused"]["bytes"] < 0.3 * wide["fused"]["bytes"]
    assert report["machines"][0]["peak"] == 624e12


def test_a_schedule_sets_one_layers_precision(tmp_path):
    (tmp_path / "schedule.pnt").write_text('schedule cpu { "up": precision(bf16), tile(row=8) }')
    wide, mixed = (
        rows(analyze(LAYER)),
        rows(analyze(LAYER, "--schedule", tmp_path / "schedule.pnt")),
    )
    assert wide["up"]["bytes"] - mixed["up"]["bytes"] == 2 * 768 * 3072
    assert wide["down"] == mixed["down"]


def test_onnx(tmp_path):
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, 64, 56, 56]) for n in "xy")
    weight = numpy_helper.from_array(np.ones((64, 64, 3, 3), np.float32), "w")
    node = helper.make_node("Conv", ["x", "w"], ["y"], name="conv", pads=[1] * 4)
    graph = helper.make_graph([node], "g", [x], [y], [weight])
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "m.onnx")
    assert analyze(tmp_path / "m.onnx")["layers"] == analyze(EXAMPLES / "conv_layer.pnt")["layers"]


def test_the_host_is_measured():
    report = json.loads(output_of(PANTILE, "analyze", EXAMPLES / "mlp.pnt", "--json"))
    [host] = report["machines"]
    assert host["name"] == "host"
    assert host["peak"] > 0
    assert host["bandwidth"] > 0


def profile(model, *options):
    command = (PANTILE, "bench", model, "--seconds", "0", "--profile", "--json", *MACHINE)
    return json.loads(output_of(*command, *options))["kernels"]


def test_a_profile_has_the_kernels_of_the_analysis(lenet, tmp_path):
    def describe(kernels):
        return [(set(k["layers"]), k["flops"], k["bytes"], k["schedule"]) for k in kernels]

    kernels = profile(lenet.library, "--trace", tmp_path / "trace.json")
    assert describe(kernels) == describe(analyze(lenet.source)["kernels"])
    assert sum(kernel["share"] for kernel in kernels) == pytest.approx(1)
    for kernel in kernels:
        assert kernel["gflop_per_s"] == pytest.approx(kernel["flops"] / kernel["ms"] / 1e6)
        roofs = kernel["gflop_per_s"] / 100, kernel["gb_per_s"] / 10
        assert kernel["roofline"] == pytest.approx(max(roofs))

    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert [event["name"] for event in slices] == [kernel["layers"][0] for kernel in kernels]
    for before, after in pairwise(slices):
        assert after["ts"] == pytest.approx(before["ts"] + before["dur"])


@pytest.mark.parametrize(("length", "flops"), [(8, 2 * 8 * 16 * 32), (1, 2 * 16 * 32), (3, None)])
def test_a_profile_counts_for_the_steps_that_ran(length, flops, tmp_path):
    source = tmp_path / "model.pnt"
    source.write_text("""
        model m(x: f32[T <= 8, 16]) {
          state cache: f32[<= 64, 16]
          cache = append(cache, x)
          x |> fc: linear(32, bias=false)
        }
    """)
    np.save(tmp_path / "x.npy", np.ones((length, 16), np.float32))
    kernels = profile(source, "--input", tmp_path / "x.npy")
    assert [kernel.get("flops") for kernel in kernels if "fc" in kernel["layers"]] == [flops]
