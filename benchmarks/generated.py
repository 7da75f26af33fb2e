"""Generated datasets: any number of links to a few photographs, and tiny objects in large images."""

import json
import os

import cv2
import numpy as np

from ssdc.data.shapes import OUTLINES


def coco_folder(folder, images, classes=3, boxes=7, size=(480, 640)):
    if (folder / "train.json").exists():
        return folder
    rng, (height, width) = np.random.default_rng(0), size
    (folder / "images").mkdir(parents=True, exist_ok=True)
    entries, annotations = [], []
    for index in range(images):
        path = folder / f"images/{index}.jpg"
        if index < 10:
            # Smooth colour under grain compresses about as a photograph does.
            colour = cv2.resize(
                rng.integers(0, 230, (24, 32, 3), np.uint8), (width, height), interpolation=cv2.INTER_CUBIC
            )
            cv2.imwrite(
                str(path),
                cv2.add(colour, rng.integers(0, 12, (height, width, 1), np.uint8).repeat(3, axis=2)),
                [cv2.IMWRITE_JPEG_QUALITY, 90],
            )
        else:
            os.link(folder / f"images/{index % 10}.jpg", path)
        entries.append({"id": index, "file_name": path.name, "height": height, "width": width})
        sides = rng.uniform(0.3, 1, (boxes, 2)) * min(0.6, 1.5 / boxes**0.5) * (width, height)
        for box in np.hstack([rng.uniform(0, (width, height) - sides), sides]).round(1).tolist():
            annotations.append({"image_id": index, "category_id": len(annotations) % classes, "bbox": box})
    categories = [{"id": index, "name": f"class {index}"} for index in range(classes)]
    (folder / "train.json").write_text(
        json.dumps({"images": entries, "annotations": annotations, "categories": categories})
    )
    return folder


def specks_folder(folder, side=3000):
    """Large images of mottled ground, each with 80 shapes 10 to 30 pixels long, in YOLO's layout."""
    if (folder / "classes.txt").exists():
        return folder
    rng, outlines = np.random.default_rng(0), list(OUTLINES.values())
    for split, images in (("train", 24), ("val", 6)):
        (folder / split).mkdir(parents=True, exist_ok=True)
        for index in range(images):
            pixels, rows = _paint_ground(rng, side), []
            for kind in rng.integers(len(outlines), size=80):
                sides = rng.uniform(12, 26) * rng.uniform(0.85, 1.15, 2)
                corner = rng.uniform(0, side - sides)
                # OpenCV puts a pixel's centre at whole numbers, and takes these corners in sixteenths.
                outline = (16 * (outlines[kind] * sides + corner - 0.5)).round().astype(np.int32)
                cv2.fillPoly(pixels, [outline], rng.integers(120, 256, 3).tolist(), cv2.LINE_AA, shift=4)
                rows.append(" ".join(map(str, [kind, *(corner + sides / 2) / side, *sides / side])))
            cv2.imwrite(str(folder / split / f"{index}.jpg"), pixels)
            (folder / split / f"{index}.txt").write_text("\n".join(rows))
    (folder / "classes.txt").write_text("\n".join(OUTLINES))
    return folder


def _paint_ground(rng, side):
    """Blotches at three scales, and bright scratches that are not objects."""
    layers = [cv2.resize(rng.integers(0, 50, (cells, cells, 3), np.uint8), (side, side)) for cells in (8, 60, 500)]
    pixels = sum(layers)
    for start in rng.integers(0, side, (600, 2)):
        end = start + rng.integers(-25, 25, 2)
        cv2.line(pixels, start.tolist(), end.tolist(), rng.integers(100, 256, 3).tolist(), 2, cv2.LINE_AA)
    return pixels
