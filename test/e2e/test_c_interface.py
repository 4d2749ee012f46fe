"""The generated library, as a C programmer meets it."""

import dataclasses
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import torch

from bench.compiler import compile_model
from bench.library import Model, StatusError, read_manifest
from bench.paths import EXAMPLES, PANTILE
from guarded import guard, in_child
from harness import assert_agree, output_of, snapshot


def needed_libraries(path):
    return set(re.findall(r"NEEDED\s+(\S+)", output_of("objdump", "-p", path)))


def test_embedding_example_needs_only_libc(lenet, tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=lenet.image.shape, dtype=np.uint8)
    pixels.tofile(tmp_path / "digit.raw")
    settings = {
        "PANTILE": PANTILE,
        "WEIGHTS": lenet.weights,
        "BUILD": tmp_path,
        "IMAGE": tmp_path / "digit.raw",
        "CFLAGS": "-std=c99 -Wall -Wextra -pedantic -Werror",
    }
    assignments = (f"{name}={value}" for name, value in settings.items())
    printed = output_of("make", "-s", "-C", EXAMPLES / "embed", *assignments, "run")

    [expected] = dataclasses.replace(lenet.twin, inputs=(torch.tensor(pixels / 255),)).reference()
    logits = np.array([re.search("logits: (.*)", printed)[1].split()], dtype=float)
    assert_agree([logits], [expected])
    assert f"class: {expected.argmax()}\n" in printed
    assert needed_libraries(tmp_path / "classify") == {"libc.so.6"}


def test_shared_library_needs_only_libc(lenet):
    assert needed_libraries(lenet.library / "liblenet.so") <= {"libc.so.6"}
    assert "undefined symbol" not in output_of("ldd", "-r", lenet.library / "liblenet.so")


@pytest.mark.parametrize(("file", "table"), [("liblenet.a", "-g"), ("liblenet.so", "-D")])
def test_only_the_models_symbols_are_global(lenet, file, table):
    symbols = output_of("nm", table, "--defined-only", "-j", lenet.library / file).split()
    functions = ["create", "run", "run_packed", "output_shape", "reset", "destroy"]
    assert {f"lenet_{name}" for name in [*functions, "status_message"]} <= set(symbols)
    assert [symbol for symbol in symbols if not symbol.startswith("lenet_")] == []


def test_two_models_link_into_one_cpp_program(lenet, tmp_path):
    compile_model(EXAMPLES / "mlp.pnt", tmp_path, "--weights", "random", "--name", "tagger")
    (tmp_path / "main.cpp").write_text("""
        #include "lenet.h"
        #include "tagger.h"
        #include <cstdio>
        int main() {
          static float image[28 * 28], logits[10], features[16], shares[5];
          lenet_model *first;
          tagger_model *second;
          if (lenet_create(nullptr, &first) || tagger_create(nullptr, &second) ||
              lenet_run(first, image, logits) || tagger_run(second, features, shares))
            return 1;
          lenet_destroy(first);
          tagger_destroy(second);
          std::printf("%.4f", shares[0] + shares[1] + shares[2] + shares[3] + shares[4]);
        }
    """)
    files = [tmp_path / "main.cpp", lenet.library / "liblenet.a", tmp_path / "libtagger.a"]
    output_of("g++", "-Wall", "-Werror", "-I", lenet.library, *files, "-o", tmp_path / "main")
    assert output_of(tmp_path / "main") == "1.0000"


def test_instances_run_side_by_side(lenet):
    def run_often(scale):
        with Model(lenet.library, threads=2) as model:
            return {model.run(scale * lenet.image)[0].tobytes() for _ in range(200)}

    def run_apart_and_together():
        with ThreadPoolExecutor(3) as pool:
            return list(map(run_often, [1, 2, 3])), list(pool.map(run_often, [1, 2, 3]))

    apart, together = in_child(run_apart_and_together)
    assert [len(results) for results in apart] == [1, 1, 1]
    assert together == apart


def test_same_sources_give_the_same_files(lenet, tmp_path):
    compile_model(lenet.source, tmp_path, "--weights", lenet.weights)
    assert snapshot(tmp_path) == snapshot(lenet.library)


def test_compiling_leaves_other_files_alone(lenet, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    compile_model(lenet.source, tmp_path, "--weights", "random")
    (tmp_path / "lenet.h").write_text("stale")
    compile_model(lenet.source, tmp_path, "--weights", lenet.weights)
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert "lenet_create" in (tmp_path / "lenet.h").read_text()


def test_external_weights_change_without_a_new_library(lenet, tmp_path):
    for name, weights in {"old": "random", "new": lenet.weights}.items():
        compile_model(lenet.source, tmp_path / name, "--weights", weights, "--external-weights")
    weights = tmp_path / "new" / "lenet.weights"
    truncated = tmp_path / "truncated.weights"
    truncated.write_bytes(weights.read_bytes()[:-100])

    def run(path):
        try:
            with Model(tmp_path / "old", weights=path) as model:
                return model.run(lenet.image)
        except StatusError as error:
            return str(error)

    assert_agree(in_child(run, weights), lenet.twin.reference())
    assert "weights" in in_child(run, truncated)
    assert "weights" in in_child(run, tmp_path / "absent.weights")


def test_external_weights_are_refused_if_a_scalar_in_the_code_differs(tmp_path):
    for name, scale in {"old": 2, "new": 3}.items():
        model = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["": 18]>
            m (float[2] x) => (float[2] y) <float[2] w = {{1, 2}}, float scale = {{{scale}}}> {{
              sum = Add(x, w) bent = Tanh(sum) y = Mul(bent, scale) }}""")
        onnx.save(model, tmp_path / "m.onnx")
        compile_model(tmp_path / "m.onnx", tmp_path / name, "--external-weights")
    with pytest.raises(StatusError, match="made for other code"):
        Model(tmp_path / "old", weights=tmp_path / "new" / "m.weights")


@pytest.fixture(scope="module")
def batched(tmp_path_factory):
    directory = tmp_path_factory.mktemp("batched")
    return compile_model(EXAMPLES / "dynamic_batch.pnt", directory, "--weights", "random").directory


def test_manifest_states_the_signature(batched):
    manifest = read_manifest(batched)
    assert (manifest["format"], manifest["name"]) == (1, "dynamic_batch")
    assert manifest["sizes"] == [{"name": "N", "min": 1, "max": 32}]
    ports = [*manifest["inputs"], *manifest["outputs"]]
    assert [(p["name"], p["type"], p["shape"], p["max_shape"]) for p in ports] == [
        ("images", "f32", ["N", 3, 32, 32], [32, 3, 32, 32]),
        ("probabilities", "f32", ["N", 10], [32, 10]),
        ("classes", "i64", ["N"], [32]),
    ]


@pytest.mark.parametrize("size", [-1, 0, 33, 2**32 + 1])
def test_size_out_of_range_gives_a_status_and_writes_nothing(batched, size):
    def run():
        with Model(batched) as model:
            buffers = [np.zeros((1, 3, 32, 32), np.float32), *model.allocate_outputs([1])]
            buffers = [guard(buffer, "end", writable=False) for buffer in buffers]
            with pytest.raises(StatusError) as error:
                model.check(model.bind(buffers, [size])())
            return str(error.value)

    assert "size" in in_child(run)
