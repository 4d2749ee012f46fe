"""Estimates FPGA designs for models that have published results, and simulates each."""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from bench.compiler import compile_model
from bench.paths import EXAMPLES, PACKAGE

MODELS = PACKAGE / "models" / "hls"


@dataclass(frozen=True)
class Design:
    source: Path
    device: str
    clock: float
    # In cycles.
    goal: int
    published: int | None = None
    options: tuple[str, ...] = ()
    # For int8: the shape of one calibration sample.
    sample: tuple[int, ...] = ()
    # For a decoder, whose goal is for one token: the bits that a weight takes.
    bits: float = 0


def capped(dsp: int, lut: int) -> tuple[str, ...]:
    return ("--dsp", str(dsp), "--lut", str(lut))


def stream_hls(name: str, goal: int, cycles: int, dsp: int, lut: int) -> Design:
    """Stream-HLS (Basalama and Cong, FPGA 2025), opt5: its DSPs, and 1.25 times its LUTs."""
    return Design(MODELS / f"{name}.pnt", "u280", 3.33, goal, cycles, capped(dsp, lut * 5 // 4))


def alexnet_cycles(gigaflops: float) -> int:
    return round(2 * 665_784_864 / gigaflops / 10)


IMAGE = (3, 224, 224)
DESIGNS = {
    "residual_block": stream_hls("residual_block", 300_000, 2_092_531, 300, 37_954),
    "depthwise_separable": stream_hls("depthwise_separable", 33_000, 134_541, 572, 40_327),
    "self_attention": stream_hls("self_attention", 14_000, 35_143, 3216, 394_030),
    "feed_forward": stream_hls("feed_forward", 65_997, 65_997, 2944, 321_646),
    "gemm": stream_hls("gemm", 24_051, 24_051, 2552, 150_848),
    # Zhang and others, FPGA 2015, which caps only the DSPs.
    "alexnet_convs": Design(
        MODELS / "alexnet_convs.pnt",
        "vc707",
        10,
        alexnet_cycles(78),
        alexnet_cycles(61.62),
        capped(2240, 303_600),
    ),
    # CODO's synthesis estimate.
    "resnet18_int8": Design(
        EXAMPLES / "resnet18.pnt", "u280", 5, 1_110_000, 2_232_958, capped(1236, 250_000), IMAGE
    ),
    "mlp_int8": Design(EXAMPLES / "mlp.pnt", "kv260", 3.33, 300, None, ("--io", "axis"), (16,)),
}


# GPT-2: the weights of its matrices, its biases and norms, and the keys and values of one token.
MATRICES = 12 * 12 * 768 * 768 + 50_257 * 768
VECTORS = (12 * 13 + 2) * 768
CACHED = 12 * 2 * 768
CONTEXT = 1024
KV260_BYTES_PER_NS = 19.2
DECODER_CLOCK = 3.33


def least_cycles(bits: float, tokens: int) -> float:
    """The time that the KV260's peak bandwidth needs for what one token must read."""
    read = MATRICES * bits / 8 + 4 * (VECTORS + CACHED * tokens)
    return read / KV260_BYTES_PER_NS / DECODER_CLOCK


def decoder(precision: str, bits: float) -> Design:
    """The goal is 70% of that rate, for the last token of the context."""
    goal = int(least_cycles(bits, CONTEXT) / 0.7)
    options = ("--precision", precision, "--lut", "105000")
    return Design(EXAMPLES / "gpt2.pnt", "kv260", DECODER_CLOCK, goal, None, options, bits=bits)


# Each 32 weights of int4 have a scale of 16 bits.
DESIGNS |= {"gpt2_int4": decoder("int4", 4.5), "gpt2_int8": decoder("int8", 8)}

FRAME_COLUMNS = "Device,Design,Cycles,Goal,Over published,GOP/s,Share of peak"
TOKEN_COLUMNS = (
    "Last token's cycles,Goal,Tokens/s,Share of bound,First token's cycles,Share of bound"
)


def describe_frame(design: Design, report: dict[str, Any]) -> list[object]:
    cycles = report["cycles"]
    return [
        design.device, report["architecture"], cycles, design.goal,
        f"{design.published / cycles:.2f}x" if design.published else "",
        f"{2 * report['macs'] / cycles / design.clock:.1f}",
        f"{report['macs'] / cycles / report['multipliers']:.0%}",
    ]  # fmt: skip


def describe_token(design: Design, report: dict[str, Any]) -> list[object]:
    last, first = report["step_cycles"], report["first_step_cycles"]
    return [
        last, design.goal, f"{1e9 / last / design.clock:.1f}",
        f"{least_cycles(design.bits, CONTEXT) / last:.1%}",
        first, f"{least_cycles(design.bits, 1) / first:.1%}",
    ]  # fmt: skip


def measure(name: str, folder: Path) -> list[object]:
    design = DESIGNS[name]
    options = [
        "--weights",
        "random",
        "--target",
        "hls",
        "--device",
        design.device,
        "--clock",
        str(design.clock),
        *design.options,
    ]
    if design.sample:
        np.save(
            folder / "samples.npy",
            np.random.default_rng(0).standard_normal((4, *design.sample), np.float32),
        )
        options += ["--precision", "int8", "--calibrate", str(folder / "samples.npy")]
    project = compile_model(design.source, folder / name, *options)
    report = json.loads((project.directory / "report.json").read_text())
    start = time.perf_counter()
    simulation = subprocess.run(["make", "-sC", project.directory, "csim"], capture_output=True)
    seconds = time.perf_counter() - start
    shutil.rmtree(project.directory)
    return [
        name, *(describe_token if design.bits else describe_frame)(design, report),
        report["dsp"], report["lut"], "FAILS" if simulation.returncode else "passes",
        f"{project.seconds:.1f}", f"{seconds:.1f}",
    ]  # fmt: skip


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="./dev bench hls", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="DESIGN", help=f"default: {' '.join(DESIGNS)}")
    names = parser.parse_args(words).names or list(DESIGNS)
    if unknown := set(names) - set(DESIGNS):
        parser.error(f"no design is named {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as folder:
        rows = {name: measure(name, Path(folder)) for name in names}
    for columns, decodes in ((FRAME_COLUMNS, False), (TOKEN_COLUMNS, True)):
        headers = f"Model,{columns},DSP,LUT,C simulation,Compile s,Simulation s".split(",")
        if own := [row for name, row in rows.items() if bool(DESIGNS[name].bits) == decodes]:
            print(tabulate(own, headers, "github", intfmt=","), end="\n\n")
    print("Cycles, DSPs and LUTs are pantile's estimates. No design has been through Vitis.")
    return 1 if any("FAILS" in row for row in rows.values()) else 0
