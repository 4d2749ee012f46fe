"""Runs clang-tidy on each source of a finished build that has not passed it before.

A pass is recorded under a hash of all that could change the verdict: the tool, its
configuration, the compile command, and every file that the compiler read.
"""

import argparse
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

TIDY = "clang-tidy-22"
ROOT = Path(__file__).resolve().parents[2]
# Outside the checkout, like ccache's store, so that a fresh clone profits too.
PASSES = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "pantile", "clang-tidy")


@dataclass(frozen=True)
class Unit:
    """A source file, and the file whose existence says that it passed."""

    source: Path
    record: Path


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def read_dependencies(build: Path) -> dict[str, list[str]]:
    """Returns the files that the compiler read for each object file."""
    listing = subprocess.check_output(["ninja", "-t", "deps"], cwd=build, text=True)
    entries = (entry.splitlines() for entry in listing.strip().split("\n\n"))
    return {
        heading.partition(": #deps")[0]: [line.strip() for line in lines]
        for heading, *lines in entries
    }


def find_units(build: Path) -> list[Unit]:
    version = subprocess.check_output([TIDY, "--version"], text=True)
    dependencies = read_dependencies(build)
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        # The build also compiles generated files, and nanobind's.
        if not any(source.is_relative_to(ROOT / folder) for folder in ("lib", "test", "tools")):
            continue
        words = shlex.split(entry["command"])
        names = dependencies[words[words.index("-o") + 1]]
        # A precompiled header holds absolute paths, and its sources are listed too.
        inputs = [build / name for name in names if not name.endswith(".pch")]
        inputs += [path for folder in source.parents for path in folder.glob(".clang-tidy")]
        command = entry["command"].replace(str(ROOT), "")
        key = "\n".join([version, command, *map(digest, inputs)])
        units.append(Unit(source, PASSES / hashlib.sha256(key.encode()).hexdigest()))
    return units


def check(unit: Unit, build: Path) -> bool:
    result = subprocess.run(
        [TIDY, "--quiet", "-p", build, unit.source], capture_output=True, text=True
    )
    name = unit.source.relative_to(ROOT)
    if result.returncode != 0:
        print(f"failed {name}\n{result.stdout}{result.stderr}", flush=True)
        return False
    print(f"passed {name}", flush=True)
    unit.record.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    build = arguments.build.resolve()

    PASSES.mkdir(parents=True, exist_ok=True)
    units = find_units(build)
    pending = [unit for unit in units if not unit.record.exists()]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        failures = list(pool.map(lambda unit: check(unit, build), pending)).count(False)
    print(f"{len(units)} files: {len(units) - len(pending)} unchanged, {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
