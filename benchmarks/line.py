"""The whole line, as `veneer demo` runs it on real sheets: flat out, at the belt's rate, and with pages open."""

import threading
import urllib.request
from contextlib import contextmanager, suppress

import psutil

from benchmarks.common import veneer

PORT = 8757


@contextmanager
def meanwhile(work, every_s):
    def repeat():
        while not done.wait(every_s):
            with suppress(OSError, psutil.Error):
                work()

    done = threading.Event()
    threading.Thread(target=repeat, daemon=True).start()
    yield
    done.set()


def run(options):
    demo, peaks = (
        ("demo", "--images", options.data / "sheets" / "images", "--recipe", "patch-all", "--port", PORT, "--json"),
        {},
    )

    def note_memory():
        for child in psutil.Process().children(recursive=True):
            name = "".join(child.cmdline()[4:5])
            peaks[name] = max(peaks.get(name, 0), child.memory_info().rss / 1e6)

    def look():
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://127.0.0.1:{PORT}/now?sheet=true"
        ).read()

    with meanwhile(note_memory, 0.5):
        figures = {
            "flat out": veneer(*demo, "--sheets", 160, "--rate", 0),
            "at 1.43 sheets/s": veneer(*demo, "--sheets", 80, "--rate", 1.43),
        }
    with meanwhile(look, 0.1):
        figures["flat out with ten pages open"] = veneer(*demo, "--sheets", 160, "--rate", 0)
    return figures | {"peak MB": peaks}
