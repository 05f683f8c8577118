from contextlib import closing

import pytest

from line_service.config.settings import Settings
from line_service.cutter.links import open_link
from tests.helpers import free_port
from tests.support.cutters import Bench, FolderCutter, OpcuaCutter, ZeromqCutter


@pytest.fixture(params=["zeromq", "folder", "opcua"])
def bench(request, tmp_path, inspector):
    endpoint = {"opcua": f"opc.tcp://127.0.0.1:{free_port()}"}.get(request.param)
    settings = Settings(
        data_dir=tmp_path,
        store={"free_gb": 0},
        cutters={"a": {"link": request.param, "folder": tmp_path / "hot", "endpoint": endpoint}},
    )
    end = {"zeromq": ZeromqCutter, "folder": FolderCutter, "opcua": OpcuaCutter}[request.param]
    with closing(open_link(settings, "a")) as link, closing(end(settings)) as cutter:
        yield Bench(settings, link, cutter, inspector.product)
