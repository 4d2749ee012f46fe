"""Times pantile beside other engines, on the same weights and inputs."""

import argparse
import fnmatch
import os
import sys
from contextlib import closing
from pathlib import Path

from bench import estimator, hls, report, schedules
from bench.paths import PANTILE
from bench.rows import AVX2, DEFAULT_PEERS, PEERS, ROWS
from bench.session import Session

NAMES = [row.name for row in ROWS]
SUITES = list(dict.fromkeys(row.group for row in ROWS if row.group))
COMMANDS = {"hls": hls.main, "estimator": estimator.main, "schedules": schedules.main}


def parse_arguments() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog=f"These commands have their own --help: ./dev bench {{{','.join(COMMANDS)}}}",
    )
    parser.add_argument(
        "rows",
        nargs="*",
        metavar="ROW",
        help=f"suites ({' '.join(SUITES)}), names or globs (default: {' '.join(NAMES)})",
    )
    parser.add_argument(
        "--threads", nargs="+", type=int, default=[1, 2][:cores], metavar="N", help="default: 1 2"
    )
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="default: 5")
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=PEERS,
        default=DEFAULT_PEERS,
        help=f"give none to time pantile alone (default: {' '.join(DEFAULT_PEERS)})",
    )
    parser.add_argument(
        "--cpu",
        default="native",
        help=f"what pantile, IREE and the peak probe are compiled for; {AVX2} holds OpenVINO too",
    )
    parser.add_argument(
        "--prepare", action="store_true", help="only make the rows' weights and the peers' models"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every round's time")
    parser.add_argument(
        "--calls", action="store_true", help="in place of the rows, time the Python package's calls"
    )
    parser.add_argument(
        "--accuracy",
        nargs="*",
        choices=("fashion", "resnet50", "gpt2"),
        help="in place of the rows, measure what reduced precision costs (default: all three)",
    )
    arguments = parser.parse_args()

    for pattern in arguments.rows:
        if pattern not in SUITES and not fnmatch.filter(NAMES, pattern):
            parser.error(f"no row matches '{pattern}'; the rows are {', '.join(NAMES)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not all(1 <= threads <= cores for threads in arguments.threads):
        parser.error(f"--threads must be from 1 to {cores}, the number of usable cores")
    if not PANTILE.is_file():
        parser.error(f"there is no compiler at {PANTILE}; run ./dev build")
    return arguments


def main() -> int:
    if sys.argv[1:] and sys.argv[1] in COMMANDS:
        return COMMANDS[sys.argv[1]](sys.argv[2:])
    arguments = parse_arguments()
    if arguments.calls:
        # Only this needs the package, which is not built when PANTILE_BIN is set.
        from bench import calls

        print(*calls.report(arguments.rounds), sep="\n")
        return 0
    if arguments.accuracy is not None:
        # This imports PyTorch, which would count in the compiler's peak memory.
        from bench import fidelity

        for table in fidelity.report(arguments.accuracy):
            print(table, end="\n\n", flush=True)
        return 0
    session = Session(arguments.threads, arguments.rounds, arguments.peers, arguments.cpu)
    with closing(session):
        for row in ROWS:
            if not any(
                p == row.group or fnmatch.fnmatch(row.name, p) for p in arguments.rows or "*"
            ):
                continue
            if arguments.prepare:
                session.prepare(row)
                continue
            for comparison in session.measure(row):
                print(report.format_progress(comparison), file=sys.stderr)
            # A long run that is cut short leaves what it has found.
            if arguments.json:
                arguments.json.write_text(report.to_json(session.results, arguments.cpu))
    if not arguments.prepare:
        print(f"\n{report.to_markdown(session.results)}")

    return 1 if session.results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
