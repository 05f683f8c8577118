"""The same two defects, as each labelling tool writes them."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle

from camera.simulator.dataset import CLASSES
from configs import UserError
from models.data import dataset
from models.data.dataset import Dataset, Sample, load
from models.data.formats import find_items
from models.data.transplant import with_transplants
from tests.helpers import scene

WOOD = scene(flaws_per_sheet=0).picture[100:300, 100:260]
MASK = cv2.rectangle(
    cv2.ellipse(np.zeros((200, 160), np.uint8), (40, 50), (20, 30), 0, 0, 360, 1, -1), (100, 120), (109, 179), 2, -1
)
SPLIT = [100, 120, 110, 120, 110, 180, 100, 180]
YOLO = "0 0.25 0.25 0.25 0.3\r\n1 " + " ".join(str(v / (160, 200)[n % 2]) for n, v in enumerate(SPLIT)) + "\r\n\r\n"


def coco(file_name, knot, parent=()):
    categories = [*parent, {"id": 1, "name": "Dead Knot", "supercategory": "wood"}, {"id": 2, "name": "crack"}]
    annotations = [
        {"id": 1, "image_id": 0, "category_id": 1, "bbox": [20, 20, 40, 60], "segmentation": knot},
        {"id": 2, "image_id": 0, "category_id": 2, "bbox": [100, 120, 10, 60], "segmentation": [SPLIT]},
    ]
    images = [{"id": 0, "file_name": file_name, "width": 160, "height": 200}]
    return json.dumps({"images": images, "categories": categories, "annotations": annotations})


def palette():
    picture = Image.fromarray(MASK).convert("P")
    picture.putpalette([0, 0, 0, 200, 0, 0, 0, 200, 0])
    return picture


RUNS = np.diff([0, *np.flatnonzero(np.diff((MASK == 1).ravel("F"))) + 1, MASK.size]).tolist()
PACKED = rle.encode(np.asfortranarray(MASK == 1))["counts"].decode()
NAMES = "\ufeffbackground\r\ndead_knot\r\ncrack\r\n"
CVAT_XML = """<annotations><version>1.1</version><image id="0" name="a.png" width="160" height="200">
    <box label="dead_knot" xtl="10" ytl="30" xbr="70" ybr="70" rotation="90"/><tag label="seen"/>
    <polygon label="crack" points="100,120;110,120;110,180;100,180"/></image></annotations>"""
VOC = """<annotation><filename>renamed.png</filename><size><width>160</width><height>200</height></size>
    <object><name>dead_knot</name><bndbox><xmin>20</xmin><ymin>20</ymin><xmax>60</xmax><ymax>80</ymax></bndbox></object>
    <object><name>crack</name><bndbox><xmin>99</xmin><ymin>118</ymin><xmax>111</xmax><ymax>182</ymax></bndbox></object>
    </annotation>"""
LABELME = {
    "imagePath": "..\\pictures\\a.png",
    "shapes": [
        {"label": "_background_", "points": [[0, 150], [30, 190]], "shape_type": "rectangle"},
        {"label": "dead knot", "points": [[60, 80], [20, 20]], "shape_type": "rectangle"},
        {"label": "crack", "points": np.reshape(SPLIT, (-1, 2)).tolist(), "shape_type": "polygon"},
    ],
}
TURNED = json.loads(coco("a.png", []))
TURNED["annotations"][0] |= {"bbox": [10, 30, 60, 40], "attributes": {"occluded": False, "rotation": 90.0}}
KINDS = "dead_knot\ncrack\n"
LAYOUTS = {
    "CVAT XML": {"images/a.png": WOOD, "annotations.xml": CVAT_XML},
    "Pascal VOC": {"JPEGImages/a.png": WOOD, "Annotations/a.xml": VOC},
    "labelme": {"pictures/a.png": WOOD, "json/a.json": json.dumps(LABELME)},
    "COCO with a turned box": {"a.png": WOOD, "instances.json": json.dumps(TURNED)},
    "YOLO beside its pictures": {"a.png": WOOD, "a.txt": YOLO, "classes.txt": KINDS},
    "YOLO in Labels": {"Images/a.png": WOOD, "Labels/a.TXT": YOLO, "Labels/classes.txt": KINDS},
    "YOLO in a misnamed split": {"images/train/a.png": WOOD, "labels/training/a.txt": YOLO, "classes.txt": KINDS},
    "CVAT masks with a capital": {
        "JPEGImages/a.png": WOOD,
        "SegmentationClass/a.png": palette().convert("RGB"),
        "labelmap.txt": "dead_knot:200,0,0::\nBackground:0,0,0::\ncrack:0,200,0::\n",
    },
    "grey masks": {"images/a.PNG": WOOD, "masks/a.png": MASK, "classes.txt": NAMES},
    "palette masks": {"images/a.png": WOOD, "masks/a.png": palette(), "classes.txt": NAMES},
    "CVAT masks": {
        "JPEGImages/a.png": WOOD,
        "SegmentationClass/a.png": palette().convert("RGB"),
        "labelmap.txt": "# label:color_rgb:parts:actions\ndead_knot:200,0,0::\nbackground:0,0,0::\ncrack:0,200,0::\n",
    },
    "Roboflow masks": {
        "train/a.jpg": WOOD,
        "train/a_mask.png": MASK,
        "train/_classes.csv": "Pixel Value, Class\n0, background\n1, dead-knot\n2, crack\n",
    },
    "CVAT COCO": {
        "images/default/a.png": WOOD,
        "annotations/instances_default.json": coco("a.png", {"size": [200, 160], "counts": RUNS}),
    },
    "packed COCO": {"a.png": WOOD, "labels.json": "\ufeff" + coco("a.png", {"size": [200, 160], "counts": PACKED})},
    "Label Studio COCO": {
        "images/1a2b3c4d-a.png": WOOD,
        "result.json": coco("..\\..\\media\\upload\\1\\1a2b3c4d-a.png", []),
    },
    "Roboflow COCO": {
        "train/a.jpg": WOOD,
        "train/_annotations.coco.json": coco("a.jpg", [], [{"id": 0, "name": "wood"}]),
    },
    "CVAT YOLO": {"obj_train_data/a.png": WOOD, "obj_train_data/a.txt": YOLO, "obj.names": "dead_knot\ncrack\n"},
    "Label Studio YOLO": {"images/a.png": WOOD, "labels/a.txt": YOLO, "classes.txt": "dead knot\ncrack"},
    "Roboflow YOLO": {
        "train/images/a.jpg": WOOD,
        "train/labels/a.txt": YOLO,
        "data.yaml": "nc: 2\nnames: ['dead_knot', 'crack']",
    },
    "Ultralytics": {
        "images/train/a.png": WOOD,
        "labels/train/a.txt": YOLO,
        "data.yaml": "names:\n  0: dead_knot\n  1: crack",
    },
}


def write(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content, "utf-8", newline="")
        else:
            (Image.fromarray(content) if isinstance(content, np.ndarray) else content).save(path)
    return folder


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_tools_layout_gives_the_same_labels(tmp_path, layout):
    data = load([write(tmp_path, LAYOUTS[layout])], ["background", "dead_knot"])
    assert data.classes == ["background", "dead_knot", "crack"]
    (sample,) = data.samples
    assert len(sample.labels) == 2 and (sample.mask != MASK).sum() < 0.1 * np.count_nonzero(MASK)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"boxes.csv": "file;kind;x;y;w;h\na.png;knot;20;20;40;60"}, "not read: boxes.csv"),
        ({"boxes.txt": "a.png 20,20,60,80,0"}, "not read: boxes.txt"),
        ({"ann/a.json": '{"objects": [{"points": [[20, 20], [60, 80]]}]}'}, "not read: ann/a.json"),
        ({"boxes.xlsx": "PK"}, "not read: boxes.xlsx"),
        ({"a.txt": YOLO}, "to name their classes"),
        ({"labels/a_jpg.txt": YOLO, "classes.txt": KINDS}, "which picture .*a_jpg.txt"),
        ({"annotations.xml": CVAT_XML.replace("polygon", "polyline")}, "has a polyline"),
        ({"annotations.xml": CVAT_XML.replace("a.png", "b.png")}, "b.png, which is not in"),
        ({"a.xml": VOC[:99]}, "a.xml is not Pascal VOC"),
        ({"instances.json": coco("a.png", []).replace('160, "height": 200', '200, "height": 160')}, "EXIF"),
    ],
)
def test_labels_that_are_not_read_are_refused(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        load([write(tmp_path, {"a.png": WOOD} | files)])


def test_notes_beside_clear_wood_are_not_labels(tmp_path):
    notes = {"README.txt": "Scanned 2027-01-04 at 0.686 mm/px", "train.txt": "a.png\n", "from.csv": "a.png,CC0,2048"}
    assert load([write(tmp_path, {"a.png": WOOD} | notes)]).samples[0].labels == []


@pytest.mark.parametrize("legend", ["background\nknot", "knot"])
def test_a_black_and_white_mask_is_of_the_one_class(tmp_path, legend):
    files = {"images/a.png": WOOD, "masks/a.png": np.uint8(MASK == 1) * 255, "classes.txt": legend}
    data = load([write(tmp_path, files)])
    assert [data.classes[label.kind] for label in data.samples[0].labels] == ["knot"]


def test_classes_are_renamed_dropped_and_added(tmp_path):
    folder = write(tmp_path, LAYOUTS["grey masks"])
    data = load([folder], ["background", "resin"], {"Dead knot": "bark", "crack": "background"})
    assert [data.classes[label.kind] for label in data.samples[0].labels] == ["bark"]
    with pytest.raises(UserError, match="no class named 'krack'"):
        load([folder], renames={"krack": "resin"})


def test_sideways_grain_is_turned_with_its_labels(tmp_path):
    files = LAYOUTS["grey masks"] | {"images/a.PNG": WOOD.transpose(1, 0, 2), "masks/a.png": MASK.T}
    assert np.array_equal(load([write(tmp_path, files)]).samples[0].mask, MASK)


def test_check_names_each_fault(veneer, tmp_path):
    files = {
        "train/images/b.png": "not a picture",
        "valid/images/c.png": WOOD,
        "valid/labels/c.txt": "0 1.2 0.5 0.1 0.1",
    }
    files |= {
        "train/images/d.png": WOOD[::-1],
        "train/labels/d.txt": "7 0.5 0.5 0.1 0.1",
        "data.yaml": "names: [dead_knot, crack, resin]",
    }
    said = veneer("dataset", "check", write(tmp_path, LAYOUTS["Roboflow YOLO"] | files), status=1).err
    for fault in (
        "b.png is not a readable",
        "c.png: a label lies outside",
        "d.txt, line 1",
        "resin has no labels",
        "duplicate of a.jpg",
    ):
        assert fault in said


def runs(counts):
    return coco("a.png", {"size": [200, 160], "counts": counts})


@pytest.mark.parametrize(
    ("layout", "file", "text", "cause"),
    [
        ("packed COCO", "labels.json", coco("a.png", [[*SPLIT, 5]]), "odd number of values"),
        ("packed COCO", "labels.json", runs(RUNS[:-1]), "damaged"),
        ("packed COCO", "labels.json", runs([*RUNS, 9]), "damaged"),
        ("packed COCO", "labels.json", runs([-1, MASK.size + 1]), "damaged"),
        ("packed COCO", "labels.json", runs(PACKED[:-5]), "damaged"),
        ("packed COCO", "labels.json", runs(None), "damaged"),
        ("packed COCO", "labels.json", coco("", []), "no file_name"),
        ("packed COCO", "labels.json", '{"images": [], "categories": []}', "lists no pictures"),
        ("Ultralytics", "data.yaml", "names:", "must be a list"),
        ("Ultralytics", "data.yaml", "names: knot", "must be a list"),
        ("Ultralytics", "data.yaml", "names: {}", "class numbers"),
        ("Ultralytics", "data.yaml", "names: {knot: 0}", "class numbers"),
        ("CVAT masks", "labelmap.txt", "background:0,0::", "not as its tool wrote it"),
    ],
    ids=range(13),
)
def test_a_bad_label_file_is_named(tmp_path, layout, file, text, cause):
    with pytest.raises(UserError, match=f"{file}.*{cause}"):
        load([write(tmp_path, LAYOUTS[layout] | {file: text})])


@pytest.mark.parametrize("kept", [0, 0.05, 0.6])
@pytest.mark.parametrize(("layout", "file"), [("grey masks", "masks/a.png"), ("CVAT masks", "SegmentationClass/a.png")])
def test_a_truncated_mask_is_named(tmp_path, layout, file, kept):
    path = write(tmp_path, LAYOUTS[layout]) / file
    whole = path.read_bytes()
    path.write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(UserError, match=f"{file} is not a readable picture"):
        load([tmp_path])


def test_too_many_classes_are_refused(tmp_path):
    files = LAYOUTS["grey masks"] | {"classes.txt": "\n".join(f"kind{number}" for number in range(300))}
    with pytest.raises(UserError, match="more than 255 classes"):
        load([write(tmp_path, files)])


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 1])
def test_packed_runs_are_read_as_pycocotools_wrote_them(tmp_path, share):
    speckle = np.random.default_rng(0).random(MASK.shape) < share
    counts = rle.encode(np.asfortranarray(speckle))["counts"].decode()
    (item,) = find_items(write(tmp_path, {"a.png": WOOD, "labels.json": runs(counts)}))
    mask = item.draw(MASK.shape, [])
    assert np.array_equal(mask == 1, speckle & (mask != 2))


def test_a_sheets_tiles_stay_together_even_when_memory_is_short(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset._PIXELS, "_Cache__maxsize", 3 * WOOD.nbytes)
    files = {f"IMG_{sheet:04}_{x}_0.png": WOOD for sheet in range(14) for x in (0, 512)}
    train, val = load([write(tmp_path, files)]).for_training()
    assert len(val.samples) == 4 and not {s.name[:8] for s in train.samples} & {s.name[:8] for s in val.samples}
    assert all(np.array_equal(sample.picture, WOOD) for sample in train.samples) and len(dataset._PIXELS) <= 3


def test_defects_are_laid_on_large_pictures_that_have_none():
    sheets = [scene(index, flaws_per_sheet=12) for index in range(4)]
    clear = Sample.of("clear", scene(flaws_per_sheet=0).picture[40:600, 40:600], np.zeros((560, 560), np.uint8))
    labelled = [Sample.of("sheet", each.picture, each.class_mask(CLASSES)) for each in sheets]
    rng = np.random.default_rng(0)
    assert with_transplants(Dataset(CLASSES, labelled), rng).samples == labelled
    tiles = with_transplants(Dataset(CLASSES, [*labelled, clear]), rng).samples[5:]
    assert tiles and all(tile.picture[tile.mask > 0].mean() < 0.8 * tile.picture.mean() for tile in tiles)
