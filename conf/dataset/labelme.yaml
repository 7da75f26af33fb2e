format: labelme
