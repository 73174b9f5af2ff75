"""Any zero-shot image classifier of transformers, such as CLIP or SigLIP, on fixed labels."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from advsimple.runtime.extras import require_extras


class ZeroShot(nn.Module):
    """The logits of transformers' zero-shot pipeline, exactly so on 8-bit images."""

    def __init__(self, network: nn.Module, processor: Any, tokens: Any) -> None:
        super().__init__()
        self.network, self.processor, self.tokens = network, processor, tokens

    def forward(self, images: Tensor) -> Tensor:
        levels = 255 * images
        whole = levels.detach().round().clamp(0, 255)
        # The processor is differentiable on floats, but on bytes it also rounds and clips the
        # resized image. Adding that difference as a constant keeps the gradient.
        inputs = self._process(whole.byte())
        change = self._process(levels)["pixel_values"] - self._process(whole)["pixel_values"]
        inputs["pixel_values"] = inputs["pixel_values"] + change
        return self.network(**self.tokens.to(images.device), **inputs).logits_per_image

    def _process(self, images: Tensor) -> Any:
        processed = self.processor(images, input_data_format="channels_first", return_tensors="pt")
        return processed.to(images.device)


def is_zero_shot(config: dict[str, Any]) -> bool:
    if "model_type" not in config:
        return False
    require_extras(["zero-shot"], "A zero-shot model in the format of transformers")
    from transformers.models.auto.modeling_auto import (
        MODEL_FOR_ZERO_SHOT_IMAGE_CLASSIFICATION_MAPPING_NAMES as KINDS,
    )

    return config.get("model_type") in KINDS


def load_processors(folder: Path) -> tuple[Any, Any]:
    """Return the model's tokenizer and its image processor. They run no code from `folder`."""
    from transformers import AutoImageProcessor, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    # transformers would make up an empty vocabulary, and carry on.
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise ValueError("the tokenizer's files are missing")
    return tokenizer, AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)


def load_zero_shot(folder: Path, prompts: list[str]) -> ZeroShot:
    from transformers import AutoModelForZeroShotImageClassification

    tokenizer, processor = load_processors(folder)
    network, report = AutoModelForZeroShotImageClassification.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
    )
    # transformers would draw these at random.
    if report["missing_keys"]:
        raise ValueError(f"the weights lack {min(report['missing_keys'])}")
    # SigLIP reads its last token, so it must be padded as it was in training.
    is_siglip = "siglip" in network.config.model_type
    padding = {"padding": "max_length", "max_length": 64} if is_siglip else {"padding": True}
    tokens = tokenizer(prompts, truncation=True, return_tensors="pt", **padding)
    return ZeroShot(network, processor, tokens)
