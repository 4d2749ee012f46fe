"""pantile as `cmake --install` leaves it, used from projects that know nothing of its sources."""

import json
import subprocess

import numpy as np
import onnx
import pytest
from safetensors.numpy import save_file

from bench.paths import PANTILE
from harness import output_of

BUILD = PANTILE.parents[1]
pytestmark = pytest.mark.skipif(
    not (BUILD / "cmake_install.cmake").exists(), reason="the compiler is not in a build tree"
)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """It is moved once it is installed, so nothing in it can depend on its place."""
    first = tmp_path_factory.mktemp("install") / "first"
    output_of("cmake", "--install", BUILD, "--prefix", first)
    return first.rename(first.with_name("my tools"))


def test_the_installed_example_builds(prefix, tmp_path):
    example = prefix / "share/doc/pantile/examples/embed"
    output_of("cmake", "-S", example, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path)
    assert "logits: " in output_of(tmp_path / "classify")
    dynamic = output_of("objdump", "-p", prefix / "bin/pantile")
    assert str(BUILD) not in dynamic


def test_the_compiler_loads_no_library_from_the_current_directory(tmp_path):
    (tmp_path / "libstdc++.so.6").write_text("not a library")
    output_of("env", "-C", tmp_path, PANTILE, "--version")


PROJECT = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.21)
        project(user LANGUAGES C)
        find_package(Pantile 0.1 REQUIRED)
        pantile_add_model(my-net NAME net MODEL net.pnt WEIGHTS checkpoint OPTIONS --schedule s.pnt)
        add_executable(main main.c)
        target_link_libraries(main PRIVATE my-net)
    """,
    "main.c": """
        #include "net.h"
        #include <stdio.h>
        int main(void) {
          net_model *model;
          float x = 1, y;
          return net_create(NULL, &model) || net_run(model, &x, &y) || printf("%g", y) < 0;
        }
    """,
    "net.pnt": 'import "my café.pnt"\nmodel m(x: f32[1]) { x * (param w: f32[1]) + C }',
    "my café.pnt": "const C = 10",
    "s.pnt": "",
    "checkpoint/model.safetensors.index.json": json.dumps({"weight_map": {"w": "1.safetensors"}}),
}


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_model_is_compiled_again_when_its_files_change(generator, prefix, tmp_path):
    source, build = tmp_path / "my project", tmp_path / "build"
    (source / "checkpoint").mkdir(parents=True)
    for name, text in PROJECT.items():
        (source / name).write_text(text)

    def set_weight(value):
        save_file({"w": np.float32([value])}, source / "checkpoint/1.safetensors")

    def run():
        printed = output_of("cmake", "--build", build)
        return "Compiling the model" in printed, output_of(build / "main")

    set_weight(2)
    output_of("cmake", "-G", generator, "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert run() == (True, "12")
    assert run() == (False, "12")
    set_weight(3)
    assert run() == (True, "13")
    (source / "my café.pnt").write_text("const C = 20")
    assert run() == (True, "23")
    (source / "s.pnt").write_text("# Still empty.")
    assert run() == (True, "23")
    (source / "net.pnt").write_text("model m(x: f32[1]) { x - (param w: f32[1]) }")
    (source / "my café.pnt").unlink()
    assert run() == (True, "-2")


def test_a_project_that_cross_compiles_must_name_a_cpu(prefix, tmp_path):
    (tmp_path / "m.pnt").write_text("model m(x: f32[4]) { -x }")
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.21)
        project(user LANGUAGES NONE)
        find_package(Pantile REQUIRED)
        pantile_add_model(m MODEL m.pnt ${MORE})
    """)
    configure = ("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-DCMAKE_SYSTEM_NAME=Linux")
    configure += ("-DCMAKE_SYSTEM_PROCESSOR=aarch64", f"-DCMAKE_PREFIX_PATH={prefix}")
    refused = subprocess.run(configure, capture_output=True, text=True)
    assert "would be compiled for this machine" in refused.stderr
    output_of(*configure, "-DMORE=OPTIONS;--cpu;cortex-a53")
    output_of("cmake", "--build", tmp_path / "build")
    assert "armv8-a" in (tmp_path / "build/m.pantile/manifest.json").read_text()


def test_a_depfile_lists_external_data_and_samples(tmp_path):
    helper = onnx.helper
    x, y = (helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [1, 32]) for n in "xy")
    weight = onnx.numpy_helper.from_array(np.eye(32, dtype=np.float32), "w")
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "g", [x], [y])
    graph.initializer.append(weight)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="$ #.bin")
    np.save(tmp_path / "x.npy", np.ones((4, 32), np.float32))
    options = ("--precision", "int8", "--calibrate", tmp_path / "x.npy", "-o", tmp_path / "out")
    output_of(PANTILE, "compile", tmp_path / "m.onnx", *options, "--depfile", tmp_path / "m.d")
    rule = (tmp_path / "m.d").read_text().replace(f"{tmp_path}/", "")
    assert rule.split(" \\\n  ") == ["out/manifest.json:", "m.onnx", r"$$\ \#.bin", "x.npy\n"]


def test_vim_highlights_a_model(prefix, tmp_path):
    line = 'model m(state: f32) { state |> h[0].fc: linear(8) } # "a"'
    (tmp_path / "m.pnt").write_text(line)
    groups = "map(range(1, col('$')), {_, c -> synIDattr(synID(1, c, 0), 'name')})"
    output_of(
        *("vim", "-Nesu", "NONE", "-i", "NONE", "--cmd", "filetype on | syntax on"),
        *("--cmd", f"let &rtp .= ',{prefix}/share/pantile/editors/vim' | runtime! ftdetect/*.vim"),
        *("-c", f"call writefile({groups}, '{tmp_path}/groups') | quit", tmp_path / "m.pnt"),
    )
    found = (tmp_path / "groups").read_text().splitlines()
    expected = {"model": "Keyword", "state": "", "f32": "Type", "h[": "Label", "8": "Number"}
    for word, group in {**expected, '"a"': "Comment"}.items():
        assert found[line.index(word)].removeprefix("pantile") == group
