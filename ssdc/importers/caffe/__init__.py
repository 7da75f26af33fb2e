"""Reading the prototxt and caffemodel files of Caffe SSD."""
