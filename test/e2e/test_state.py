"""State that lasts from run to run: streams, caches, and runs that are refused."""

import itertools
import re
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers

from bench.library import Model
from bench.paths import EXAMPLES
from bench.twins.twin import seed_weights
from guarded import in_child, refusal, run_guarded, run_once
from harness import assert_agree, compile_example, compile_text, modes, snapshot

VOCABULARY = 101
CONTEXT = 150


def small_gpt2():
    """Returns a model of the transformers library, and the example's constants for it."""
    config = transformers.GPT2Config(
        vocab_size=VOCABULARY, n_positions=CONTEXT, n_layer=2, n_head=3, n_embd=60
    )
    return transformers.GPT2LMHeadModel(config), {"LAYERS": 2, "HEADS": 3, "D": 60}


def small_smollm2():
    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        hidden_size=72,
        intermediate_size=100,
        rms_norm_eps=1e-5,
        tie_word_embeddings=True,
    )
    sizes = {"LAYERS": 2, "HEADS": 4, "KEY_HEADS": 2, "D": 72, "HIDDEN": 100, "ROTARY_BASE": 10000}
    return transformers.LlamaForCausalLM(config), sizes


def shrink(name):
    """Returns the text of a small version of an example, and its model with seeded weights."""
    model, constants = {"gpt2": small_gpt2, "smollm2": small_smollm2}[name]()
    seed_weights(model, torch.Generator().manual_seed(0))
    text = (EXAMPLES / f"{name}.pnt").read_text()
    for constant, value in {"VOCABULARY": VOCABULARY, "CONTEXT": CONTEXT, **constants}.items():
        text, count = re.subn(f"const {constant} = .*", f"const {constant} = {value}", text)
        assert count == 1
    return text, model.eval()


def save(model, folder, **options):
    # GPT-2's published keys are those of the model without its head.
    getattr(model, "transformer", model).save_pretrained(folder, **options)
    return folder


@pytest.fixture(scope="module", params=modes("O0", "native", "avx2"))
def mode(request):
    return request.param


@pytest.fixture(scope="module", params=["gpt2", "smollm2"])
def decoder(request, mode, tmp_path_factory):
    """A small language model's library, a text that fills it, and the logits after each token."""
    directory = tmp_path_factory.mktemp(request.param)
    text, model = shrink(request.param)
    library = compile_text(text, mode, directory, "--weights", save(model, directory / "weights"))
    tokens = np.random.default_rng(0).integers(VOCABULARY, size=CONTEXT)
    with torch.no_grad():
        logits = model.double()(torch.tensor(tokens)[None]).logits[0].numpy()
    return SimpleNamespace(library=library, tokens=tokens, logits=logits)


def choose_splits():
    """Yields lists of the positions at which chunks end."""
    # Every split of a short prompt.
    for cuts in itertools.product([False, True], repeat=5):
        yield [*itertools.compress(range(1, 6), cuts), 6]
    yield list(range(1, CONTEXT + 1))
    random = np.random.default_rng(1)
    for _ in range(20):
        length = random.integers(2, CONTEXT + 1)
        yield sorted({*random.integers(1, length, size=random.integers(1, 9)), length})


def test_every_split_of_a_prompt_equals_one_prefill(decoder):
    for ends in choose_splits():
        chunks = np.split(decoder.tokens, ends)[:-1]
        results = run_guarded(decoder.library, [[chunk] for chunk in chunks], (1, 2))
        [prefill] = run_guarded(decoder.library, [[decoder.tokens[: ends[-1]]]], (1,))
        names = [f"position {end} of the split {ends}" for end in ends]
        assert_agree([logits for [logits] in results], decoder.logits[np.array(ends) - 1], names)
        assert_agree(results[-1], prefill, names[-1:])


def feed(model, tokens):
    return run_once(model, [tokens], "end")[0].tobytes()


@pytest.mark.parametrize(
    ("tokens", "cause"),
    [
        ([VOCABULARY], "index"),
        ([5, 6, -1], "index"),
        ([5, 2**32 + 6, 7], "index"),
        ([], "size"),
        ([5] * (CONTEXT + 1), "size"),
        ([5] * (CONTEXT - 9), "full"),
    ],
    ids=["past the end", "negative", "wraps in 32 bits", "empty", "too long", "one too many"],
)
def test_refused_run_leaves_the_state_as_it_was(decoder, tokens, cause):
    def run():
        with Model(decoder.library) as disturbed, Model(decoder.library) as calm:
            assert feed(disturbed, decoder.tokens[:10]) == feed(calm, decoder.tokens[:10])
            assert cause in refusal(disturbed, [np.array(tokens, np.int64)])
            for chunk in np.split(decoder.tokens[10:], [1]):
                assert feed(disturbed, chunk) == feed(calm, chunk)

    in_child(run)


