from line_service.config.settings import Settings
from tests.support.controller import Rig


def line(folder, **cutters):
    products = {"all": {"recipe": "patch-all"}}
    return Rig(Settings(data_dir=folder, camera={"source": "simulator"}, products=products, cutters=cutters))


def test_an_observer_takes_no_job_from_a_punching_cutter_and_does_not_hide_its_full_buffer(tmp_path):
    with line(tmp_path, watching={}, punching={"punch": True, "buffer": 4}) as rig:
        rig.feed(4)
        assert [len(job["punches"]) for job in rig.jobs["punching"]] == [1] * 4
        rig.until(lambda: rig.signals["hold_infeed"])


def test_observers_share_the_jobs_when_no_cutter_punches(tmp_path):
    with line(tmp_path, left={}, right={}) as rig:
        rig.feed(4)
        assert [len(jobs) for jobs in rig.jobs.values()] == [2, 2]
