"""Compares -O0 with PyTorch, and optimised code and HLS designs with -O0, on random graphs.

Most of a small compilation is fixed cost, so each model holds several unconnected graphs. A model
that fails is cut down to the fewest layers that still do.
"""

import argparse
import collections
import os
import sys
import tempfile
from pathlib import Path

import torch
from torch.nn import functional

import simulation
from graph import Graph, expression
from guarded import run_guarded
from harness import HOST_FLAGS, MODES, NEEDED_FLAGS, assert_agree
from layers import call
from random_graph import Writer

GRAPHS_PER_MODEL = 10
CPUS = [
    mode
    for mode in ("native", "avx2", "avx512", "sse4")
    if NEEDED_FLAGS.get(mode, set()) <= HOST_FLAGS
]
DESIGNS = ["dataflow", "engine"]
# Few DSPs keep the C++ short.
BUDGET = ("--dsp", "2500", "--lut", "900000")


class ShortWriter(Writer):
    """Writes few layers, of more kinds. All graphs of a model share its batch size."""

    lengths = (3, 7)
    max_elements = 40_000
    max_products = 10_000_000

    def normalize(self, x):
        if self.chance(0.3):
            return call("group_norm", x, self.groups_and_channels(x)[0])
        return call(self.pick("layer_norm", "rms_norm", "log_softmax"), x)

    def extreme(self, x):
        return call(self.pick("max", "min"), x, axes=[self.axis(x)], keepdims=self.chance(0.6))

    def attention(self, x):
        if len(x.shape) != 4:
            raise ValueError("attention needs a batch of heads")
        keys = self.pick(*(y for y in self.values if y.shape == x.shape))
        causal = self.chance(0.5)
        return expression(
            f"attention({{0}}, {{1}}, {{1}}, causal={str(causal).lower()})",
            lambda q, k: functional.scaled_dot_product_attention(q, k, k, is_causal=causal),
            x,
            keys,
        )

    def resize(self, x):
        if len(x.shape) != 4:
            raise ValueError("only an image is resized")
        size = [self.size(), self.size()]
        if self.chance(0.4):
            return call("adaptive_avg_pool2d", x, list(map(min, size, x.shape[2:])))
        return call("upsample", x, size=size, mode="bilinear", align_corners=self.chance(0.5))

    def choose_step(self, x):
        if self.chance(0.85):
            return super().choose_step(x)
        return self.pick(self.normalize, self.normalize, self.extreme, self.attention, self.resize)


class TinyWriter(ShortWriter):
    """A design's weights are C++ text, and its simulation is slow."""

    max_size = 12
    max_elements = 3_000
    max_products = 100_000

    def size(self):
        return self.random.randint(1, self.max_size)

    def channels(self):
        return self.pick(8, 16) if self.chance(0.3) else self.size()


def write_model(seed, variants):
    writer = (TinyWriter if set(variants) & set(DESIGNS) else ShortWriter)(seed)
    writer.dynamic &= "dataflow" not in variants
    outputs = []
    for _ in range(GRAPHS_PER_MODEL):
        writer.values = []
        outputs += writer.write().outputs
    return Graph(outputs, writer.dynamic)


def choose_variants(seed, hls_every):
    """The instruction sets take turns, and so do the architectures."""
    turn, rest = divmod(seed, hls_every)
    design = [] if rest else [DESIGNS[turn % len(DESIGNS)]]
    return [CPUS[(seed + turn) % len(CPUS)], *design]


def get_feeds(graph):
    """Largest first, so that a smaller batch runs in an arena full of stale values."""
    return [graph.feed(), graph.feed(1)] if graph.dynamic else [graph.feed()]


def run_design(graph, architecture, directory):
    directory.mkdir()
    project = graph.compile(directory, *simulation.target("u250", directory, architecture), *BUDGET)
    simulation.assert_passes(project)
    return [
        simulation.run(project, feed, graph.expected(), [len(feed[0])] if graph.dynamic else [])
        for feed in get_feeds(graph)
    ]


def find_faults(graph, variants):
    """Returns what went wrong, by variant. Without -O0 there is nothing to compare others with."""
    faults, feeds, names = {}, get_feeds(graph), graph.output_names
    with tempfile.TemporaryDirectory() as folder:
        for variant in ["O0", *(each for each in variants if each != "O0")]:
            directory = Path(folder, variant)
            try:
                if variant == "O0":
                    oracle = run_guarded(graph.compile(directory, "-O0"), feeds, [1])
                    assert_agree(oracle[0], graph.expected(), names)
                    continue
                if variant in DESIGNS:
                    results = run_design(graph, variant, directory)
                else:
                    results = run_guarded(graph.compile(directory, *MODES[variant]), feeds)
                for outputs, expected in zip(results, oracle, strict=True):
                    assert_agree(outputs, expected, names)
            except Exception as error:
                faults[variant] = str(error)
                if variant == "O0":
                    break
    return faults


def reduce(graph, fails):
    """Drops outputs, or puts their operands in their place, as long as the graph `fails`."""

    def smaller(outputs):
        if (half := len(outputs) // 2) > 1:
            yield from (outputs[:half], outputs[half:])
        for output in outputs:
            others = [each for each in outputs if each is not output]
            yield others
            if operands := [x for x in output.operands if x.operands and x not in others]:
                yield others + list(dict.fromkeys(operands))

    while True:
        candidates = (Graph(each, graph.dynamic) for each in smaller(graph.outputs) if each)
        if (found := next(filter(fails, candidates), None)) is None:
            return graph
        graph = found


def main():
    parser = argparse.ArgumentParser(prog="./dev campaign", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first model's seed (0)")
    parser.add_argument(
        "--models", type=int, default=500, help=f"how many, of {GRAPHS_PER_MODEL} graphs each (500)"
    )
    parser.add_argument(
        "--hls-every", type=int, default=8, help="one model in this many is also a design (8)"
    )
    parser.add_argument("--all-cpus", action="store_true", help="each model for each of them")
    parser.add_argument("--no-reduce", action="store_true", help="print a failure as it is")
    options = parser.parse_args()
    torch.set_num_threads(1)

    tried, failed = collections.Counter(), collections.Counter()
    for seed in range(options.first, options.first + options.models):
        variants = choose_variants(seed, options.hls_every)
        variants = [*CPUS, *variants[1:]] if options.all_cpus else variants
        graph = write_model(seed, variants)
        faults = find_faults(graph, variants)
        tried.update(["O0"] if "O0" in faults else ["O0", *variants])
        failed.update(faults.keys())
        totals = ", ".join(f"{name} {count * GRAPHS_PER_MODEL}" for name, count in tried.items())
        print(f"seed {seed}: {'FAILED' if faults else 'ok'}; graphs so far: {totals}", flush=True)
        for variant, fault in faults.items():
            if not options.no_reduce:
                small = reduce(graph, lambda each, v=variant: v in find_faults(each, [v]))
                fault = f"{small.text}{find_faults(small, [variant]).get(variant, fault)}"
            print(f"{variant}:\n{fault}\n", flush=True)
    print(f"failed: {dict(failed) or 'none'}; {sum(os.times()[:4]):.0f} s of CPU time")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
