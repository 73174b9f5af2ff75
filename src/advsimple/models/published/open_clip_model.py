"""A model of open_clip, such as OpenAI's CLIP, as a zero-shot classifier."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.transforms.functional import to_pil_image

_CONFIG = "open_clip_config.json"
# With these, open_clip would call transformers or the network.
_FOREIGN_TEXT = ("hf_model_name", "hf_tokenizer_name", "tokenizer_type")


class OpenClip(nn.Module):
    """The logits that open_clip gives a photo, exactly so on 8-bit images."""

    texts: Tensor

    def __init__(self, network: Any, transform: Callable[[Any], Tensor], tokens: Tensor) -> None:
        super().__init__()
        self.network, self.transform = network.eval(), transform
        with torch.no_grad():
            texts = network.logit_scale.exp() * network.encode_text(tokens, normalize=True)
        self.register_buffer("texts", texts)

    def forward(self, images: Tensor) -> Tensor:
        whole = (255 * images.detach()).round().clamp(0, 255)
        # Pillow rounds and clips the resized image. The same steps on floats give the gradient.
        inputs = torch.stack([self.transform(to_pil_image(each)) for each in whole.byte().cpu()])
        change = self.transform(images) - self.transform(whole / 255)
        return self.network.encode_image(inputs.to(change) + change, normalize=True) @ self.texts.T


def is_open_clip(folder: Path) -> bool:
    """Say whether open_clip can run the folder's model by itself."""
    if not (folder / _CONFIG).is_file():
        return False
    text = json.loads((folder / _CONFIG).read_bytes())["model_cfg"].get("text_cfg", {})
    return not any(map(text.get, _FOREIGN_TEXT))


def load_open_clip(folder: Path, prompts: list[str]) -> OpenClip:
    import open_clip

    name = f"local-dir:{folder}"
    network, transform = open_clip.create_model_from_pretrained(name)
    return OpenClip(network, transform, open_clip.get_tokenizer(name)(prompts))
