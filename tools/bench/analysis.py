"""Times `pantile analyze`, and checks that profiles add up: `python -m bench.analysis`."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from bench.paths import EXAMPLES, PANTILE

LONGEST_ANALYSIS_SECONDS = 1
LARGEST_PROFILE_ERROR = 0.05
PROFILED = ("lenet", "conv_layer", "mobilenet_v2", "resnet50", "bert")


def report_of(*arguments: str | Path) -> Any:
    return json.loads(subprocess.check_output([PANTILE, *arguments, "--json"]))


def main() -> int:
    start = time.perf_counter()
    report_of("analyze", EXAMPLES / "gpt2.pnt")
    seconds = time.perf_counter() - start
    print(f"gpt2: analysed in {seconds:.2f} s, with the host's measurement")
    errors = []
    for name in PROFILED:
        report = report_of("bench", EXAMPLES / f"{name}.pnt", "--profile", "--seconds", "2")
        errors.append(sum(kernel["ms"] for kernel in report["kernels"]) / report["median_ms"] - 1)
        print(f"{name}: its kernels add up to {errors[-1]:+.1%} off the unprofiled time")
    return seconds > LONGEST_ANALYSIS_SECONDS or max(map(abs, errors)) > LARGEST_PROFILE_ERROR


if __name__ == "__main__":
    sys.exit(main())
