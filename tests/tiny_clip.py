"""A tiny, randomly initialised CLIP, saved the way that the Hub serves the real one."""

import string

import pytest
import torch

SIZE = 32


def write_tiny_clip(folder):
    transformers = pytest.importorskip("transformers", reason="needs the optional extra `clip`")
    letters = [letter + end for letter in string.ascii_lowercase for end in ("", "</w>")]
    tokens = [*letters, "<|startoftext|>", "<|endoftext|>"]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    tower = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    start, end = len(letters), len(letters) + 1
    special = {"bos_token_id": start, "eos_token_id": end, "pad_token_id": end}
    config = transformers.CLIPConfig(
        text_config={**tower, **special, "vocab_size": len(tokens)},
        vision_config={**tower, "image_size": SIZE, "patch_size": 8},
        projection_dim=16,
    )
    torch.manual_seed(0)
    transformers.CLIPModel(config).save_pretrained(folder)
    transformers.CLIPTokenizer(vocab=vocabulary, merges=[]).save_pretrained(folder)
    processor = transformers.CLIPImageProcessor(size={"shortest_edge": SIZE}, crop_size=SIZE)
    processor.save_pretrained(folder)
    return folder
