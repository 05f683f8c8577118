"""Finds the sheet in a picture: its outline, its frame of reference, and where the belt shows through it."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Polygon

from camera.geometry import Affine
from line_service.domain.base import Point
from line_service.domain.codes import Reason
from line_service.domain.errors import NotInspectedError
from line_service.inspection.backdrop import Backdrop, find_backdrop
from models.detection.region import Box, frame_of

_DUST_PX, _SPLINTER_PX = 5, 10
_WIDEST_SPLIT_MM = 25  # pieces this close are one sheet
_RIM_MM = 2
_ROUGH_MM = 12  # a long bay in the edge, no deeper than this, is outline and not a defect
_LEAST_OPENING_MM = 2.5
_LEAST_BELT_SHARE = 0.3  # of an opening's pixels must be the very colour of the belt


class Opening(NamedTuple):
    shape: Polygon  # in the picture's pixels
    is_split: bool


@dataclass(frozen=True)
class Sheet:
    backdrop: Backdrop
    outline: Polygon  # in the picture's pixels
    box: Box
    corner_px: Point  # top left
    skew_rad: float
    size_px: Point
    whole: bool  # it does not run off the picture
    openings: list[Opening]

    def mm_to_px(self, mm_per_px: float, datum: str) -> Affine:
        cos, sin = np.cos(self.skew_rad), np.sin(self.skew_rad)
        placed = np.array([[cos, -sin, self.corner_px[0]], [sin, cos, self.corner_px[1]], [0, 0, 1]])
        across = [1 / mm_per_px, 0, 0] if datum == "left" else [-1 / mm_per_px, 0, self.size_px[0]]
        return np.asarray(placed @ [across, [0, 1 / mm_per_px, 0], [0, 0, 1]])


def find_sheet(picture: NDArray[np.uint8], mm_per_px: float) -> Sheet:
    backdrop, frame = find_backdrop(picture), frame_of(picture)
    belt = backdrop.like_belt(picture)
    rim = _rim(cv2.morphologyEx(~belt, cv2.MORPH_OPEN, np.ones((_DUST_PX, _DUST_PX), np.uint8)), mm_per_px)
    hull = np.asarray(cv2.convexHull(rim), np.int32)
    x, y, width, height = cv2.boundingRect(hull)
    box, outline = Box(x, y, x + width, y + height), covering(hull, 0.5)
    openings, bays = _openings(picture, backdrop, belt, hull, outline, mm_per_px)

    skew, low, high = _rectangle(rim[:, 0].astype(float), hull)
    if bays:
        outline = largest(outline.difference(shapely.union_all(bays)))
    rectangle = shapely.transform(shapely.box(*(low - 1), *(high + 1)), lambda points: points @ _axes(skew))
    (left, top), (across, along) = (low @ _axes(skew)).tolist(), (high - low).tolist()
    whole = box.grown(1).meet(frame) == box.grown(1)
    return Sheet(
        backdrop,
        largest(outline.intersection(rectangle)).simplify(0.5),
        box,
        (left, top),
        skew,
        (across, along),
        whole,
        openings,
    )


def _axes(skew_rad: float) -> Affine:
    return np.array([[np.cos(skew_rad), np.sin(skew_rad)], [-np.sin(skew_rad), np.cos(skew_rad)]])


def _rectangle(rim: Affine, hull: NDArray[np.int32]) -> tuple[float, Affine, Affine]:
    """The sheet's skew, and its extent along its own axes. Most of each side decides, so a splinter moves nothing."""
    corners = cv2.boxPoints(cv2.minAreaRect(hull))
    side = corners[1] - corners[0]
    skew = float((np.arctan2(side[1], side[0]) + np.pi / 4) % (np.pi / 2) - np.pi / 4)

    def sides() -> list[Affine]:
        """The points on the left, top, right and bottom side: how far along each lies, and how far out."""
        points = rim @ _axes(skew).T
        outward = [
            np.column_stack([points[:, 1 - axis], sign * points[:, axis]]) for sign in (-1, 1) for axis in (0, 1)
        ]
        return [each[each[:, 1] > each[:, 1].max() - _SPLINTER_PX] for each in outward]

    slopes, lengths = [], []
    for points, turn in zip(sides(), (1, -1, -1, 1), strict=True):
        run, rise = cv2.fitLine(points[:: len(points) // 200 + 1].astype(np.float32), cv2.DIST_L1, 0, 0.01, 1e-5)[:2, 0]
        slopes.append(turn * np.clip(rise / (run or 1e-6), -0.02, 0.02))
        lengths.append(len(points) ** 2)
    skew += float(np.average(slopes, weights=lengths))
    reach = np.array([np.median(points[:, 1]) + 0.5 for points in sides()])
    return skew, -reach[:2], reach[2:]


def covering(contour: NDArray[np.generic], by_px: float = 0.45) -> Polygon:
    """The area of the pixels whose centres a contour runs through."""
    points = contour.reshape(-1, 2).astype(float)
    line = shapely.linestrings(np.concatenate([points, points[:1]]))
    return Polygon(
        largest(shapely.buffer(line, by_px, cap_style="square", join_style="mitre", mitre_limit=1.42)).exterior
    )


def largest(shape: shapely.Geometry) -> Polygon:
    return max(shapely.get_parts(shape).tolist(), key=lambda part: part.area)


def _rim(wood: NDArray[np.generic], mm_per_px: float) -> NDArray[np.int32]:
    """The outermost pixels of the largest piece of wood, and of any that only a split parts from it."""
    contours = sorted(
        cv2.findContours(wood, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=cv2.contourArea, reverse=True
    )
    if not contours or (area := cv2.contourArea(contours[0])) < max(0.01 * wood.size, 256):
        raise NotInspectedError(Reason.NO_SHEET)
    rim = contours[0]
    for piece in (contour for contour in contours[1:8] if cv2.contourArea(contour) > 0.005 * area):
        if covering(cv2.convexHull(rim)).distance(covering(cv2.convexHull(piece))) * mm_per_px < _WIDEST_SPLIT_MM:
            rim = np.concatenate([rim, piece])
    return np.asarray(rim, np.int32)


def _openings(
    picture: NDArray[np.uint8],
    backdrop: Backdrop,
    belt: NDArray[np.uint8],
    hull: NDArray[np.int32],
    outline: Polygon,
    mm_per_px: float,
) -> tuple[list[Opening], list[Polygon]]:
    """Holes and splits, and the bays that are only a rough edge."""
    rim_px = max(2, round(_RIM_MM / mm_per_px))
    inside = cv2.polylines(cv2.fillConvexPoly(np.zeros_like(belt), hull, (255,)), [hull], True, (0,), 2 * rim_px)
    gaps = cv2.bitwise_and(belt, inside)
    openings, bays = [], []
    for contour in cv2.findContours(gaps, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        if max(width, height) * mm_per_px < _LEAST_OPENING_MM:
            continue
        own = cv2.drawContours(np.zeros((height, width), np.uint8), [contour - (x, y)], 0, (1,), -1)
        pure = cv2.mean(backdrop.like_belt(picture[y : y + height, x : x + width], 0.04, 6), own)[0] / 255
        depths = shapely.distance(outline.exterior, shapely.points(contour[:, 0]))
        short, long = sorted(side + 1 for side in cv2.minAreaRect(contour)[1])
        shape = covering(contour)
        if depths.min() <= rim_px + 2.5:
            mouth = shapely.points(contour[depths <= rim_px + 2.5, 0])
            to_edge = shapely.multilinestrings(shapely.shortest_line(mouth, outline.exterior)).convex_hull
            shape = largest(shape.union(to_edge.buffer(0.45, 1)))
            if depths.max() * mm_per_px < (_ROUGH_MM if long > 2.5 * depths.max() else 2 * _RIM_MM):
                bays.append(shape.buffer(0.5, 1))
                continue
        if pure >= _LEAST_BELT_SHARE:
            openings.append(Opening(shape, long >= 4 * short))
    return openings, bays
