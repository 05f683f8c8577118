"""VGG-16's features, for the perceptual, style and consistency losses."""

import os
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor, nn

_LAYERS = 64, 64, 0, 128, 128, 0, 256, 256, 256, 0, 512, 512, 512  # 0 is a pooling layer


class Vgg(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features, inputs = nn.Sequential(), 3
        for width in _LAYERS:
            self.features.extend([nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU()] if width else [nn.MaxPool2d(2)])
            inputs = width or inputs
        self.requires_grad_(False)

    def load(self, path: Path | None) -> "Vgg":
        """From a safetensors file with torchvision's names. With none, from `timm/vgg16.tv_in1k` on Hugging Face."""
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        from huggingface_hub import hf_hub_download  # reads that switch as it is imported

        with safe_open(path or hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors"), "pt") as file:
            self.load_state_dict({name: file.get_tensor(name) for name in self.state_dict()})
        return self

    def forward(self, pictures: Tensor) -> list[Tensor]:
        """From RGB in 0 to 1: the first three pooling layers, then relu4_3."""
        mean, spread = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).to(pictures)[..., None, None]
        features, kept = (pictures - mean) / spread, []
        for layer in self.features:
            features = layer(features)
            if isinstance(layer, nn.MaxPool2d):
                kept.append(features)
        return [*kept, features]
