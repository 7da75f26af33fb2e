format: labelstudio