def test_reset_empties_a_full_cache(decoder):
    def run():
        with Model(decoder.library) as model:
            first = feed(model, decoder.tokens[:7])
            feed(model, decoder.tokens[7:])
            for _ in range(2):
                assert "full" in refusal(model, [decoder.tokens[:1]])
            model.reset()
            assert feed(model, decoder.tokens[:7]) == first

    in_child(run)


def test_sharded_checkpoint_gives_the_same_library(tmp_path):
    text, model = shrink("smollm2")
    whole = save(model, tmp_path / "whole") / "model.safetensors"
    shards = save(model, tmp_path / "shards", max_shard_size="100KB")
    assert len(list(shards.glob("*.safetensors"))) > 2
    expected = snapshot(compile_text(text, "O0", tmp_path, "--weights", whole))
    assert snapshot(compile_text(text, "O0", tmp_path, "--weights", shards)) == expected


@pytest.mark.parametrize("chunk", [1, 8, 24])
def test_gru_fed_in_chunks_equals_the_whole_clip(chunk, mode, tmp_path):
    twin, library = compile_example(
        "streaming_gru", mode, tmp_path, "--shape", f"frames={chunk}x40"
    )
    results = run_guarded(library, [[frames.numpy()] for frames in twin.inputs[0].split(chunk)])
    assert_agree([np.concatenate([logits for [logits] in results])], twin.reference())


MOVING_AVERAGE = """
model moving_average(samples: f32[1, 3, T <= 40]) -> (means: f32[1, 3, T], before: f32[1, 3, 6]) {
  state history: f32[1, 3, 6]
  before = history
  window = concat([history, samples], axis=2)
  history = window[..., -6:]
  avg_pool1d(window, 7, stride=1), before
}
"""


def test_sliding_window_fed_in_chunks_equals_the_whole_clip(mode, tmp_path):
    clip = np.random.default_rng(0).standard_normal((1, 3, 100), np.float32)
    starts = [0, 1, 3, 9, 16, 56, 57, 62]
    feeds = [[np.ascontiguousarray(chunk)] for chunk in np.split(clip, starts[1:], axis=2)]
    means, before = zip(
        *run_guarded(compile_text(MOVING_AVERAGE, mode, tmp_path), feeds), strict=True
    )

    padded = np.pad(clip.astype(np.float64), [(0, 0), (0, 0), (6, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, 7, axis=2)
    assert_agree([np.concatenate(means, axis=2)], [windows.mean(-1)])
    np.testing.assert_equal(list(before), [padded[..., start : start + 6] for start in starts])


THREE_RATES = """
model three_rates(x: f32[T <= 5, 3]) {
  state rows: f32[<= 24, 3]
  state doubled: f32[<= 24, 3]
  state firsts: f32[<= 24, 3]
  before = sum(rows, axes=[0])
  rows = append(rows, x)
  doubled = append(doubled, x)
  doubled = append(doubled, x * x)
  firsts = append(firsts, x[:1])
  before, ramp(rows), ramp(doubled), ramp(firsts)
}

# Depends on the length, and on where each row lies.
def ramp(rows) { sum(rows * unsqueeze(cast(arange(rows.shape[0]) + 1, f32), 1), axes=[0]) }
"""


def test_states_that_grow_at_different_rates(mode, tmp_path):
    library = compile_text(THREE_RATES, mode, tmp_path)
    clip = np.random.default_rng(0).standard_normal((12, 3), np.float32)
    chunks = np.split(clip, [1, 6, 7, 9])

    def ramp(parts):
        rows = np.concatenate(parts, dtype=np.float64)
        return np.arange(1, len(rows) + 1) @ rows

    for count, outputs in enumerate(run_guarded(library, [[x] for x in chunks]), 1):
        seen = chunks[:count]
        before = clip[: sum(map(len, seen[:-1]))].sum(0, np.float64)
        doubled = [part for x in seen for part in (x, x * x)]
        assert_agree(outputs, [before, ramp(seen), ramp(doubled), ramp([x[:1] for x in seen])])

    def overfill():
        with Model(library) as model:
            for x in chunks:
                feed(model, x)
            # Only the fastest state is full.
            assert "full" in refusal(model, [clip[:1]])

    in_child(overfill)


def test_slice_that_is_empty_for_one_token(tmp_path):
    text = """model m(x: f32[T <= 4, 3]) {
      state total: f32[3]
      total = total + sum(x[1:], 0)
      concat([x[1:], x]) + total
    }"""
    clip = np.random.default_rng(0).standard_normal((5, 3), np.float32)
    first, second = run_guarded(compile_text(text, "native", tmp_path), [[clip[:4]], [clip[4:]]])
    total = clip[1:4].sum(0)
    assert_agree(first + second, [np.concatenate([clip[1:4], clip[:4]]) + total, clip[4:] + total])
