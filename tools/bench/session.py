"""Compiles each row, and times its engines in alternating rounds."""

import math
import shutil
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.assets import Assets, prepare
from bench.compiler import Compilation, CompileError, compile_model
from bench.engines import Job
from bench.library import read_manifest
from bench.paths import CACHE
from bench.results import Comparison, Footprint, Results, Timing
from bench.rows import MEMORY, PEAK, PEERS, SUBJECT, Row
from bench.work import count_work
from bench.worker import EngineError, Worker

# After so many rounds, a peer leaves if its best is this much slower than another's worst.
QUALIFYING_ROUNDS = 2
FAR_BEHIND = 1.25
# The sizes at which bandwidth is measured. Below them the call counts, and above them nothing new.
FEWEST_BYTES, MOST_BYTES = 1 << 19, 1 << 28
PEAK_FLOPS = 2 * 10**9


def find_stragglers(timings: dict[str, Timing]) -> list[str]:
    peers = {name: timing.rounds for name, timing in timings.items() if name in PEERS}
    best = min(map(max, peers.values()), default=0)
    return [name for name, rounds in peers.items() if min(rounds) > FAR_BEHIND * best]


def measure_footprint(compilation: Compilation, assets: Assets) -> Footprint:
    manifest = read_manifest(compilation.directory)
    arena = manifest["arena"]
    live = (sum(b["bytes"] for b in arena if b["first"] <= a["first"] <= b["last"]) for a in arena)
    files = [*compilation.directory.glob("*.so"), *compilation.directory.glob("*.weights")]
    return Footprint(
        seconds=compilation.seconds,
        peak_bytes=compilation.peak_bytes,
        checkpoint_bytes=assets.weights.stat().st_size,
        weights_bytes=manifest["weights_bytes"],
        code_bytes=sum(file.stat().st_size for file in files) - manifest["weights_bytes"],
        arena_bytes=manifest["arena_bytes"],
        live_bytes=max(live, default=0),
    )


