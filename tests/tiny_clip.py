"""Tiny, randomly initialised CLIP and SigLIP, saved the way that the Hub serves the real ones."""

import json
import string
from importlib.util import find_spec

import pytest
import torch
from safetensors.torch import save_file

needs_transformers = pytest.mark.skipif(
    not find_spec("transformers"), reason="needs the optional extra `zero-shot`"
)
SIZE = 32
TOWER = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}


def write_tiny_open_clip(folder, resize_mode="shortest"):
    import open_clip

    model = {
        "embed_dim": 16,
        "quick_gelu": True,
        "vision_cfg": {"image_size": SIZE, "patch_size": 8, "layers": 1, "width": 64},
        "text_cfg": {"layers": 1, "width": 16, "heads": 2},
    }
    config = {"model_cfg": model, "preprocess_cfg": {"resize_mode": resize_mode}}
    folder.mkdir(exist_ok=True)
    (folder / "open_clip_config.json").write_text(json.dumps(config))
    torch.manual_seed(0)
    save_file(open_clip.CLIP(**model).state_dict(), folder / "open_clip_model.safetensors")
    return folder


def write_tiny_clip(folder):
    import transformers

    letters = [letter + end for letter in string.ascii_lowercase for end in ("", "</w>")]
    tokens = [*letters, "<|startoftext|>", "<|endoftext|>"]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    start, end = len(letters), len(letters) + 1
    special = {"bos_token_id": start, "eos_token_id": end, "pad_token_id": end}
    config = transformers.CLIPConfig(
        text_config={**TOWER, **special, "vocab_size": len(tokens)},
        vision_config={**TOWER, "image_size": SIZE, "patch_size": 8},
        projection_dim=16,
    )
    torch.manual_seed(0)
    transformers.CLIPModel(config).save_pretrained(folder)
    transformers.CLIPTokenizer(vocab=vocabulary, merges=[]).save_pretrained(folder)
    processor = transformers.CLIPImageProcessor(size={"shortest_edge": SIZE}, crop_size=SIZE)
    processor.save_pretrained(folder)
    return folder


def _write_sentencepiece(path):
    import sentencepiece

    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([string.ascii_lowercase]),
            model_writer=file,
            model_type="char",
            minloglevel=2,
        )
    return str(path)


def write_tiny_siglip(folder, kind="Siglip"):
    """`Siglip2` keeps a photo's aspect ratio, and takes a list of patches with a mask."""
    import transformers

    if kind == "Siglip":
        tokenizer = transformers.SiglipTokenizer(_write_sentencepiece(folder / "spiece.model"))
    else:
        tokens = ["<pad>", "<bos>", "<eos>", "<unk>", "<mask>", "▁", *string.ascii_lowercase]
        vocabulary = {token: index for index, token in enumerate(tokens)}
        tokenizer = transformers.Siglip2Tokenizer(vocab=vocabulary, merges=[])
    tokenizer.save_pretrained(folder)
    special = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 2}
    config = getattr(transformers, f"{kind}Config")(
        text_config={**TOWER, **special, "vocab_size": 32},
        vision_config={**TOWER, "image_size": SIZE, "patch_size": 16},
    )
    torch.manual_seed(0)
    model = getattr(transformers, f"{kind}Model")(config)
    model.logit_scale.data.fill_(2)
    model.logit_bias.data.fill_(-1)
    model.save_pretrained(folder)
    size = {"size": {"height": SIZE, "width": SIZE}} if kind == "Siglip" else {}
    getattr(transformers, f"{kind}ImageProcessor")(**size).save_pretrained(folder)
    return folder
