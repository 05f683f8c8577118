"""The controller's core as a state machine: whatever happens, in whatever order."""

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from camera.formats import Layout
from line_service.controller.core import Core
from line_service.controller.repeats import RepeatTracker
from line_service.domain.plan import Refusal
from line_service.domain.record import Identity
from line_service.transport.messages import Capture, Failed, Fitted, Planned, Ready
from tests.support.sheets import defect

TRAVEL_S = 4
LAYOUT = Layout(pixel_format="Mono8", width=4, height=4)


def arrive(core, number, now, age=0):
    capture = Capture(
        session="s", sequence=number, at_s=now - age, identity=Identity(run="r", position_mm=number), layouts=[LAYOUT]
    )
    core.arrive(capture, [memoryview(bytes(16))], "product", now)


def ask(core, worker, now, last=""):
    core.ready(worker, Ready(product="product", last_lease=last, metrics_port=0), now)
    core.tick(now, True)
    return [lease for _, lease, _ in core.leases(now)]


def planned(lease, reason="no_sheet"):
    return Planned(lease=lease.id, sheet_id=lease.capture.identity.sheet_id, verdict=Refusal(reason=reason))


class Line(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.core, self.now, self.arrived, self.stored, self.leases = Core("boot", TRAVEL_S), 100.0, 0, [], []

    @rule(age=st.sampled_from([0, 0, 1, 9]))
    def a_sheet_arrives(self, age):
        self.arrived += 1
        arrive(self.core, self.arrived, self.now, age)

    @rule(seconds=st.sampled_from([0.1, 0.7, 2]))
    def time_passes(self, seconds):
        self.now += seconds

    @rule(worker=st.sampled_from([b"a", b"b", b"c"]))
    def a_worker_asks(self, worker):
        self.leases += ask(self.core, worker, self.now)

    @precondition(lambda self: self.leases)
    @rule(data=st.data())
    def any_lease_is_answered_late_or_twice(self, data):
        lease = data.draw(st.sampled_from(self.leases))
        fitted = Fitted(lease=lease.id, sheet_id=lease.capture.identity.sheet_id, fits={}, files=[])
        self.core.result(
            data.draw(st.sampled_from([planned(lease), fitted, Failed(lease=lease.id, reason="worker_error")])), []
        )

    @rule()
    def the_store_works(self):
        self.core.tick(self.now, True)
        while entry := self.core.settled():
            assert entry.refusal or (
                entry.planned.sheet_id == entry.sighting.identity.sheet_id
                and self.now <= entry.sighting.at_s + TRAVEL_S + 1e-9
            )
            self.stored.append(entry.sighting.sequence)
            self.core.stored()

    @invariant()
    def leases_are_few_and_short(self):
        sheets = [lease.capture.sequence for lease in self.leases]
        assert all(sheets.count(sheet) <= 2 for sheet in sheets) and all(
            0 < lease.time_left_s < TRAVEL_S / 2 for lease in self.leases
        )

    def teardown(self):
        self.now += TRAVEL_S + 0.1
        self.the_store_works()
        assert self.stored == list(range(1, self.arrived + 1))


TestLine = Line.TestCase


def test_punches_go_out_when_templates_never_come_and_the_first_result_wins():
    arrive(core := Core("boot", TRAVEL_S), 1, 0)
    (first,), (second,) = ask(core, b"a", 0), ask(core, b"b", 1.9)
    core.result(planned(second, "blurred"), [])
    core.result(planned(first, "blown_out"), [])
    core.tick(3.75, True)
    assert (core.settled().refusal, core.settled().planned.verdict.reason) == (None, "blurred")


def test_overload_gives_up_templates_and_then_sheets():
    core = Core("boot", TRAVEL_S)
    for number in 1, 2, 3:
        arrive(core, number, 0)
    assert [[lease.templates for lease in ask(core, worker, now)] for worker, now in ((b"a", 1.2), (b"b", 1.5))] == [
        [True],
        [False],
    ]
    assert ask(core, b"c", 2.9) == [] and core.entries[2].refusal == "overload"


def test_dirt_is_suspected_after_two_sheets_and_forgotten_once_cleaned():
    watch, states = RepeatTracker(0.686), []
    for number in range(7):
        spots = [(100.0 * number, 900.0), *([(50.0 + number % 2, 60.0)] if number < 3 else [])]
        watch.see([defect(1, "dead_knot", (0, 0), 8, 8).model_copy(update={"camera_px": spot}) for spot in spots])
        states.append((len(watch.suspects_px), len(watch.confirmed_px)))
    assert states == [(0, 0), (1, 0), (1, 1), (1, 1), (1, 0), (0, 0), (0, 0)]
