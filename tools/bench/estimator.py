"""Scores the FPGA estimator's formulas against reports of Vitis HLS."""

import argparse
import csv
import json
import statistics
import subprocess
from pathlib import Path

from tabulate import tabulate

from bench.paths import PANTILE

Row = dict[str, int]
FLOAT_CORES = ("n_fadd_dsp", "n_fadd_fabric", "n_fmul")


def read_numbers(path: Path) -> list[Row]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [
            {key: int(text) for key, text in row.items() if text.isdigit()}
            for row in csv.DictReader(file)
        ]


def count_within(pairs: list[tuple[Row, Row]], key: str, distance: int) -> str:
    hits = sum(abs(report[key] - estimate[key]) <= distance for report, estimate in pairs)
    return f"{hits} of {len(pairs)} {'exact' if distance == 0 else f'within {distance}'}"


def median_error(pairs: list[tuple[Row, Row]], key: str) -> str:
    errors = [abs(estimate[key] / report[key] - 1) for report, estimate in pairs if report[key]]
    return (
        f"median error {statistics.median(errors):.1%} over {len(errors)}" if errors else "no rows"
    )


def score(loops: list[Row], memories: list[Row]) -> list[tuple[str, str]]:
    questions = json.dumps({"loops": loops, "memories": memories})
    answers = json.loads(
        subprocess.check_output([PANTILE.with_name("pantile-costs")], input=questions, text=True)
    )
    pairs = list(zip(loops, answers["loops"], strict=True))
    large = [pair for pair in pairs if sum(pair[0].get(core, 0) for core in FLOAT_CORES) >= 8]
    blocks = list(zip(memories, answers["memories"], strict=True))
    return [
        ("Loop latency, cycles", count_within(pairs, "loop_cycles", 1)),
        ("DSP", count_within(pairs, "dsp", 0)),
        ("FF, loops with 8 or more float cores", median_error(large, "ff")),
        ("LUT, the same loops", median_error(large, "lut")),
        ("FF, all loops", median_error(pairs, "ff")),
        ("LUT, all loops", median_error(pairs, "lut")),
        ("BRAM18 of arrays in block RAM", count_within(blocks, "bram18", 0)),
        ("", median_error(blocks, "bram18")),
    ]


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="./dev bench estimator", description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="holds loops.csv and memories.csv (see docs/hls.md)"
    )
    folder = parser.parse_args(words).folder
    try:
        loops = read_numbers(folder / "loops.csv")
        with (folder / "memories.csv").open(encoding="utf-8-sig", newline="") as file:
            kinds = [row["kind"] for row in csv.DictReader(file)]
        rows = zip(kinds, read_numbers(folder / "memories.csv"), strict=True)
        # Reports give every deep FIFO one block, whatever it holds.
        memories = [row for kind, row in rows if kind != "fifo" and row["bram18"] > 0]
        print(tabulate(score(loops, memories), ["Estimate", "Against the reports"], "github"))
    except OSError as error:
        parser.error(str(error))
    except KeyError as error:
        parser.error(f"a row in {folder} has no number for {error}")
    return 0
