"""Opens the link that the config names. Each is imported only when used, as two of them are extras."""

from line_service.config.settings import Settings
from line_service.cutter.protocol import Link
from line_service.cutter.zeromq import ZeromqLink
from line_service.transport.keys import keys_for


def open_link(settings: Settings, name: str) -> Link:
    cutter = settings.cutters[name]
    if cutter.link == "folder" and cutter.folder:
        from line_service.cutter.folder import FolderLink

        return FolderLink(cutter.folder)
    if cutter.link == "opcua":
        from line_service.cutter.opcua import OpcuaLink

        endpoint = settings.cutter_endpoint(name)
        return OpcuaLink(endpoint, keys_for(endpoint, settings.keys))
    return ZeromqLink(settings.cutter_endpoint(name), settings.keys)
