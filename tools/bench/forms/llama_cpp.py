"""GPT-2 as a GGUF file in f32, with no tokenizer."""

from pathlib import Path

import gguf
import numpy as np

from bench.forms import gpt2


def write_gpt2(checkpoint: Path, path: Path) -> None:
    writer = gguf.GGUFWriter(path, "gpt2")
    writer.add_vocab_size(gpt2.VOCABULARY)
    writer.add_context_length(gpt2.CONTEXT)
    writer.add_block_count(gpt2.LAYERS)
    writer.add_head_count(gpt2.HEADS)
    writer.add_embedding_length(gpt2.WIDTH)
    writer.add_feed_forward_length(4 * gpt2.WIDTH)
    writer.add_layer_norm_eps(gpt2.EPSILON)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, gpt2.LAYERS)
    for key, array in gpt2.read_weights(checkpoint).items():
        name = names.get_name(f"transformer.{key}", try_suffixes=(".weight", ".bias"))
        writer.add_tensor(name, np.ascontiguousarray(array.T if key.startswith("h.") else array))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
