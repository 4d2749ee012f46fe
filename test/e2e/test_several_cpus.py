"""One library with code for AVX2 and for AVX-512."""

import subprocess

import numpy as np
import pytest

from bench.library import Model, StatusError, read_manifest
from emulation import build_runner, emulate
from harness import HOST_FLAGS, NEEDED_FLAGS, assert_agree, compile_text, output_of
from test_precision import MLP, normal

BOTH = "x86-64-v3,x86-64-v4"
# With more arguments than registers carry.
SUMS = """
model m(a: f32[N <= 4], b: f32[N], c: f32[N], d: f32[N], e: f32[N]) -> (y: f32[N], total: f32[1]) {
  state seen: f32[1]
  seen = seen + sum(a)
  a + 2 * b + 3 * c + 4 * d + 5 * e, seen
}
"""


def build(directory, cpu, *options, text=MLP):
    options = ("--weights", "random", "--name", "m", "--cpu", cpu, *options)
    return compile_text(text, "native", directory, *options)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build(tmp_path_factory.mktemp("both"), BOTH)


def test_each_cpu_gets_code_that_it_can_run(library, tmp_path):
    inputs = [normal(11, 96)]
    with Model(build(tmp_path, "native", "-O0")) as model:
        expected = model.run(*inputs)
    with Model(library) as model:
        assert_agree(model.run(*inputs), expected)
    runner = build_runner(tmp_path, "cc")
    assert_agree(emulate(runner, "Haswell", library, inputs, expected), expected)
    with pytest.raises(subprocess.CalledProcessError) as failure:
        emulate(runner, "Nehalem", library, inputs, expected)
    assert b"this CPU lacks instructions" in failure.value.stderr


@pytest.mark.skipif(not NEEDED_FLAGS["avx512"] <= HOST_FLAGS, reason="this CPU lacks AVX-512")
def test_the_most_capable_code_is_chosen(library, tmp_path):
    """A weights file fits only the plan that it was packed for, which tells the two apart."""
    assert read_manifest(library)["target"] == {"cpu": "x86-64-v4,x86-64-v3"}
    weights = build(tmp_path, "x86-64-v4", "--external-weights") / "m.weights"
    with Model(library) as inside, Model(library, weights=weights) as outside:
        np.testing.assert_equal(outside.run(normal(2, 96)), inside.run(normal(2, 96)))
    with pytest.raises(StatusError, match="made for other code"):
        Model(library, weights=build(tmp_path, "x86-64-v3", "--external-weights") / "m.weights")


def test_only_the_c_interface_is_exported(library, tmp_path):
    def exported(directory):
        return output_of("nm", "-D", "--defined-only", "-j", directory / "libm.so")

    assert exported(library) == exported(build(tmp_path, "x86-64-v3"))


def test_every_function_reaches_the_chosen_code(tmp_path):
    library = build(tmp_path, BOTH, text=SUMS)
    (tmp_path / "main.c").write_text("""
        #include "m.h"
        #include <stdio.h>
        int main(void) {
          float x[] = {1, 2}, y[2], total;
          int64_t shape, untouched = 0;
          m_model *model;
          printf("%s, ", m_status_message(m_run(NULL, x, x, x, x, x, 2, y, &total)));
          if (m_create(NULL, &model) || m_output_shape(0, 2, &shape))
            return 1;
          /* A call that fails must not change the choice. */
          printf("%d, ", m_create(NULL, NULL));
          m_profile(model, &untouched);
          for (int run = 0; run < 3; ++run) {
            if (run == 2)
              m_reset(model);
            if (m_run(model, x, x, x, x, x, 2, y, &total))
              return 1;
            printf("%g %g, ", y[1], total);
          }
          m_destroy(model);
          printf("%d %d", (int)shape, (int)untouched);
        }""")
    program = tmp_path / "main"
    output_of("cc", "-I", library, tmp_path / "main.c", library / "libm.a", "-o", program)
    for emulator in (), ("qemu-x86_64", "-cpu", "Haswell"):
        printed = output_of(*emulator, program)
        assert printed == "an argument is null or invalid, 1, 30 3, 30 6, 30 3, 2 0"
