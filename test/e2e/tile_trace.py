"""Runs the loops that `--emit fused` prints, and watches the tiles that they touch.

It shares no code with the analysis: the boxes come from the slices that tiling built.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from math import prod

VALUE = r"%[\w.]+"


@dataclass(frozen=True)
class Slice:
    """A box of a tensor. Through padding it may reach beyond `bounds`."""

    tensor: str
    bounds: tuple
    offsets: tuple
    sizes: tuple

    def box(self):
        return tuple(
            (max(start, 0), min(start + size, bound))
            for start, size, bound in zip(self.offsets, self.sizes, self.bounds, strict=True)
        )


class Buffer:
    """Holds one tile, and counts the elements that it fetches."""

    def __init__(self):
        self.tile, self.seen = None, set()
        self.largest = self.fetched = self.fetched_again = 0

    def hold(self, task, box):
        if (task, box) == self.tile:
            return
        self.tile, elements = (task, box), prod(max(end - start, 0) for start, end in box)
        self.largest = max(self.largest, elements)
        self.fetched += elements
        self.fetched_again += elements * (self.tile in self.seen)
        self.seen.add(self.tile)


class Trace:
    """`buffers` has one for each operand of the kernel's reduction, the result's last."""

    def __init__(self, text, kernel, tile_loops):
        self.maps = dict(re.findall(r"(#map\d*) = affine_map<\(.*\) -> \((.*)\)>", text))
        self.values, self.hulls, self.task = {}, {}, 0
        self.buffers, self.tile_loops = defaultdict(Buffer), tile_loops
        body = re.search(rf"private @{kernel}\(.*?\n(.*?)\n    return", text, re.S)[1]
        self.run(body.splitlines(), 0)

    def numbers(self, text):
        return tuple(self.values[x] if "%" in x else int(x) for x in text.split(", ") if x)

    def run(self, lines, depth):
        for position, line in enumerate(lines):
            if not line.startswith("  " * (depth + 2) + "%"):
                continue
            result, op, rest = re.match(rf" *({VALUE}) = (\S+?)\b(?=[ (])(.*)", line).groups()
            if op != "scf.for":
                self.values[result] = self.evaluate(op, rest.strip())
                continue
            index, *bounds, carried, initial = re.findall(VALUE, rest)
            end = line[: line.index("%")] + "}"
            body = lines[position + 1 :]
            length = next(i for i, each in enumerate(body) if each.startswith(end))
            for step in range(*(self.values[bound] for bound in bounds)):
                self.values[index], self.values[carried] = step, self.values[initial]
                self.task += "kernel.parallel" in body[length]
                self.run(body[:length], depth + 1)
            self.values[result] = self.values[initial]
        if depth == self.tile_loops:
            for operand, (tensor, box) in self.hulls.items():
                # Each task has new values in the same scratch memory.
                self.buffers[operand].hold(self.task if tensor == "tensor.empty" else None, box)
            self.hulls = {}

    def evaluate(self, op, rest):
        operands = [self.values.get(name) for name in re.findall(VALUE, rest)]
        lists = re.findall(r"\[(.*?)\]", rest)
        if op == "arith.constant":
            return int(rest.split()[0]) if rest.endswith("index") else None
        if op.startswith("affine."):
            expressions = self.maps[rest.split("(")[0]].replace("floordiv", "//")
            results = eval(f"[{expressions}]", {f"d{i}": x for i, x in enumerate(operands)})
            return max(results) if op == "affine.max" else min(results)
        if op in ("kernel.view", "tensor.empty"):
            dynamic, sizes = iter(operands), re.findall(r"(\d+|\?)x", rest.split("tensor<")[-1])
            shape = tuple(next(dynamic) if size == "?" else int(size) for size in sizes)
            return Slice(op, shape, (0,) * len(shape), shape)
        if op in ("tensor.extract_slice", "tensor.pad"):
            source, first, second = operands[0], self.numbers(lists[0]), self.numbers(lists[1])
            if op == "tensor.pad":
                second = tuple(map(sum, zip(source.sizes, first, second, strict=True)))
                first = tuple(-low for low in first)
            offsets = tuple(map(sum, zip(source.offsets, first, strict=True)))
            return Slice(source.tensor, source.bounds, offsets, second)
        if op == "tensor.insert_slice":
            return operands[1]
        assert op in ("linalg.generic", "linalg.fill"), op
        if '"reduction"' in rest:
            self.touch(operands)
        return operands[-1]

    def touch(self, operands):
        for number, operand in enumerate(operands):
            _, hull = self.hulls.get(number, (None, operand.box()))
            pairs = zip(hull, operand.box(), strict=True)
            self.hulls[number] = operand.tensor, tuple((min(a + b), max(a + b)) for a, b in pairs)
