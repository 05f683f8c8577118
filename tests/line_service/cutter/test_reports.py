"""What real cutters write, right and wrong."""

import json
import time
from contextlib import closing

import pytest

from line_service.cutter import report_tray
from line_service.store import jobs, state
from tests.helpers import wait_for
from tests.support import cutters


def only(*links):
    return pytest.mark.parametrize("bench", links, indirect=True)


def applied(job, **changes):
    return {"sequence": job.sequence, "sheet_id": job.sheet_id, "state": "applied", "punched": [1, 2]} | changes


def alone_until(bench, condition):
    """With a cutter that takes no job's folder away."""
    wait_for(lambda: bench.dispatcher.turn(time.monotonic(), False, 0) or condition(), 10)


def test_each_report_is_taken_or_else_answered_counted_and_kept(bench):
    cases = [
        ({"state": " Applied"}, "applied", ""),
        ({"state": "done"}, "accepted", "state: Input should be 'applied'"),
        ({"sheet_id": "another"}, "accepted", "is for the sheet r-"),
        ({"punched": []}, "unknown", "punch 1 is not listed"),
        ({"punched": [1]}, "unknown", "punch 2 is not listed"),
        ({"punched": [1, 2, 3]}, "unknown", "no punch 3"),
        ({"state": "refused"}, "unknown", "punch 1 is listed"),
    ]
    for number, (changes, outcome, problem) in enumerate(cases):
        job = bench.accepted_job(number)
        bench.report(job, **{"state": "applied", "punched": [1, 2]} | changes)
        assert (bench.state(job), bench.rejected) == (outcome, number), changes
        assert problem in bench.cutter.problem and bool(problem) == bool(bench.cutter.problem)
        if problem:
            assert problem in bench.dispatcher.rejections.recent(time.monotonic())
            assert f'"sequence": {job.sequence}' in state.latest_events(bench.database, 1)[0]["what"]
            assert jobs.result(bench.database, job.sequence)["punched"] == []


def test_a_cutter_corrects_its_own_unknown_and_nothing_else(bench):
    job = bench.accepted_job()
    bench.report(job, "unknown", [1])
    bench.cutter.report(applied(job))
    bench.until(lambda: bench.state(job) == "applied")
    bench.cutter.report(applied(job, state="refused", punched=[]))
    bench.until(lambda: bench.rejected)
    assert jobs.result(bench.database, job.sequence)["punched"] == [1, 2] and bench.state(job) == "applied"


@only("opcua")
def test_a_half_written_report_corrects_nothing_and_zero_clears_the_confirmation(bench):
    job = bench.accepted_job()
    bench.report(job, "unknown", [1])
    bench.cutter.write(ReportState="partial")
    bench.until(lambda: True)
    assert bench.state(job) == "unknown"
    bench.cutter.write(ReportSequence=job.sequence, ReportResultId="the next sheet")
    bench.until(lambda: True)
    assert bench.state(job) == "unknown" and not bench.rejected
    bench.cutter.write(ReportSequence=0)
    bench.until(lambda: bench.cutter["ReportStored"] == 0)


@only("zeromq", "folder")
def test_utf_16_and_a_long_detail_are_read_whole(bench):
    job, detail = bench.accepted_job(), "terä " * 1000
    content = json.dumps(applied(job, type="Report", detail=detail), ensure_ascii=False).encode("utf-16")
    if isinstance(bench.cutter, cutters.FolderCutter):
        (bench.cutter.folder / "reports" / "A.JSON").write_bytes(content)
    else:
        bench.cutter.socket.send(content)
    bench.until(lambda: bench.state(job) == "applied")
    assert jobs.result(bench.database, job.sequence)["detail"] == detail


@only("zeromq")
def test_rubbish_is_counted_and_a_repeat_is_written_once(bench):
    rubbish = [b"", b"", b"[]", b"[" * 100_000, b'{"type": "accepted"}', rb'{"type": "report", "detail": "\ud800"}']
    for content in rubbish:
        bench.cutter.socket.send(content)
    bench.until(lambda: bench.rejected == len(rubbish))
    assert len(state.latest_events(bench.database, 99)) == len(rubbish) - 1


@only("folder")
def test_bad_files_block_nothing_and_none_is_lost(bench, monkeypatch):
    monkeypatch.setattr(report_tray, "_WRITING_S", 1)
    job, folder = bench.accepted_job(), bench.cutter.folder
    for number in range(70):
        (folder / "reports" / f"0-{number}.json").write_text(f"{{{number}")
    (folder / "reports" / "0-folder.json").mkdir()
    (folder / "reports" / "notes.txt").write_text("mine")
    bench.report(job, "applied", [1, 2])
    assert bench.state(job) == "applied" and not bench.rejected  # they might still be being written
    bench.until(lambda: bench.rejected == 71)
    kept = {file.read_text() for file in folder.glob("rejected/*/*.json") if file.is_file()}
    assert kept == {f"{{{number}" for number in range(70)}
    assert [file.name for file in (folder / "reports").iterdir()] == ["notes.txt"]


@only("folder")
def test_only_its_own_report_removes_a_jobs_folder(bench):
    job, folder = bench.add(1), bench.cutter.folder
    (folder / "status.json").write_text("{}", "utf-16")
    alone_until(bench, lambda: bench.state(job) == "accepted")
    bench.cutter.report(applied(job, sheet_id="another"))
    alone_until(bench, lambda: bench.cutter.confirmed)
    assert list(folder.glob("jobs/*/job.json"))
    bench.cutter.report(applied(job))
    alone_until(bench, lambda: bench.cutter.confirmed)
    assert not list((folder / "jobs").iterdir())


@only("folder")
def test_a_file_written_again_after_it_was_read_is_not_deleted(bench):
    job = bench.accepted_job()
    bench.cutter.report(applied(job, state="unknown"))
    (envelope,) = (each for each in bench.link.poll() if getattr(each, "report", None))
    bench.cutter.report(applied(job, detail="on a second look"))
    bench.link.answer(envelope, "")
    bench.until(lambda: bench.state(job) == "applied")


@only("folder")
def test_a_status_that_stays_unreadable_is_named(bench):
    (bench.cutter.folder / "status.json").write_text("beat=1")
    alone_until(bench, lambda: "status.json: not JSON" in bench.dispatcher.rejections.recent(time.monotonic()))


def test_no_belt_speed_costs_the_heartbeat(bench):
    def hear(speed):
        belt = cutters.BELT | {"speed_mm_per_s": speed}
        if isinstance(bench.cutter, cutters.OpcuaCutter):
            bench.cutter.write(BeltSpeedMmPerS=speed)
        elif isinstance(bench.cutter, cutters.FolderCutter):
            (bench.cutter.folder / "status.json").write_text(json.dumps({"belt": belt}))
        else:
            bench.cutter.socket.send_json({"type": "status", "belt": belt})
        bench.restart()
        alone_until(bench, lambda: bench.dispatcher.alive(time.monotonic()))
        return bench.dispatcher.belt

    assert hear(-0.01)[0].speed_mm_per_s == -0.01 and not bench.rejected
    assert hear(float("nan")) is None and bench.rejected == 1


@only("zeromq")
def test_a_cutter_with_a_fixed_id_may_return_before_its_old_connection_has_died(bench):
    bench.accepted_job(1)
    with closing(cutters.ZeromqCutter(bench.settings)) as bench.cutter:
        job = bench.accepted_job(2)
        assert bench.cutter.jobs[0][0]["sequence"] == job.sequence
