"""For the operator's page: each patch with the plug that it will probably get, and with the next free one."""

from line_service.domain.allocator import Feeder, PlugAllocator
from line_service.domain.files import plug_file
from line_service.domain.plan import Geometry
from line_service.inspection.drawing import Rgb, with_each_plug
from line_service.inspection.inspector import Fitting
from line_service.inspection.plugs import Stock
from models.data.pictures import encode_jpeg


def plug_previews(
    geometry: Geometry, fitting: Fitting, picture: Rgb, stock: Stock, allocator: PlugAllocator
) -> dict[str, bytes]:
    """By file name. `allocator` is as it was before this sheet."""
    if not fitting.plugs:
        return {}
    free = stock.free(allocator)
    files = {}
    for patch_id, plug in fitting.plugs.items():
        template = fitting.templates[patch_id]
        unmatched = stock.offers(template, free, allocator, Feeder(choose="next"))
        next_free = unmatched[0] if unmatched else plug
        tiles = [stock.cut(plug, template), stock.cut(next_free, template)]
        files[plug_file(patch_id, plug)] = encode_jpeg(with_each_plug(picture, geometry, template, tiles))
    return files
