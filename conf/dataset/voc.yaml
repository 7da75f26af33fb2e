format: voc
