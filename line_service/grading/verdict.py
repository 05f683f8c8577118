"""Grades a sheet, or holds it for a person. Finding nothing is not evidence of good wood."""

from line_service.config.dies import Patcher
from line_service.config.recipe import Recipe
from line_service.domain import kinds
from line_service.domain.codes import Action, Flag, Obstacle, Reason
from line_service.domain.plan import Defect, Doubt, Findings, Hold, Plan
from line_service.grading.planner import plan
from line_service.grading.trimming import after_trimming

# Why a sheet is held for each kind that its recipe need not name.
UNGRADED_KINDS = {kinds.UNKNOWN: Reason.UNEXPLAINED, kinds.MISSING_WOOD: Reason.MISSING_WOOD}


def judge(findings: Findings, recipe: Recipe, patcher: Patcher) -> Plan | Hold:
    flags = list(findings.flags)
    if any(defect.reason is Obstacle.LENS_DIRT for defect in findings.defects):
        flags.append(Flag.LENS_DIRT)
    ungraded = [each for each in findings.defects if each.kind in UNGRADED_KINDS and not recipe.names(each.kind)]
    doubts = findings.doubts + [
        _doubt(UNGRADED_KINDS[defect.kind], defect)
        for defect in after_trimming(ungraded, findings.geometry.size_mm, recipe.trim_mm)
    ]
    if not doubts:
        planned = plan(findings.geometry, findings.defects, recipe, patcher)
        unsure = [each for each in planned.defects if each.action is Action.PATCH and each.id in findings.unsure_ids]
        if not unsure:
            return planned.model_copy(update={"flags": flags})
        doubts = [_doubt(Reason.UNSURE_PUNCH, defect) for defect in unsure]
    return Hold(
        geometry=findings.geometry, reason=doubts[0].reason, defects=findings.defects, doubts=doubts, flags=flags
    )


def _doubt(reason: Reason, defect: Defect) -> Doubt:
    return Doubt(reason=reason, outline_mm=defect.outline_mm)
