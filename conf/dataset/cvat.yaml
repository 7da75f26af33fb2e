format: cvat
