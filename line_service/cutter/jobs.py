"""From a stored sheet to its job, in the cutter's own frame."""

from datetime import timedelta

import numpy as np

from camera.geometry import Affine, apply_affine
from line_service.config.product import Product
from line_service.domain.files import template_file
from line_service.domain.fitting import Patch
from line_service.domain.job import Job, Punch
from line_service.domain.record import StoredSheet


def make_job(sheet: StoredSheet, sequence: int, product: Product, punching: bool, valid_s: float) -> Job:
    """For a graded sheet. A cutter that only observes is sent no punches."""
    to_cutter = np.array(product.calibration.sheet_to_cutter)
    return Job(
        sequence=sequence,
        sheet_id=sheet.sheet_id,
        plc_id=sheet.identity.plc_id,
        position_mm=sheet.identity.position_mm,
        size_mm=sheet.size_mm,
        outcome=sheet.outcome,
        grade=sheet.grade_after if punching else sheet.grade_before,
        grade_unpatched=sheet.grade_before,
        observe=not punching,
        simulated=sheet.simulated,
        captured_at=sheet.captured_at,
        expires_at=sheet.captured_at + timedelta(seconds=valid_s),
        recipe_id=sheet.made_with["recipe_id"],
        configuration_id=product.name,
        punches=[_punch(patch, to_cutter) for patch in sheet.patches] if punching else [],
    )


def _punch(patch: Patch, to_cutter: Affine) -> Punch:
    angle_rad = np.radians(patch.angle_deg)
    axis_x, axis_y = to_cutter[:, :2] @ [np.cos(angle_rad), np.sin(angle_rad)]
    return Punch(
        id=patch.id,
        die=patch.die,
        centre_mm=patch.centre_mm,
        angle_deg=patch.angle_deg,
        head_mm=apply_affine(to_cutter, patch.centre_mm).round(2).tolist(),
        head_angle_deg=round(np.degrees(np.arctan2(axis_y, axis_x)), 2) % 360,
        outline_mm=patch.outline_mm,
        template=template_file(patch.id) if patch.template else None,
        appearance=patch.appearance,
        plug=patch.plug,
    )
