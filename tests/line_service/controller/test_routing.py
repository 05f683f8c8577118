from tests.support.controller import Rig, line_in


def test_an_observer_takes_no_job_from_a_punching_cutter_and_does_not_hide_its_full_buffer(tmp_path):
    with Rig(line_in(tmp_path, cutters={"watching": {}, "punching": {"punch": True, "buffer": 4}})) as rig:
        rig.feed(4)
        assert [len(job["punches"]) for job in rig.jobs["punching"]] == [1] * 4
        rig.until(lambda: rig.signals["hold_infeed"])


def test_observers_share_the_jobs_when_no_cutter_punches(tmp_path):
    with Rig(line_in(tmp_path, cutters={"left": {}, "right": {}})) as rig:
        rig.feed(4)
        assert [len(jobs) for jobs in rig.jobs.values()] == [2, 2]
