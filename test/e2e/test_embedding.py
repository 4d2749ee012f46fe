"""A generated library as a guest in a long-running program, and `compile` as a guest on a disk."""

import os
import resource
import shlex
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import simulation
from bench.library import Model, read_manifest
from bench.paths import PANTILE
from guarded import in_child
from harness import compile_text, output_of, pantile, snapshot

# It is large enough to be shared among threads, and has a state.
MODEL = """
model m(x: f32[64, 256]) {
  state total: f32[64, 256]
  total = total + (x |> a: linear(512) |> relu |> b: linear(256) |> softmax)
  total
}
"""
X = np.random.default_rng(0).standard_normal((64, 256), np.float32)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compile_text(MODEL, "native", tmp_path_factory.mktemp("guest"), "--weights", "random")


def run_once(library, threads=1):
    with Model(library, threads=threads) as model:
        return model.run(X)[0].tobytes()


def list_threads():
    return sorted(Path("/proc/self/task").iterdir())


def test_more_threads_than_cores(library):
    def run():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        return run_once(library, threads=64)

    assert in_child(run) == in_child(run_once, library)


def run_with_tmpfs(folder, size, script, *arguments):
    """Runs a shell script for which, alone, `folder` is an empty file system of that size."""
    isolated = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    mount = f"mount -t tmpfs -o size={size} none {shlex.quote(str(folder))}\n"
    if subprocess.run([*isolated, mount], capture_output=True).returncode != 0:
        pytest.skip("this process may not mount a file system")
    return output_of(*isolated, mount + script, "sh", *arguments)


COUNT_THREADS = """
#include "m.h"
#include <stdlib.h>
int main(void) {
  m_model *model;
  return m_create(NULL, &model) || system("ls /proc/$PPID/task | wc -l");
}
"""


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="this machine has one core")
@pytest.mark.parametrize(("quota", "threads"), [(50_000, 1), (150_000, 2)])
def test_threads_stay_within_a_containers_quota(quota, threads, library, tmp_path):
    (tmp_path / "main.c").write_text(COUNT_THREADS)
    output_of("cc", "-I", library, tmp_path / "main.c", library / "libm.a", "-o", tmp_path / "main")
    script = f'echo {quota} 100000 > /sys/fs/cgroup/cpu.max; "$1"'
    assert int(run_with_tmpfs("/sys/fs/cgroup", "4k", script, tmp_path / "main")) == threads


def test_an_instance_works_on_both_sides_of_a_fork(library):
    def run():
        model = Model(library, threads=3)
        assert len(list_threads()) == 3
        model.run(X)

        def finish():
            with model:
                return model.run(X)[0].tobytes()

        return in_child(finish), finish()

    child, parent = in_child(run)
    assert child == parent


def test_idle_workers_sleep(library):
    def count_wakings():
        """The state of each worker, and how often it has left its core."""
        return [
            [line for line in (task / "status").read_text().splitlines() if key in line]
            for task in list_threads()
            if task.name != str(os.getpid())
            for key in ("State", "ctxt_switches")
        ]

    def run():
        with Model(library, threads=3) as model:
            model.run(X)
            while str(before := count_wakings()).count("sleeping") < 2:
                time.sleep(0.05)
            time.sleep(0.3)
            return before, count_wakings()

    before, after = in_child(run)
    assert before == after


@pytest.mark.parametrize("offset", [4, 20])
def test_buffers_need_no_alignment(library, offset):
    def place():
        memory = np.zeros(X.nbytes + 128, np.uint8)
        start = -memory.ctypes.data % 64 + offset
        return memory[start : start + X.nbytes].view(np.float32).reshape(X.shape)

    def run():
        x, y = place(), place()
        x[:] = X
        with Model(library, threads=2) as model:
            model.check(model.bind([x, y], [])())
        return y.tobytes()

    assert in_child(run) == in_child(run_once, library)


CYCLES = """
#include "m.h"
#include <stdio.h>
static void cycle(int count) {
  m_options options = {.struct_size = sizeof options, .threads = 2};
  for (m_model *model; count-- > 0; m_destroy(model))
    if (m_create(&options, &model))
      puts("failed");
  long pages = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  if (fscanf(file, "%ld", &pages) == 1)
    printf("%ld %d\\n", pages, fileno(file));
  fclose(file);
}
int main(void) { cycle(1), cycle(1), cycle(10000); }
"""


def test_nothing_leaks(tmp_path):
    out = compile_text(MODEL, "native", tmp_path, "--weights", "random", "--external-weights")
    (out / "main.c").write_text(CYCLES)
    output_of("cc", out / "main.c", out / "libm.a", "-o", out / "main")
    _, before, after = output_of("env", "-C", out, "./main").splitlines()
    # These are the pages that are mapped, and the first free file descriptor.
    assert before == after


