"""Labels in XML: Pascal VOC's file for each picture, and CVAT's own file for all of them."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from configs import UserError
from models.data.formats.common import turned_box
from models.data.formats.shapes import Labelled, Shape


def read(path: Path) -> list[Labelled]:
    """Empty for XML of any other kind."""
    try:
        top = ElementTree.parse(path).getroot()
        if top.tag == "annotation":
            return [_voc(path, top)]
        if top.tag == "annotations":
            return [_cvat(path, image) for image in top.findall("image")]
    except UserError:
        raise
    except (ElementTree.ParseError, KeyError, ValueError) as error:
        raise UserError(f"{path} is not Pascal VOC or CVAT's XML: {error}") from None
    return []


def _voc(path: Path, top: Element) -> Labelled:
    shapes = []
    for each in top.findall("object"):
        corners = [float(each.findtext(f"bndbox/{side}", "")) for side in ("xmin", "ymin", "xmax", "ymax")]
        shapes.append(Shape(each.findtext("name", ""), np.reshape(corners, (2, 2))))
    height, width = (round(float(top.findtext(f"size/{side}") or 0)) for side in ("height", "width"))
    names = [path.name, top.findtext("filename") or path.name]
    return Labelled(path, names, (height, width) if height and width else None, shapes)


def _cvat(path: Path, image: Element) -> Labelled:
    shapes = [Shape(each.attrib["label"], _cvat_points(path, each)) for each in image if each.tag != "tag"]
    return Labelled(path, [image.attrib["name"]], (int(image.attrib["height"]), int(image.attrib["width"])), shapes)


def _cvat_points(path: Path, shape: Element) -> NDArray[np.float64]:
    def pair(x: str, y: str) -> NDArray[np.float64]:
        return np.array([shape.attrib[x], shape.attrib[y]], float)

    match shape.tag:
        case "polygon":
            return np.array([point.split(",") for point in shape.attrib["points"].split(";")], float)
        case "box":
            corners = [pair("xtl", "ytl"), pair("xbr", "ybr")]
        case "ellipse":
            corners = [pair("cx", "cy") - pair("rx", "ry"), pair("cx", "cy") + pair("rx", "ry")]
        case _:
            raise UserError(f"{path} has a {shape.tag}, which is not read from XML: export COCO or masks instead")
    return turned_box(np.array(corners), float(shape.get("rotation", 0)))