@dataclass
class Session:
    thread_counts: Sequence[int]
    rounds: int
    peers: Collection[str]
    cpu: str
    results: Results = field(default_factory=Results)
    # By contestant, thread count and CPU. They last from row to row, as some take seconds to start.
    _workers: dict[tuple[str, int, str], Worker] = field(default_factory=dict)
    # By probe, amount, thread count and CPU: how much it does in a second.
    _rates: dict[tuple[str, int, int, str], float] = field(default_factory=dict)
    # The libraries of the last row, by the compiler's arguments. The next may want the same.
    _compiled: dict[tuple[str | Path, ...], Compilation] = field(default_factory=dict)

    def __post_init__(self) -> None:
        CACHE.mkdir(parents=True, exist_ok=True)
        self._scratch = TemporaryDirectory(dir=CACHE)

    def close(self) -> None:
        self._close_workers()
        self._scratch.cleanup()

    def prepare(self, row: Row) -> None:
        """Makes all files that are kept for `row` from one session to the next."""
        assets = prepare(row.twin)
        for peer in self._select_peers(row):
            job = Job(row, assets, 1, row.cpu or self.cpu, Path(self._scratch.name))
            with self._use_worker(peer, job, {}) as worker:
                worker.prepare(job)

    def measure(self, row: Row) -> Iterator[Comparison]:
        assets, cpu = prepare(row.twin), row.cpu or self.cpu
        with TemporaryDirectory(dir=self._scratch.name) as scratch:
            if row.trains:
                # The trainer compiles in its worker, and new workers make peak memory compare.
                self._close_workers()
            directories = (
                {SUBJECT: Path(scratch)} if row.trains else self._compile(row, assets, cpu)
            )
            directories |= dict.fromkeys(self._select_peers(row), Path(scratch))
            for threads in self.thread_counts:
                jobs = {
                    name: Job(row, assets, threads, cpu, directory)
                    for name, directory in directories.items()
                }
                timings = self._race(jobs, self.rounds)
                least = self._find_limit(jobs[SUBJECT]) if SUBJECT in timings else None
                self.results.comparisons.append(Comparison(row, threads, timings, least))
                yield self.results.comparisons[-1]

    def _close_workers(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def _select_peers(self, row: Row) -> list[str]:
        return [peer for peer in row.peers if peer in self.peers or peer not in PEERS]

    def _measure_rate(self, probe: str, amount: int, job: Job) -> float:
        key = probe, amount, job.threads, job.cpu
        if key not in self._rates:
            row = replace(job.row, peers=(probe,), flops=amount, traffic=amount)
            with TemporaryDirectory(dir=self._scratch.name) as scratch:
                timings = self._race({probe: replace(job, row=row, directory=Path(scratch))}, 3)
            self._rates[key] = amount / min(timings[probe].rounds) if timings else math.nan
        return self._rates[key]

    def _find_limit(self, job: Job) -> float | None:
        if job.row.trains or job.row.precision != "f32":
            return None
        work = count_work(job.row, job.assets, job.directory)
        # What fits in a cache is read at that cache's speed.
        size = min(max(1 << int(math.log2(work.traffic)), FEWEST_BYTES), MOST_BYTES)
        return max(
            work.flops / self._measure_rate(PEAK, PEAK_FLOPS, job),
            work.traffic / self._measure_rate(MEMORY, size, replace(job, cpu=self.cpu)),
        )

    def _fail(self, what: str, error: Exception) -> None:
        self.results.failures.append(what)
        print(f"{what} failed: {error}", file=sys.stderr)

    def _compile(self, row: Row, assets: Assets, cpu: str) -> dict[str, Path]:
        directories = {}
        earlier, self._compiled = self._compiled, {}
        for name, build in {SUBJECT: row.build, **row.rivals}.items():
            source = build.source or assets.onnx
            weights = ("--weights", assets.weights) if build.source else ()
            options = (*weights, "--cpu", cpu, *build.options, "--precision", row.precision)
            if row.precision == "int8" and not row.text:
                options += ("--calibrate", assets.samples())
            directory = Path(self._scratch.name) / row.name / name
            try:
                compilation = earlier.pop((source, *options), None) or compile_model(
                    source, directory, *options
                )
            except CompileError as error:
                self._fail(f"compiling {row.name} ({name})", error)
                continue
            self._compiled[source, *options] = compilation
            directories[name] = compilation.directory
            if name == SUBJECT:
                self.results.footprints[row.name] = measure_footprint(compilation, assets)
        for unused in earlier.values():
            shutil.rmtree(unused.directory)
        return directories

    @contextmanager
    def _use_worker(self, name: str, job: Job, timings: dict[str, Timing]) -> Iterator[Worker]:
        """Gives a contestant's worker. If it fails, it is reported and leaves `timings`."""
        key = name, job.threads, job.cpu
        if key not in self._workers:
            self._workers[key] = Worker(name if name in job.row.peers else SUBJECT, job.threads)
        try:
            yield self._workers[key]
        except EngineError as error:
            self._fail(f"{job.row.name} on {name} (threads: {job.threads})", error)
            self._workers.pop(key).close()
            timings.pop(name, None)

    def _race(self, jobs: dict[str, Job], rounds: int) -> dict[str, Timing]:
        timings: dict[str, Timing] = {}
        for name, job in jobs.items():
            with self._use_worker(name, job, timings) as worker:
                timings[name] = Timing(worker.load(job))
        stragglers: list[str] = []
        for index in range(rounds):
            if index == QUALIFYING_ROUNDS:
                stragglers = find_stragglers(timings)
            racing = [name for name in timings if name not in stragglers]
            # The order turns round each time, so that a drift in speed favours nobody.
            for name in racing[:: -1 if index % 2 else 1]:
                with self._use_worker(name, jobs[name], timings) as worker:
                    timings[name].rounds.append(worker.time())
        for name in list(timings):
            with self._use_worker(name, jobs[name], timings) as worker:
                worker.unload()
        return timings
