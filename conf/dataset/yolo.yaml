format: yolo
