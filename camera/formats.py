"""Pixel formats, by their GenICam (PFNC) names, and how each becomes 8-bit RGB."""

import re
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from configs import UserError

# OpenCV's two-letter names are one row and column off from PFNC's, so only the four-letter ones are safe.
_TO_RGB = {
    "Mono": cv2.COLOR_GRAY2RGB,
    "BayerRG": cv2.COLOR_BayerRGGB2RGB,
    "BayerGR": cv2.COLOR_BayerGRBG2RGB,
    "BayerGB": cv2.COLOR_BayerGBRG2RGB,
    "BayerBG": cv2.COLOR_BayerBGGR2RGB,
    "BGR": cv2.COLOR_BGR2RGB,
}
_NAME = re.compile(r"(Mono|Bayer(?:RG|GR|GB|BG))(8|1[0246]|1[02]p|1[02]Packed)|(RGB|BGR)(8)(?:Packed)?")
_STORED_BITS = {"8": 8, "10p": 10, "12p": 12, "10Packed": 12, "12Packed": 12}  # any other takes 16


def _parts(pixel_format: str) -> tuple[str, str]:
    if not (parts := _NAME.fullmatch(pixel_format)):
        raise UserError(
            f"the pixel format {pixel_format} is not supported: use Mono or Bayer at 8 to 16 bits, RGB8 or BGR8"
        )
    return parts[1] or parts[3], parts[2] or parts[4]


class Layout(BaseModel):
    model_config = ConfigDict(frozen=True)

    pixel_format: str
    width: int = Field(ge=4, le=16384)
    height: int = Field(ge=4, le=16384)
    padding_bytes: int = Field(0, ge=0)  # after each line

    @model_validator(mode="after")
    def _whole_bytes(self) -> Self:
        if self._line_bits % 8:
            raise UserError(f"{self.pixel_format} needs a width that is a multiple of 4")
        return self

    @property
    def _line_bits(self) -> int:
        colours, depth = _parts(self.pixel_format)
        return self.width * (24 if colours in ("RGB", "BGR") else _STORED_BITS.get(depth, 16))

    @property
    def line_bytes(self) -> int:
        return self._line_bits // 8

    @property
    def size_bytes(self) -> int:
        return (self.line_bytes + self.padding_bytes) * self.height


@dataclass(frozen=True)
class RawFrame:
    layout: Layout
    data: NDArray[np.uint8]  # flat, as the camera sent it

    @classmethod
    def from_rgb(cls, picture: NDArray[np.uint8]) -> "RawFrame":
        return cls(Layout(pixel_format="RGB8", width=picture.shape[1], height=picture.shape[0]), picture.reshape(-1))

    def rgb(self) -> NDArray[np.uint8]:
        layout, (colours, depth) = self.layout, _parts(self.layout.pixel_format)
        lines = self.data.reshape(layout.height, -1)[:, : layout.line_bytes]
        values = lines.reshape(layout.height, -1, 3) if colours in ("RGB", "BGR") else _top_bits(lines, depth)
        return np.asarray(cv2.cvtColor(values, _TO_RGB[colours]) if colours in _TO_RGB else values, np.uint8, order="C")


def _top_bits(lines: NDArray[np.uint8], depth: str) -> NDArray[np.uint8]:
    """The highest 8 bits of each pixel."""
    if depth == "8":
        return lines
    if depth.endswith("Packed"):  # GigE Vision: two pixels' high bytes, with their low bits between them
        return lines.reshape(len(lines), -1, 3)[..., ::2].reshape(len(lines), -1)
    if not depth.endswith("p"):
        return (np.ascontiguousarray(lines).view("<u2") >> (int(depth) - 8)).astype(np.uint8)
    bits = int(depth[:2])  # PFNC: one stream of bits, lowest first
    groups = lines.reshape(len(lines), -1, 5 if bits == 10 else 3)
    starts = (divmod(end - 8, 8) for end in range(bits, 8 * groups.shape[2] + 1, bits))
    tops = [
        groups[..., byte] >> bit | groups[..., byte + 1] << 8 - bit if bit else groups[..., byte]
        for byte, bit in starts
    ]
    return np.stack(tops, 2).reshape(len(lines), -1)
