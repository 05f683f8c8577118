"""The `veneer` command, with faults that no signal can cause. Each lasts while its file is in $FAULTS."""

import os
import sys
import time
from pathlib import Path

from line_service.cli import main
from line_service.runtime.tuning import tune_process

FLAGS = Path(os.environ["FAULTS"])


def instead(owner, name, flag, replacement):
    original = getattr(owner, name)
    setattr(
        owner,
        name,
        lambda *given, **named: (
            replacement(original, *given, **named) if (FLAGS / flag).exists() else original(*given, **named)
        ),
    )


def poisoned(answers, server, lease, *others):
    """The first sheet that any worker meets kills every worker that it meets."""
    sheet_id = lease.capture.identity.sheet_id
    if not (FLAGS / "poison").read_text():
        (FLAGS / "poison").write_text(sheet_id)
    if (FLAGS / "poison").read_text() == sheet_id:
        os._exit(139)
    return answers(server, lease, *others)


def out_of_memory(*_, **__):
    raise sys.modules["torch"].OutOfMemoryError("CUDA out of memory")


def slowly(punch, cutter, now_s):
    usual, cutter._own = cutter._own, cutter._own.model_copy(update={"punch_s": 1})
    punch(cutter, now_s)
    cutter._own = usual


tune_process()
if sys.argv[1] == "worker":
    from line_service.inspection.inspector import Inspector
    from line_service.worker.sheet import SheetServer

    instead(SheetServer, "answers", "poison", poisoned)
    instead(Inspector, "plan", "out_of_memory", out_of_memory)
elif sys.argv[1] == "cutter-sim":
    from line_service.simulation.cutter import CutterSimulator
    from line_service.transport.wire import Wire

    instead(
        Wire,
        "send",
        "lost_acknowledgement",
        lambda send, wire, message: message.type != "status" or send(wire, message),
    )
    instead(CutterSimulator, "_punch", "slow_cutter", slowly)
else:
    instead(time, "time", "clock_jump", lambda now: now() - 86_400)
main()
