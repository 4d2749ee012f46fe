"""The examples against their PyTorch twins in float64. The ResNets and ViT have trained weights."""

import pytest

from bench.paths import EXAMPLES
from guarded import run_guarded
from harness import assert_agree, compile_example, modes

# These take several runs to check, in test_transformers.py, test_state.py and test_hls_examples.py.
SEQUENTIAL = {"gpt2", "smollm2", "bert", "streaming_gru", "gpt2_block"}
NAMES = sorted({path.stem for path in EXAMPLES.glob("*.pnt")} - SEQUENTIAL)
# Examples that take only moments as plain loops.
SMALL = ["perceptron", "mlp", "lenet", "conv_layer", "custom_op", "dcgan", "mobilenet_v2"]


def check_example(name, mode, directory):
    twin, library = compile_example(name, mode, directory)
    [outputs] = run_guarded(library, [[x.numpy() for x in twin.inputs]], thread_counts=(1, 2))
    assert_agree(outputs, twin.reference())


@pytest.mark.parametrize("name", NAMES)
def test_example(name, tmp_path):
    check_example(name, "native", tmp_path)


@pytest.mark.parametrize("name", SMALL)
def test_example_unoptimised(name, tmp_path):
    check_example(name, "O0", tmp_path)


@pytest.mark.parametrize("mode", modes("avx2"))
@pytest.mark.parametrize("name", ["lenet", "custom_op", "resnet18"])
def test_example_on_narrower_vectors(name, mode, tmp_path):
    check_example(name, mode, tmp_path)


@pytest.mark.parametrize("mode", modes("O0", "native"))
def test_one_library_serves_every_batch(mode, tmp_path):
    twin, library = compile_example("dynamic_batch", mode, tmp_path)
    images, reference = twin.inputs[0].numpy(), twin.reference()
    batches = [32, 1, 7, 2, 31]
    results = run_guarded(library, [[images[:batch]] for batch in batches], thread_counts=(1, 2))
    for batch, outputs in zip(batches, results, strict=True):
        assert_agree(outputs, [output[:batch] for output in reference])
