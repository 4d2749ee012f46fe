"""The packages that `./dev package` has just built, each unpacked in an empty directory."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
MODEL = "model m(x: f32[1, 4]) { relu(x @ transpose(x) - x) }"
X, Y = [[1, 2, 3, -4]], [[29, 28, 27, 34]]
TARGETS = {"cpu": (), "hls": ("--target", "hls", "--device", "kv260")}
# What every Linux with glibc has, and a manylinux wheel may take from it.
SYSTEM = r"(ld-linux-x86-64|lib(c|dl|expat|gcc_s|m|pthread|rt|stdc\+\+|z))\.so.*"


def run(*command, cwd=None, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(
        command, cwd=cwd, env=environment | variables, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def find_package(pattern):
    [package] = (ROOT / "build/packages").glob(pattern)
    return package


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "venv", "--without-pip", prefix)
    pip = (sys.executable, "-m", "pip", "--python", prefix / "bin/python")
    run(*pip, "install", "--no-compile", find_package("*.whl"))
    return prefix


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    root = tmp_path_factory.mktemp("deb")
    run("dpkg-deb", "--extract", find_package("*.deb"), root)
    return root / "usr"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "m.pnt").write_text(MODEL)
    np.save(tmp_path / "x.npy", np.float32(X))
    return tmp_path


def find_loaded(*command, cwd):
    """Returns the shared libraries that the command, or any that it starts, loads."""
    printed = run(*command, cwd=cwd, LD_DEBUG="libs").stderr
    return {Path(path).resolve() for path in re.findall(r"calling init: (/.*)", printed)}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("package", ["wheel", "deb"])
def test_the_command_compiles_and_runs(package, target, folder, request):
    pantile = request.getfixturevalue(package) / "bin/pantile"
    run(pantile, "compile", "m.pnt", *TARGETS[target], "-o", "out", cwd=folder)
    run(pantile, "run", "out", "--input", "x.npy", "-o", "y.npy", cwd=folder)
    assert np.load(folder / "y.npy").tolist() == Y


@pytest.mark.parametrize("options", ["", "target='hls', device='kv260'"])
def test_the_python_package_compiles_and_runs(options, wheel, folder):
    script = f"""
        import numpy, pantile
        model = pantile.compile("m.pnt", {options})
        numpy.save("y.npy", model(numpy.load("x.npy")))
    """
    run(wheel / "bin/python", "-c", textwrap.dedent(script), cwd=folder)
    assert np.load(folder / "y.npy").tolist() == Y


def test_the_wheel_brings_its_own_libraries(wheel, folder):
    # The command imports the package before it starts the compiler, so this loads both.
    loaded = find_loaded(wheel / "bin/pantile", "compile", "m.pnt", "-o", "out", cwd=folder)
    assert any(path.name.startswith("libLLVM") for path in loaded)
    outside = [path for path in loaded if not path.is_relative_to(wheel)]
    # Python's own modules, and what those link, are not the wheel's concern.
    own = find_loaded(wheel / "bin/python", "-c", "import numpy, ml_dtypes, tempfile", cwd=folder)
    assert [
        path
        for path in outside
        if path not in own
        and not re.fullmatch(SYSTEM, path.name)
        and "lib-dynload" not in path.parts
    ] == []


def test_the_deb_depends_on_what_it_loads(deb):
    depends = run("dpkg-deb", "--field", find_package("*.deb"), "Depends").stdout
    for package in ("libmlir-22", "libprotobuf-lite"):
        assert package in depends
    assert str(ROOT) not in run("objdump", "-p", deb / "bin/pantile").stdout
