"""Published checkpoints against the transformers library in float64. ViT is in test_examples.py."""

import dataclasses
import shutil
import sys

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from bench.library import Model
from bench.paths import EXAMPLES
from bench.twins import LOGITS_STRIDE
from bench.twins.published import GPT2, two_sentences
from guarded import in_child, run_guarded
from harness import assert_agree, compile_example, output_of

PROMPT = "The lighthouse keeper opened the door and"


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    twin, library = compile_example("gpt2", "native", tmp_path_factory.mktemp("gpt2"))
    yield twin, library
    shutil.rmtree(library)


def check_decoder(twin, library, ends):
    """Feeds the twin's text in chunks that stop at `ends`, and checks all that the twin can."""
    chunks = np.split(twin.inputs[0].numpy(), ends)[:-1]
    results = run_guarded(library, [[chunk] for chunk in chunks], thread_counts=(2,))
    [reference] = twin.reference()
    for end, outputs in zip(ends, results, strict=True):
        if end % LOGITS_STRIDE == 0:
            assert_agree(outputs, [reference[end // LOGITS_STRIDE - 1]], [f"after {end} tokens"])


def test_gpt2_logits_up_to_a_full_context(gpt2):
    check_decoder(*gpt2, [7, 8, 135, 136, 1016, 1023, 1024])


def test_smollm2_logits_from_a_bf16_checkpoint(tmp_path):
    check_decoder(*compile_example("smollm2", "native", tmp_path), [7, 8, 152, 159, 160])


@pytest.fixture(scope="module")
def greedy(gpt2):
    """GPT-2's tokenizer file, and the 64 tokens with which the library continues `PROMPT`."""
    path = hf_hub_download(GPT2, "tokenizer.json")
    prompt = torch.tensor([Tokenizer.from_file(path).encode(PROMPT).ids])
    text = gpt2[0].module.model.generate(prompt, max_new_tokens=64, do_sample=False)
    return path, prompt[0].tolist(), text[0, prompt.shape[1] :].tolist()


def test_gpt2_chooses_the_same_64_tokens(gpt2, greedy):
    _, prompt, expected = greedy

    def generate():
        chunks = [prompt]
        with Model(gpt2[1]) as model:
            for _ in range(64):
                chunks.append([int(model.run(np.array(chunks[-1]))[0].argmax())])
        return [token for [token] in chunks[1:]]

    assert in_child(generate) == expected


def test_generate_example_prints_the_same_text(gpt2, greedy):
    path, _, expected = greedy
    program = EXAMPLES / "generate" / "generate.py"
    printed = output_of(sys.executable, program, gpt2[1], path, PROMPT, "--tokens", "24")
    assert printed == PROMPT + Tokenizer.from_file(path).decode(expected[:24]) + "\n"


def test_bert_logits_at_several_lengths_with_padding(tmp_path):
    twin, library = compile_example("bert", "native", tmp_path)
    texts = [twin.inputs, two_sentences(13, padding=0)]
    results = run_guarded(library, [[x.numpy() for x in text] for text in texts], (1, 2))
    for text, outputs in zip(texts, results, strict=True):
        assert_agree(outputs, dataclasses.replace(twin, inputs=text).reference())