RACES = """
#include "m.h"
#include <pthread.h>
static float x[64 * 256], y[2][64 * 256];
static pthread_barrier_t created;
static void *use(void *result) {
  m_options options = {.struct_size = sizeof options, .threads = 3};
  m_model *model;
  int status = m_create(&options, &model);
  pthread_barrier_wait(&created);
  for (int run = 0; run < 4; ++run)
    status |= m_run(model, x, result);
  m_destroy(model);
  return status ? result : NULL;
}
int main(int argc, char **argv) {
  pthread_t other;
  void *failed;
  pthread_barrier_init(&created, NULL, 2);
  pthread_create(&other, NULL, use, y[0]);
  void *failedToo = use(y[argc == 1]);
  pthread_join(other, &failed);
  return failed || failedToo;
}
"""


def test_thread_sanitizer_finds_no_race(tmp_path):
    """Kernels and runtime are both instrumented. Only vectors of 16 bytes can be."""
    options = ("--weights", "random", "--external-weights", "--cpu", "x86-64-v2")
    out = compile_text(MODEL, "native", tmp_path, *options)
    code = output_of(PANTILE, "compile", tmp_path / "model.pnt", *options, "--emit", "llvm")
    (out / "m.ll").write_text(code)
    (out / "main.c").write_text(RACES)
    marks = ("-passes=forceattrs", "-force-attribute=sanitize_thread")
    output_of("opt-22", *marks, out / "m.ll", "-o", out / "m.bc")
    output_of("clang-22", "-fsanitize=thread", out / "main.c", out / "m.bc", "-o", out / "main")
    output_of("env", "-C", out, "./main")
    # With an argument both instances write one buffer, which shows that a race would be seen.
    shared = subprocess.run(["./main", "share"], cwd=out, capture_output=True, text=True)
    assert "ThreadSanitizer: data race" in shared.stderr


@pytest.mark.parametrize("size", ["768k", "1536k", "2560k"])
def test_a_full_disk_is_an_error_at_any_file(size, tmp_path):
    """The weights, which take 1 MiB, are written three times: as an object, and in each library."""
    (tmp_path / "m.pnt").write_text(MODEL)
    (tmp_path / "disk").mkdir()
    script = 'cd "$2"; "$1" compile m.pnt --weights random -o disk 2>&1 || echo $?; ls -A disk'
    printed = run_with_tmpfs(tmp_path / "disk", size, script, PANTILE, tmp_path)
    assert printed.endswith("No space left on device\n1\n")


def test_a_failed_write_leaves_the_earlier_output(tmp_path):
    out = compile_text("model m(x: f32[4]) { x }", "native", tmp_path)
    before = snapshot(out)
    (tmp_path / "model.pnt").write_text(MODEL)
    result = subprocess.run(
        [PANTILE, "compile", tmp_path / "model.pnt", "--weights", "random", "-o", out],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 18, 1 << 18)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1, result.stderr
    assert "too large" in result.stderr.lower()
    assert snapshot(out) == before


@pytest.mark.parametrize("name", ["Makefile", "manifest.json", "m.h"])
def test_a_users_namesake_is_not_replaced(name, tmp_path):
    (tmp_path / "m.pnt").write_text("model m(x: f32[4]) { -x }")
    (tmp_path / name).write_text('{\n  "name": "mine"\n}\n')
    before = snapshot(tmp_path)
    result = pantile("compile", tmp_path / "m.pnt", *simulation.target("kv260"), "-o", tmp_path)
    assert result.returncode == 1
    assert f"{name}': it would replace a file that pantile did not write" in result.stderr
    assert snapshot(tmp_path) == before


def test_an_output_that_lost_its_manifest_is_replaced(tmp_path):
    out = compile_text("model m(x: f32[4]) { x }", "native", tmp_path)
    (out / "manifest.json").unlink()
    compile_text("model m(x: f32[5]) { x }", "native", tmp_path)
    assert read_manifest(out)["inputs"][0]["shape"] == [5]


def test_a_kill_leaves_the_earlier_output(tmp_path):
    out = compile_text("model m(x: f32[4]) { x }", "native", tmp_path)
    (out / "notes.txt").write_text("mine")
    before = snapshot(out)
    (tmp_path / "model.pnt").write_text("model m(x: f32[1, 4096]) { x |> linear(4096) }")
    command = [PANTILE, "compile", tmp_path / "model.pnt", "--weights", "random", "-o", out]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not list(out.glob(".*/new/*")):
            time.sleep(0.001)
        process.kill()
    after = snapshot(out)
    # On a busy machine the kill may come after the last file has been replaced.
    if read_manifest(out)["weights_bytes"] == 0:
        assert {name: after[name] for name in before} == before
    output_of(*command)
    assert snapshot(out).keys() == before.keys()
    assert (out / "notes.txt").read_text() == "mine"
