"""Estimates FPGA designs for models that have published results, and simulates each."""

import argparse
import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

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
    passes = (
        subprocess.run(["make", "-sC", project.directory, "csim"], capture_output=True).returncode
        == 0
    )
    cycles = report["cycles"]
    return [
        name, design.device, report["architecture"], cycles, design.goal,
        f"{design.published / cycles:.2f}x" if design.published else "",
        f"{2 * report['macs'] / cycles / design.clock:.1f}",
        f"{report['macs'] / cycles / report['multipliers']:.0%}",
        report["dsp"], report["lut"], "passes" if passes else "FAILS", f"{project.seconds:.1f}",
    ]  # fmt: skip


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="./dev bench hls", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="DESIGN", help=f"default: {' '.join(DESIGNS)}")
    names = parser.parse_args(words).names or list(DESIGNS)
    if unknown := set(names) - set(DESIGNS):
        parser.error(f"no design is named {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(name, Path(folder)) for name in names]
    headers = "Model,Device,Design,Cycles,Goal,Over published,GOP/s,Share of peak,DSP,LUT"
    headers += ",C simulation,Compile s"
    print(tabulate(rows, headers.split(","), "github", intfmt=","))
    print("\nCycles, DSPs and LUTs are pantile's estimates. No design has been through Vitis.")
    return 1 if any("FAILS" in row for row in rows) else 0
