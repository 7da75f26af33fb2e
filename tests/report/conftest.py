import json

import pytest
from helpers import write_tree

from ssdc import api

CAT, DOG = "</script><script>document.title = 'ran'</script>", "`dog` $style & <img src=x onerror=alert(1)> 犬"
LABELS = {  # of each image, a class and the left edge of each box
    "right.png": [(CAT, 0), (DOG, 30)],
    "<b>confused&.png": [(CAT, 0), (CAT, 30)],
    "missed.png": [(DOG, 0)],
    "unlabelled.png": [],
}
DETECTIONS = {
    "right.png": [(CAT, 0, 0.9), (DOG, 30, 0.9)],
    "<b>confused&.png": [(CAT, 0, 0.6), (DOG, 30, 0.7)],
    "unlabelled.png": [(CAT, 60, 0.8)],
}


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """The path and the facts of a report on four images, whose names would be markup if they were not escaped."""
    truth = {
        "images": [{"id": name, "file_name": name, "width": 100, "height": 60} for name in LABELS],
        "categories": [{"id": name, "name": name} for name in (CAT, DOG)],
        "annotations": [
            {"image_id": image, "category_id": name, "bbox": [left, 20, 20, 20]}
            for image, labels in LABELS.items()
            for name, left in labels
        ],
    }
    detections = [
        {"image_id": image, "class": name, "bbox": [left, 20, 20, 20], "score": score}
        for image, rows in DETECTIONS.items()
        for name, left, score in rows
    ]
    tables = {"truth.json": json.dumps(truth), "found.json": json.dumps(detections)}
    root = write_tree(tmp_path_factory.mktemp("awkward"), tables | dict.fromkeys(LABELS, (100, 60)))
    words = f"dataset.root={root}", "dataset.val=truth.json"
    scored = api.evaluate(None, *words, detections=root / "found.json", report=root / "report.html")
    return root / "report.html", scored.to_json()
