"""A real controller in this process, with the camera, a worker and the cutters played over its sockets."""

import json
import time
from contextlib import ExitStack, closing

import zmq

from camera.formats import Layout
from line_service.config.settings import Settings
from line_service.controller.process import Controller
from line_service.domain.record import Identity
from line_service.grading.planner import plan
from line_service.transport import messages
from line_service.transport.wire import Wire
from tests.helpers import wait_for
from tests.support.sheets import defect, sheet_with


def line_in(folder, **changes):
    usual = {"camera": {"source": "simulator"}, "products": {"all": {"recipe": "patch-all"}}, "store": {"free_gb": 0}}
    return Settings(data_dir=folder, **usual | changes)


class Rig(ExitStack):
    def __init__(self, settings, run="r"):
        super().__init__()
        with ExitStack() as opened:
            self.controller = Controller(settings, opened)
            self.push(opened.pop_all())
        self.settings, self.run, self.count = settings, run, 0
        self.camera, self.worker = (
            self.enter_context(closing(Wire(settings.controller_endpoint(), None, expects, listen=False)))
            for expects in (messages.TO_CAMERA, messages.TO_WORKER)
        )
        self.cutters = {
            name: self.enter_context(zmq.Context.instance().socket(zmq.DEALER)) for name in settings.cutters
        }
        for name, socket in self.cutters.items():
            socket.linger = 0
            socket.connect(settings.cutter_endpoint(name))
        self.jobs = {name: [] for name in settings.cutters}
        self.signals, self.pulse, self.product, self.lease = {}, None, "", ""
        self.until(lambda: self.pulse and self.pulse.ready)

    def until(self, condition):
        return wait_for(lambda: self.turn() or condition(), 10)

    def turn(self):
        self.controller._turn()
        self.camera.send(messages.CameraStatus(session=self.run, fault=None, detail="", metrics_port=0))
        for letter in self.camera.receive():
            self.pulse = letter.message
        for _, message, _ in self.worker.receive():
            self._work(message)
        self.worker.send(messages.Ready(product=self.product, last_lease=self.lease, metrics_port=0))
        for name, socket in self.cutters.items():
            socket.send_json({"type": "status"})
            while socket.poll(0):
                message = json.loads(socket.recv_multipart()[0])
                if message["type"] == "job":
                    self.jobs[name].append(message)
                    socket.send_json({"type": "accepted", "sequence": message["sequence"]})
                elif message["type"] == "signals":
                    self.signals = message

    def _work(self, message):
        if isinstance(message, messages.Load):
            self.product = message.product
            return
        self.lease, product = message.id, self.controller._catalogue.current
        verdict = plan(*sheet_with([defect(1, "dead_knot", (300, 300), 9, 9)]), product.recipe, product.patcher)
        facts = {"lease": message.id, "sheet_id": message.capture.identity.sheet_id}
        self.worker.send(messages.Planned(verdict=verdict, **facts))
        self.worker.send(messages.Fitted(fits={}, files=["sheet.jpg"], **facts), [b"picture"])

    def show_sheet(self):
        self.count += 1
        capture = messages.Capture(
            session=self.run,
            sequence=self.count,
            boot=self.pulse.boot,
            at_s=time.monotonic(),
            identity=Identity(run=self.run, position_mm=2000 * self.count),
            layouts=[Layout(pixel_format="Mono8", width=8, height=8)],
        )
        self.camera.send(capture, [bytes(64)])

    def feed(self, sheets=1):
        """Each sheet in turn, until its job has reached a cutter."""
        for _ in range(sheets):
            self.show_sheet()
            self.until(lambda: sum(map(len, self.jobs.values())) >= self.count)

    @property
    def problems(self):
        return dict(self.controller.health.problems)
