"""Pixel formats, by their GenICam (PFNC) names, and how each becomes 8-bit RGB."""

import math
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
_THREE_COLOURS = "RGB", "BGR"
_NAME = re.compile(r"(Mono|Bayer(?:RG|GR|GB|BG))(8|1[0246]|1[02]p|1[02]Packed)|(RGB|BGR)(8)(?:Packed)?")
_STORED_BITS = {"8": 8, "10p": 10, "12p": 12, "10Packed": 12, "12Packed": 12}  # any other takes 16


def _parts(pixel_format: str) -> tuple[str, str]:
    """The colours and the depth: "BayerRG12p" is "BayerRG" and "12p"."""
    parts = _NAME.fullmatch(pixel_format)
    if not parts:
        raise UserError(
            f"the pixel format {pixel_format} is not supported: use Mono or Bayer at 8 to 16 bits, RGB8 or BGR8"
        )
    return parts[1] or parts[3], parts[2] or parts[4]


LEAST_SIDE_PX = 4
MOST_SIDE_PX = 16384


class Layout(BaseModel):
    """How a frame's pixels lie in its bytes."""

    model_config = ConfigDict(frozen=True)

    pixel_format: str
    width: int = Field(ge=LEAST_SIDE_PX, le=MOST_SIDE_PX)
    height: int = Field(ge=LEAST_SIDE_PX, le=MOST_SIDE_PX)
    padding_bytes: int = Field(0, ge=0)  # after each line

    @model_validator(mode="after")
    def _whole_bytes(self) -> Self:
        if self._line_bits % 8:
            raise UserError(f"{self.pixel_format} needs a width that is a multiple of 4")
        return self

    @property
    def _line_bits(self) -> int:
        colours, depth = _parts(self.pixel_format)
        pixel_bits = 24 if colours in _THREE_COLOURS else _STORED_BITS.get(depth, 16)
        return self.width * pixel_bits

    @property
    def line_bytes(self) -> int:
        """Without the padding."""
        return self._line_bits // 8

    @property
    def size_bytes(self) -> int:
        return (self.line_bytes + self.padding_bytes) * self.height


@dataclass(frozen=True)
class RawFrame:
    """A frame's bytes, not yet unpacked or demosaiced."""

    layout: Layout
    data: NDArray[np.uint8]  # flat, as the camera sent it

    @classmethod
    def from_rgb(cls, picture: NDArray[np.uint8]) -> "RawFrame":
        height, width = picture.shape[:2]
        return cls(Layout(pixel_format="RGB8", width=width, height=height), picture.reshape(-1))

    def rgb(self) -> NDArray[np.uint8]:
        """(H, W, 3), of the highest 8 bits."""
        layout = self.layout
        colours, depth = _parts(layout.pixel_format)
        lines = self.data.reshape(layout.height, -1)[:, : layout.line_bytes]
        values = lines.reshape(layout.height, -1, 3) if colours in _THREE_COLOURS else _top_bits(lines, depth)
        if colours in _TO_RGB:
            values = cv2.cvtColor(values, _TO_RGB[colours])
        return np.asarray(values, np.uint8, order="C")


def _top_bits(lines: NDArray[np.uint8], depth: str) -> NDArray[np.uint8]:
    """The highest 8 bits of each pixel."""
    if depth == "8":
        return lines
    if depth.endswith("Packed"):  # GigE Vision: two pixels' high bytes, with their low bits between them
        pairs = lines.reshape(len(lines), -1, 3)
        return pairs[..., ::2].reshape(len(lines), -1)
    if depth.endswith("p"):
        return _top_bits_of_stream(lines, int(depth.removesuffix("p")))
    words = np.ascontiguousarray(lines).view("<u2")
    return (words >> (int(depth) - 8)).astype(np.uint8)


def _top_bits_of_stream(lines: NDArray[np.uint8], bits: int) -> NDArray[np.uint8]:
    """PFNC's packing: one stream of bits, lowest first."""
    group_bits = math.lcm(bits, 8)  # after which a pixel begins on a byte again
    groups = lines.reshape(len(lines), -1, group_bits // 8)
    tops: list[NDArray[np.integer]] = []
    for pixel_end in range(bits, group_bits + 1, bits):
        byte, bit = divmod(pixel_end - 8, 8)
        if bit == 0:
            tops.append(groups[..., byte])
        else:  # the eight bits straddle two bytes
            low = groups[..., byte] >> bit
            high = groups[..., byte + 1] << (8 - bit)
            tops.append(low | high)
    return np.stack(tops, 2).reshape(len(lines), -1)
