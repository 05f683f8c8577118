"""The printed ChArUco board."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from camera.geometry import Points
from configs import UserError

_FEWEST_CORNERS = 12
_MARKER_SHARE = 0.7  # of a square's side


@dataclass(frozen=True)
class Board:
    """A chessboard with a marker in each white square. The default fits on A3."""

    columns: int = 10
    rows: int = 7
    square_mm: float = 38

    @property
    def _charuco(self) -> cv2.aruco.CharucoBoard:
        markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_1000)
        marker_mm = _MARKER_SHARE * self.square_mm
        return cv2.aruco.CharucoBoard((self.columns, self.rows), self.square_mm, marker_mm, markers)

    def draw(self, square_px: int, margin_px: int) -> NDArray[np.uint8]:
        """A grey picture to print, with a white margin."""
        squares = self._charuco.generateImage((self.columns * square_px, self.rows * square_px))
        return np.pad(np.asarray(squares, np.uint8), margin_px, constant_values=255)

    def find(self, picture: NDArray[np.uint8], name: object) -> tuple[Points, Points]:
        """The corners seen: on the board in mm, and in the picture in px."""
        grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        corners, ids, _, _ = cv2.aruco.CharucoDetector(self._charuco).detectBoard(grey)
        if ids is None or len(ids) < _FEWEST_CORNERS:
            raise UserError(f"{name} does not show the board of {self.columns} × {self.rows} squares")
        # The detector's own corners lie half a pixel off in some versions of OpenCV.
        corners = cv2.cornerSubPix(grey, corners, (4, 4), (-1, -1), (cv2.TERM_CRITERIA_COUNT, 30, 0))
        all_corners_mm = np.array(self._charuco.getChessboardCorners(), float)[:, :2]
        return all_corners_mm[ids.ravel()], corners.reshape(-1, 2).astype(float)
