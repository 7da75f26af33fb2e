format: coco
