import pytest

from models.evaluation.comparison import judge_claims

RIVAL = [20, 30, 25, 25]  # PSNR by tile, which varies far more than any lead


def by_tile(values):
    return [{"psnr": value} for value in values]


@pytest.mark.parametrize(
    ("psnr", "measured", "verdict"),
    [
        ([21.1, 30.9, 26, 26], "+4.00%", "held"),
        ([20.6, 30.4, 25.5, 25.5], "+2.00%", "ahead, by less"),
        ([19.4, 29.6, 24.5, 24.5], "-2.00%", "reversed"),
        ([24, 28, 28, 24], "+4.00%", "no clear difference"),
    ],
)
def test_a_claim_is_judged_tile_by_tile(psnr, measured, verdict):
    claims = judge_claims({"dual-shift": by_tile(psnr), "shift-net": by_tile(RIVAL)})
    assert claims == {
        "dual-shift above shift-net in psnr": {"claimed": "+3.6%", "measured": measured, "verdict": verdict}
    }


def test_any_clear_lead_holds_a_claim_with_no_figure():
    claims = judge_claims({"efif": by_tile(value + 0.01 for value in RIVAL), "csa": by_tile(RIVAL)})
    assert claims["efif above csa in psnr"]["verdict"] == "held"
