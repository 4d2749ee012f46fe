"""What the benchmark finds, and the ratios that follow from it."""

import statistics
from dataclasses import dataclass, field

from bench.rows import MEMORY, SUBJECT, Row
from bench.worker import Loaded


@dataclass(frozen=True)
class Timing:
    loaded: Loaded
    # The seconds of one run, in each round. A peer that is far behind leaves early.
    rounds: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.rounds)


@dataclass(frozen=True)
class Comparison:
    """One row at one thread count."""

    row: Row
    threads: int
    timings: dict[str, Timing]
    # The longer of the times that its arithmetic and its traffic take at the machine's best.
    least_seconds: float | None = None

    @property
    def fastest_peer(self) -> str | None:
        peers = [name for name in self.timings if name not in (SUBJECT, MEMORY)]
        return min(peers, key=lambda name: self.timings[name].median, default=None)

    def ratios_to(self, name: str | None) -> list[float]:
        """Returns an engine's time over pantile's in each round, or nothing if one is missing."""
        if SUBJECT not in self.timings or name is None or name not in self.timings:
            return []
        rounds = self.timings[name].rounds, self.timings[SUBJECT].rounds
        return [theirs / ours for theirs, ours in zip(*rounds, strict=False)]

    @property
    def ratios(self) -> list[float]:
        return self.ratios_to(self.fastest_peer)

    @property
    def bandwidth_share(self) -> float | None:
        """How much of the machine's measured memory bandwidth pantile puts to use."""
        shares = self.ratios_to(MEMORY)
        return statistics.median(shares) if shares else None

    @property
    def limit_share(self) -> float | None:
        """The machine's least time over pantile's. Fewer multiplications can take it above 1."""
        if self.least_seconds is None or SUBJECT not in self.timings:
            return None
        return self.least_seconds / self.timings[SUBJECT].median

    @property
    def ratio(self) -> float | None:
        return statistics.median(self.ratios) if self.ratios else None


@dataclass(frozen=True)
class Footprint:
    """What it took to compile a row, and what came out."""

    seconds: float
    peak_bytes: int
    checkpoint_bytes: int
    weights_bytes: int
    code_bytes: int
    arena_bytes: int
    # The most that the arena's tensors hold at one time.
    live_bytes: int


@dataclass(frozen=True)
class Results:
    comparisons: list[Comparison] = field(default_factory=list)
    footprints: dict[str, Footprint] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    def geometric_means(self, group: str) -> dict[int, float]:
        """Returns the mean ratio of a group's rows for each thread count at which all have one."""
        ratios: dict[int, list[float | None]] = {}
        for comparison in self.comparisons:
            if comparison.row.group == group:
                ratios.setdefault(comparison.threads, []).append(comparison.ratio)
        return {
            threads: statistics.geometric_mean(filter(None, values))
            for threads, values in ratios.items()
            if all(values)
        }
