"""Datasets of any size, made of links to a few generated photographs."""

import json
import os

import cv2
import numpy as np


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
