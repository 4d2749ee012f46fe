"""Spells results as Markdown tables and as JSON."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict

from tabulate import tabulate

from bench.results import Comparison, Results
from bench.rows import ROWS, SUBJECT
from bench.targets import LOADERS, Budget, check_budgets, find_mean_target, find_row_target

LEGEND = """\
Times are medians in ms. A ratio is the fastest peer's time over pantile's: the median of the
rounds, and their range. Every engine is timed through its leanest Python call, which is much of
the time on the smallest models. The limit is the longer of two times: the row's direct FLOPs at the
measured peak, and its weights, inputs and outputs at the measured bandwidth. Over 100% of it takes
an algorithm with fewer multiplications. The error is pantile's, as a share of the largest
output."""


def format_ms(seconds: float) -> str:
    return f"{seconds * 1e3:.0f}" if seconds >= 0.1 else f"{seconds * 1e3:#.3g}".rstrip(".")


def format_ratio(comparison: Comparison) -> str:
    ratios = comparison.ratios
    return f"{comparison.ratio:.2f} ({min(ratios):.2f}-{max(ratios):.2f})" if ratios else "none"


def format_time(comparison: Comparison, name: str) -> str:
    if name not in comparison.timings:
        return ""
    seconds = comparison.timings[name].median
    work = {"GFLOP/s": comparison.row.flops, "GB/s": comparison.row.traffic}
    rates = (f" ({count / seconds / 1e9:.0f} {unit})" for unit, count in work.items() if count)
    return format_ms(seconds) + "".join(rates)


def format_progress(comparison: Comparison) -> str:
    times = ", ".join(f"{name} {format_time(comparison, name)}" for name in comparison.timings)
    return f"{comparison.row.name}/{comparison.threads}: {times}; ratio {format_ratio(comparison)}"


def format_table(headers: Sequence[str], lines: Iterable[Sequence[object]]) -> str:
    alignment = ["left"] + ["right"] * (len(headers) - 1)
    return tabulate(lines, headers, "pipe", disable_numparse=True, colalign=alignment)


def format_target(ratio: float | None, target: float | None) -> str:
    if ratio is None or target is None:
        return ""
    return f"{target:g} {'met' if ratio >= target else 'MISSED'}"


def format_row(comparison: Comparison, names: Sequence[str]) -> list[object]:
    ours, share = comparison.timings.get(SUBJECT), comparison.limit_share
    return [
        comparison.row.name,
        comparison.threads,
        *(format_time(comparison, name) for name in names),
        format_ratio(comparison),
        format_target(comparison.ratio, find_row_target(comparison.row)),
        "" if share is None else f"{share:.0%}",
        f"{ours.loaded.error:.0e}" if ours else "",
    ]


def format_speed(comparisons: Sequence[Comparison], means: dict[int, float]) -> str:
    names = list(dict.fromkeys([SUBJECT, *(name for c in comparisons for name in c.timings)]))
    group = comparisons[0].row.group
    lines = []
    for threads in sorted({comparison.threads for comparison in comparisons}):
        rows = [format_row(c, names) for c in comparisons if c.threads == threads]
        lines += rows
        if threads in means and len(rows) > 1:
            # The mean of some rows says nothing about the suite's target.
            is_whole = len(rows) == sum(row.group == group for row in ROWS)
            target = format_target(means[threads], find_mean_target(group) if is_whole else None)
            title, blanks = f"geometric mean of {len(rows)}", [""] * len(names)
            lines.append([title, threads, *blanks, f"{means[threads]:.2f}", target])
    headers = [group or "model", "threads", *names, "ratio", "target", "of limit", "error"]
    return format_table(headers, lines)


def format_budget(budget: Budget) -> str:
    measured = f"{budget.measured:.{0 if budget.bound >= 100 else 2}f}"
    bound = f"{'>=' if budget.is_floor else '<='} {budget.bound:.4g}"
    return f"{measured} {bound} {'met' if budget.is_met else 'MISSED'}"


def format_budgets(budgets: Sequence[Budget]) -> str:
    cells = {(budget.model, budget.what): format_budget(budget) for budget in budgets}
    models, columns = (list(dict.fromkeys(keys)) for keys in zip(*cells, strict=True))
    lines = [[model, *(cells.get((model, what), "") for what in columns)] for model in models]
    return format_table(["budgets", *columns], lines)


def format_footprints(results: Results) -> str:
    lines = []
    for name, footprint in results.footprints.items():
        timings = next((c.timings for c in results.comparisons if c.row.name == name), {})
        startups = [
            format_ms(timings[engine].loaded.startup_seconds) if engine in timings else ""
            for engine in (SUBJECT, *LOADERS)
        ]
        large = footprint.peak_bytes, footprint.checkpoint_bytes, footprint.weights_bytes
        small = footprint.code_bytes, footprint.arena_bytes
        sizes = [f"{size / 1e6:.1f}" for size in large] + [f"{size / 1e3:.0f}" for size in small]
        lines.append([name, f"{footprint.seconds:.2f}", *sizes, *startups])
    headers = ["model", "compile s", "peak MB", "checkpoint MB", "weights MB", "code KB"]
    headers += ["arena KB", "start-up ms", *LOADERS]
    return format_table(headers, lines)


def format_training(comparisons: Sequence[Comparison]) -> str:
    lines = [
        [
            comparison.row.name,
            comparison.threads,
            name,
            f"{timing.loaded.startup_seconds:.1f}",
            f"{timing.loaded.peak_bytes / 1e6:.0f}",
            f"{(timing.loaded.peak_bytes - timing.loaded.idle_bytes) / 1e6:.0f}",
        ]
        for comparison in comparisons
        for name, timing in comparison.timings.items()
    ]
    return format_table(["model", "threads", "engine", "start-up s", "peak MB", "added MB"], lines)


def find_groups(results: Results) -> list[str | None]:
    return list(dict.fromkeys(comparison.row.group for comparison in results.comparisons))


def to_markdown(results: Results) -> str:
    parts = []
    for group in find_groups(results):
        comparisons = [c for c in results.comparisons if c.row.group == group]
        parts.append(format_speed(comparisons, results.geometric_means(group) if group else {}))
    parts.append(LEGEND)
    parts += [
        f"{c.row.name} (threads: {c.threads}) reads at {share:.0%} of the memory's bandwidth."
        for c in results.comparisons
        if (share := c.bandwidth_share)
    ]
    if results.footprints:
        parts += [format_footprints(results), "Start-up is loading the model and running it once."]
    if budgets := list(check_budgets(results)):
        parts.append(format_budgets(budgets))
    if training := [c for c in results.comparisons if c.row.trains]:
        parts += [format_training(training), "Added memory is the peak less that before loading."]
    parts += [f"Failed: {failure}" for failure in results.failures]
    return "\n\n".join(parts)


def to_json(results: Results, cpu: str) -> str:
    comparisons = [
        {
            "row": comparison.row.name,
            "threads": comparison.threads,
            "fastest_peer": comparison.fastest_peer,
            "ratio": comparison.ratio,
            "ratios": comparison.ratios,
            "target": find_row_target(comparison.row),
            "limit_share": comparison.limit_share,
            "bandwidth_share": comparison.bandwidth_share,
            "engines": {
                name: {
                    "median_ms": timing.median * 1e3,
                    "rounds_ms": [seconds * 1e3 for seconds in timing.rounds],
                    **asdict(timing.loaded),
                }
                for name, timing in comparison.timings.items()
            },
        }
        for comparison in results.comparisons
    ]
    document = {
        "cpu": cpu,
        "comparisons": comparisons,
        "geometric_means": {g: results.geometric_means(g) for g in find_groups(results) if g},
        "footprints": {name: asdict(footprint) for name, footprint in results.footprints.items()},
        "budgets": [
            asdict(budget) | {"is_met": budget.is_met} for budget in check_budgets(results)
        ],
        "failures": results.failures,
    }
    return json.dumps(document, indent=2) + "\n"
