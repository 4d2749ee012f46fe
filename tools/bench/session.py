"""Compiles each row, and times its engines in alternating rounds."""

import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.assets import Assets, prepare
from bench.compiler import Compilation, CompileError, compile_model
from bench.engines import Job
from bench.library import read_manifest
from bench.paths import CACHE
from bench.results import Comparison, Footprint, Results, Timing
from bench.rows import PEERS, SUBJECT, Row
from bench.worker import EngineError, Worker


def measure_footprint(compilation: Compilation, assets: Assets) -> Footprint:
    manifest = read_manifest(compilation.directory)
    files = [*compilation.directory.glob("*.so"), *compilation.directory.glob("*.weights")]
    return Footprint(
        seconds=compilation.seconds,
        peak_bytes=compilation.peak_bytes,
        checkpoint_bytes=assets.weights.stat().st_size,
        weights_bytes=manifest["weights_bytes"],
        code_bytes=sum(file.stat().st_size for file in files) - manifest["weights_bytes"],
        arena_bytes=manifest["arena_bytes"],
    )


@dataclass
class Session:
    thread_counts: Sequence[int]
    rounds: int
    peers: Collection[str]
    cpu: str
    results: Results = field(default_factory=Results)
    # By contestant and thread count. They last from row to row, as some take seconds to start.
    _workers: dict[tuple[str, int], Worker] = field(default_factory=dict)

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def measure(self, row: Row) -> Iterator[Comparison]:
        assets = prepare(row.twin)
        with TemporaryDirectory(dir=CACHE) as scratch:
            directories = self._compile(row, assets, Path(scratch))
            for peer in row.peers:
                if peer in self.peers or peer not in PEERS:
                    directories[peer] = Path(scratch)
            for threads in self.thread_counts:
                jobs = {
                    name: Job(row, assets, threads, self.cpu, directory)
                    for name, directory in directories.items()
                }
                self.results.comparisons.append(Comparison(row, threads, self._race(jobs)))
                yield self.results.comparisons[-1]

    def _fail(self, what: str, error: Exception) -> None:
        self.results.failures.append(what)
        print(f"{what} failed: {error}", file=sys.stderr)

    def _compile(self, row: Row, assets: Assets, scratch: Path) -> dict[str, Path]:
        if row.trains:
            # The trainer compiles in its worker, and new workers make peak memory compare.
            self.close()
            return {SUBJECT: scratch}
        directories = {}
        for name, build in {SUBJECT: row.build, **row.rivals}.items():
            weights = ("--weights", assets.weights) if build.source else ()
            options = (*weights, "--cpu", self.cpu, *build.options)
            options += ("--precision", row.precision)
            if row.precision == "int8" and not row.text:
                options += ("--calibrate", assets.samples())
            try:
                compilation = compile_model(build.source or assets.onnx, scratch / name, *options)
            except CompileError as error:
                self._fail(f"compiling {row.name} ({name})", error)
                continue
            directories[name] = compilation.directory
            if name == SUBJECT:
                self.results.footprints[row.name] = measure_footprint(compilation, assets)
        return directories

    @contextmanager
    def _use_worker(self, name: str, job: Job, timings: dict[str, Timing]) -> Iterator[Worker]:
        """Gives a contestant's worker. If it fails, it is reported and leaves `timings`."""
        key = name, job.threads
        if key not in self._workers:
            self._workers[key] = Worker(name if name in job.row.peers else SUBJECT, job.threads)
        try:
            yield self._workers[key]
        except EngineError as error:
            self._fail(f"{job.row.name} on {name} (threads: {job.threads})", error)
            self._workers.pop(key).close()
            timings.pop(name, None)

    def _race(self, jobs: dict[str, Job]) -> dict[str, Timing]:
        timings: dict[str, Timing] = {}
        for name, job in jobs.items():
            with self._use_worker(name, job, timings) as worker:
                timings[name] = Timing(worker.load(job))
        for index in range(self.rounds):
            # The order turns round each time, so that a drift in speed favours nobody.
            for name in list(timings)[:: -1 if index % 2 else 1]:
                with self._use_worker(name, jobs[name], timings) as worker:
                    timings[name].rounds.append(worker.time())
        for name in list(timings):
            with self._use_worker(name, jobs[name], timings) as worker:
                worker.unload()
        return timings
