from types import SimpleNamespace

import pytest

from bench import twins
from bench.compiler import compile_model
from bench.paths import EXAMPLES

pytest.register_assert_rewrite("harness")


@pytest.fixture(scope="session")
def lenet(tmp_path_factory):
    """LeNet's twin, its files and its compiled library. Tests leave them as they are."""
    directory = tmp_path_factory.mktemp("lenet")
    twin = twins.build("lenet")
    source, weights = EXAMPLES / "lenet.pnt", twin.weights_file(directory)
    library = compile_model(source, directory / "out", "--weights", weights).directory
    image = twin.inputs[0].numpy()
    return SimpleNamespace(twin=twin, source=source, weights=weights, library=library, image=image)
