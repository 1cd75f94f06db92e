"""Download SmolLM2-135M-Instruct and write it as GGUF, the format that llama-server reads.

llama.cpp's own converter needs PyTorch, which is some gigabytes. This handles the one model that the tests
use, in half precision, with three small packages.

    uv run scripts/make_test_model.py .cache/model.gguf
"""

# /// script
# requires-python = ">=3.11"
# dependencies = ["gguf", "huggingface-hub", "safetensors"]
# ///

import json
import sys
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def fetch(name):
    return Path(hf_hub_download(MODEL, name))


def describe_network(writer, config):
    writer.add_name(MODEL)
    for add, key in [
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
    ]:
        add(config[key])


def describe_tokenizer(writer):
    fetch("tokenizer_config.json")
    path = fetch("tokenizer.json")
    tokenizer = json.loads(path.read_bytes())
    tokens = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(tokens)
    for added in tokenizer["added_tokens"]:
        kinds[added["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([tokens[number] for number in range(len(tokens))])
    writer.add_token_types(kinds)
    # This reads the merges, the special tokens and the chat template from the downloaded files.
    gguf.SpecialVocab(path.parent, load_merges=True).add_to_gguf(writer)


def from_bfloat16(tensor):
    """NumPy has no bfloat16, but one is simply the upper half of a float32."""
    if tensor["dtype"] != "BF16":
        sys.exit(f"Expected bfloat16 weights in {MODEL}, but found {tensor['dtype']}")
    upper = np.frombuffer(tensor["data"], "<u2")
    return np.column_stack([np.zeros_like(upper), upper]).view("<f4").reshape(tensor["shape"])


def pair_rotary_rows(weights, head_size):
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbouring rows."""
    in_head = [row for first in range(head_size // 2) for row in (first, first + head_size // 2)]
    return weights[[start + row for start in range(0, len(weights), head_size) for row in in_head]]


def add_weights(writer, config):
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in safetensors.deserialize(fetch("model.safetensors").read_bytes()):
        weights = from_bfloat16(tensor)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weights = pair_rotary_rows(weights, config["hidden_size"] // config["num_attention_heads"])
        stored = weights.astype(np.float16) if weights.ndim > 1 else weights
        writer.add_tensor(names[name.removesuffix(".weight")] + ".weight", stored)


def main(target):
    target.parent.mkdir(parents=True, exist_ok=True)
    # An interrupted run must not leave something that looks like a finished model.
    unfinished = target.with_suffix(".part")
    config = json.loads(fetch("config.json").read_bytes())
    writer = gguf.GGUFWriter(unfinished, "llama")
    describe_network(writer, config)
    describe_tokenizer(writer)
    add_weights(writer, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(target)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
