import cv2
import numpy as np
import pytest

from camera.sources.belt import folder_pictures
from configs import UserError


def test_a_picture_too_small_for_a_frame_is_named(tmp_path):
    cv2.imwrite(str(tmp_path / "dot.png"), np.zeros((2, 2, 3), np.uint8))
    with pytest.raises(UserError, match=r"dot\.png cannot be a frame"):
        folder_pictures(tmp_path)(0)
