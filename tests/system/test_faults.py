from tests.support.fault_trial import FAULTS, Trial


def test_every_fault_once(tmp_path):
    result = Trial(tmp_path, seed=0, rate=3).run(faults=len(FAULTS), least_sheets=0)
    wrongs = "unaccounted", "accounted twice", "repeated", "misplaced", "on good wood", "out of order", "misreported"
    assert {name: result[name] for name in wrongs} == dict.fromkeys(wrongs, 0), result
    assert (
        result["punches"] > 20
        and result["in gaps"]
        and result["jobs"]["expired"]
        and "gpu_memory" in result["not inspected"]
    )
    assert max(result["worst seconds to resume"].values()) < float("inf")
