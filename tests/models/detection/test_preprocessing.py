import numpy as np
import pytest

from models.detection.preprocessing import DetectorInput


@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize("zoom", [0.5, 1, 1.5, 2])
def test_a_mask_stays_on_its_defect(zoom, across):
    mask = np.zeros((120, 200), np.uint8)
    mask[20:40, 130:180] = 3
    picture = np.full((120, 200, 3), 200, np.uint8)
    picture[mask > 0] = 40
    posed = DetectorInput.of(picture, np.full(3, 200, np.float32), np.eye(3), zoom, across)

    shape = round(120 * zoom), round(200 * zoom)
    assert posed.picture.shape[:2] == (shape[::-1] if across else shape)
    dark = posed.picture[..., 0] < 120
    posed_mask = posed.posed_mask(mask)
    assert set(np.unique(posed_mask)) == {0, 3}
    assert (dark != (posed_mask > 0)).sum() <= 4  # its corners may round either way
