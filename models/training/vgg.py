"""VGG-16's features, for the perceptual, style and consistency losses."""

import os
from pathlib import Path

from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from configs import UserError

_POOL = 0
_LAYERS = 64, 64, _POOL, 128, 128, _POOL, 256, 256, 256, _POOL, 512, 512, 512
_IMAGENET_MEAN = 0.485, 0.456, 0.406
_IMAGENET_STD = 0.229, 0.224, 0.225


class Vgg(nn.Module):
    """VGG-16 as far as relu4_3, frozen. Its weights are random until `load`."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential()
        inputs = 3
        for width in _LAYERS:
            if width == _POOL:
                self.features.append(nn.MaxPool2d(2))
            else:
                self.features.extend([nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU()])
                inputs = width
        self.requires_grad_(False)

    def load(self, path: Path | None) -> "Vgg":
        """From a safetensors file with torchvision's names. With none, from `timm/vgg16.tv_in1k` on Hugging Face."""
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        from huggingface_hub import hf_hub_download  # reads that switch as it is imported

        path = path or Path(hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors"))
        try:
            with safe_open(path, "pt") as file:
                self.load_state_dict({name: file.get_tensor(name) for name in self.state_dict()})
        except (SafetensorError, RuntimeError, OSError) as error:
            raise UserError(f"{path} is not VGG-16's weights as safetensors: {str(error)[:160]}") from None
        return self

    def forward(self, pictures: Tensor) -> list[Tensor]:
        """From (N, 3, H, W) RGB in 0 to 1: the first three pooling layers, then relu4_3."""
        mean = pictures.new_tensor(_IMAGENET_MEAN).view(3, 1, 1)
        std = pictures.new_tensor(_IMAGENET_STD).view(3, 1, 1)
        features = (pictures - mean) / std
        kept = []
        for layer in self.features:
            features = layer(features)
            if isinstance(layer, nn.MaxPool2d):
                kept.append(features)
        return [*kept, features]
